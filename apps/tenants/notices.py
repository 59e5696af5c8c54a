"""Sends events to an organisation, by mail and to its webhooks.

Mail has daily quotas, so that nobody can use the portal to flood a mailbox. A function that applies a quota
returns whether the mail was within it.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Q

from apps.core.mail import outbox
from apps.core.mail.addresses import fold_mailbox
from apps.core.models import API_CALLS, AuditEntry
from apps.core.quotas import Quota
from apps.tenants import mailbox_risk, signals, sites
from apps.tenants.events import ChallengerDisputeChanged, ClaimEvent, DisputeEvent, TenantEvent
from apps.tenants.models import Authorization, Membership, Role, Tenant, Topic
from apps.tenants.ownership import Ownership
from apps.tenants.unsubscribing import find_unsubscribe_url

CONFIRMED_MAILS = Quota("mails to a tenant", 200)
UNCONFIRMED_MAILS = Quota("mails to an unconfirmed tenant", 50)
OWNERSHIP_MAILS = Quota("mails to a holder about a domain", 20)
CHALLENGER_MAILS = Quota("mails to a challenger about a domain", 20)


def notify(tenant: Tenant, event: TenantEvent) -> bool:
    """Send an event to the organisation's contact, and to the members and webhooks that have its topic."""
    return _announce(tenant, event, _increment_routine_quota(tenant))


def notify_webhooks(tenant: Tenant, event: TenantEvent) -> None:
    """Send an event to the organisation's webhooks, without mail."""
    signals.event_announced.send(type(event), tenant_id=tenant.uuid, event=event)


def notify_requester(tenant: Tenant, request_uuid: UUID, event: TenantEvent) -> bool:
    """Send staff's decision on a history or redaction request to the contact and the member who asked."""
    requester = _list_requester_addresses(tenant, request_uuid)
    return _announce(tenant, event, _increment_routine_quota(tenant), extra_recipients=requester)


def notify_holder(event: ClaimEvent | DisputeEvent) -> bool:
    """Send an event to a claim's holder, under a quota of its own that routine mail cannot use up."""
    if isinstance(event, ClaimEvent):
        tenant, site = event.claim.tenant, event.claim.site
    else:
        tenant, site = event.dispute.claim.tenant, event.dispute.site
    key = f"{_quota_key(tenant)} {registrable_domain_of(site)}"
    return _announce(tenant, event, OWNERSHIP_MAILS.increment(key, tenant.quota_factor))


def notify_owners(tenant: Tenant, event: TenantEvent) -> None:
    """Mail the contact and every owner. No quota applies, so use this only for rare events."""
    owners = Membership.objects.filter(tenant=tenant, role=Role.OWNER, user__is_active=True)
    for address in sorted({tenant.contact_email, *owners.values_list("user__email", flat=True)}):
        outbox.send(address, _choose_template(tenant, event, address), **get_mail_context(tenant, event))


def notify_challenger(challenger: Authorization, event: ChallengerDisputeChanged) -> bool:
    """Mail the contact address of the authorization that opened a dispute."""
    address = challenger.contact_email
    key = f"{fold_mailbox(address)} {registrable_domain_of(challenger.site)}"
    return outbox.send_within_quota(
        CHALLENGER_MAILS.increment(key), address, event.template, **event.get_mail_context()
    )


def get_mail_context(tenant: Tenant, event: TenantEvent) -> dict[str, Any]:
    """Return the event's template context, with the organisation that the mail's links lead to."""
    return {"organisation": tenant, **event.get_mail_context()}


def owns_all_sites(tenant_id: UUID, keys: Collection[str]) -> bool:
    """Return whether the tenant holds all these sites now. It gets no events about a site it has lost."""
    return all(claim and claim.tenant_id == tenant_id for claim in map(Ownership(keys).holder, keys))


def registrable_domain_of(site: str) -> str:
    """Return the registrable domain, which quotas are counted by because subdomains and tenants are free."""
    return sites.registrable_domain(sites.host_of(site))


def _announce(
    tenant: Tenant, event: TenantEvent, over_quota_by: int, extra_recipients: Collection[str] = ()
) -> bool:
    if not tenant.contact_email:
        # Only the placeholder tenant for deleted organisations has no contact.
        return False
    notify_webhooks(tenant, event)
    context = get_mail_context(tenant, event)
    for address in _list_recipients(tenant, event.topic, extra_recipients):
        template = _choose_template(tenant, event, address)
        # A mailbox that may have a new owner must not get a case's reply address.
        headers = event.get_mail_headers() if template == event.template else {}
        if url := find_unsubscribe_url(tenant, address, event.topic):
            headers |= {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
        outbox.send_within_quota(
            over_quota_by, address, template, headers=headers, unsubscribe_url=url, **context
        )
    return not over_quota_by


def _list_recipients(tenant: Tenant, topic: Topic | None, extra_recipients: Collection[str]) -> list[str]:
    """Return the addresses to mail. A contact who is a member can turn off every topic but ownership."""
    recipients = {tenant.contact_email, *extra_recipients}
    if topic:
        members = Membership.objects.filter(tenant=tenant, user__is_active=True)
        for membership in members.select_related("user", "mailchoice"):
            if topic in membership.mail_topics:
                recipients.add(membership.user.email)
            elif topic != Topic.OWNERSHIP:
                recipients.discard(membership.user.email)
    return sorted(recipients)


def _choose_template(tenant: Tenant, event: TenantEvent, address: str) -> str:
    """Return the event's template, or one without details if the mailbox may have a new owner."""
    if event.confidential and mailbox_risk.may_have_changed_hands(address, tenant):
        return "news_withheld"
    return event.template


def _increment_routine_quota(tenant: Tenant) -> int:
    """Count one routine mail, and return how far over the quota it is."""
    quota = CONFIRMED_MAILS if tenant.contact_confirmed else UNCONFIRMED_MAILS
    return quota.increment(_quota_key(tenant), tenant.quota_factor)


def _list_requester_addresses(tenant: Tenant, request_uuid: UUID) -> list[str]:
    """Return the address of whoever made a request, in person or by their own token, if still a member."""
    entries = AuditEntry.objects.filter(~API_CALLS, subject=str(request_uuid)).order_by("at")
    kind, _, uuid = (entries.values_list("actor", flat=True).first() or "").partition(":")
    if kind not in ("user", "token"):
        return []
    requester = Q(user__uuid=uuid) if kind == "user" else Q(sitetoken=uuid)
    members = Membership.objects.filter(requester, tenant=tenant, user__is_active=True)
    return list(members.values_list("user__email", flat=True))


def _quota_key(tenant: Tenant) -> str:
    """Return what the tenant's mail is counted by.

    An unconfirmed address may be a bystander's, so all tenants from one domain that name it share a quota.
    """
    if tenant.contact_confirmed:
        return str(tenant.uuid)
    return f"{fold_mailbox(tenant.contact_email)} {tenant.first_domain}"
