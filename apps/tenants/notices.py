"""Mail to tenants, within quotas, so that the portal cannot be turned on someone's mailbox.

A function that has a quota returns whether the mail was within it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.dispatch import Signal

from apps.core.mail import outbox
from apps.core.models import API_CALLS, AuditEntry
from apps.core.quotas import Quota
from apps.tenants import sites
from apps.tenants.events import Topic
from apps.tenants.models import Authorization, Claim, Dispute, Membership, Role, Tenant
from apps.tenants.ownership import Ownership

CONFIRMED_MAILS = Quota("mails to a tenant", 200)
UNCONFIRMED_MAILS = Quota("mails to an unconfirmed tenant", 50)
OWNERSHIP_MAILS = Quota("mails to a holder about a domain", 20)
CHALLENGER_MAILS = Quota("mails to a challenger about a domain", 20)


# A template's name starts with what it is about.
_TOPICS = {
    "case": Topic.CASES,
    "exclusion": Topic.EXCLUSIONS,
    "claim": Topic.OWNERSHIP,
    "dispute": Topic.OWNERSHIP,
}
# These quote staff, or name paths.
_CONFIDENTIAL = ("case_", "exclusion_", "request_")


@dataclass
class Notice:
    tenant: Tenant
    template: str
    context: dict[str, Any]
    recipients: set[str]

    @property
    def topic(self) -> Topic | None:
        return _TOPICS.get(self.template.partition("_")[0])


# Sent with each `notice` that has a topic, in its transaction, whatever the quota. A receiver may change its
# recipients.
announced = Signal()


def notify(tenant: Tenant, template: str, **context: Any) -> bool:
    return _tell(tenant, _spend_mail_quota(tenant), template, context)


def announce_decision(
    tenant: Tenant, request_uuid: UUID, template: str = "request_decided", **context: Any
) -> bool:
    """Tell the contact, and the member who asked, what staff decided about a history or redaction request."""
    recipients = _requester_addresses(tenant, request_uuid)
    return _tell(tenant, _spend_mail_quota(tenant), template, context, also=recipients)


def alert_holder(tenant: Tenant, site: str, template: str, **context: Any) -> bool:
    """For news of ownership, which routine mail must not crowd out."""
    excess = OWNERSHIP_MAILS.increment(
        f"{_quota_key(tenant)} {registrable_domain_of(site)}", tenant.quota_factor
    )
    return _tell(tenant, excess, template, context | {"site": sites.describe(site)})


def alert_owners(tenant: Tenant, template: str, **context: Any) -> None:
    """For rare news of the organisation itself. The caller keeps it rare."""
    owners = Membership.objects.filter(tenant=tenant, role=Role.OWNER, user__is_active=True)
    for address in sorted({tenant.contact_email, *owners.values_list("user__email", flat=True)}):
        outbox.send(address, template, home=organisation_url(tenant), **context)


def alert_challenger(challenger: Authorization, template: str, **context: Any) -> bool:
    address = challenger.contact_email
    excess = CHALLENGER_MAILS.increment(f"{mailbox(address)} {registrable_domain_of(challenger.site)}")
    return outbox.send_within_quota(excess, address, template, site=challenger.description, **context)


def owns_all_sites(tenant_id: UUID, keys: Collection[str]) -> bool:
    """News of a site stops when the tenant loses it."""
    return all(claim and claim.tenant_id == tenant_id for claim in map(Ownership(keys).holder, keys))


def organisation_url(tenant: Tenant) -> str:
    return settings.UCAP_BASE_URL + tenant.home


def registrable_domain_of(site: str) -> str:
    """What costs money to have more of, unlike subdomains and tenants."""
    return sites.registrable_domain(sites.host_of(site))


def mailbox(address: str) -> str:
    """One name for the spellings that usually reach the same person."""
    local, _, domain = address.rpartition("@")
    return f"{local.partition('+')[0].replace('.', '')}@{domain}"


def _spend_mail_quota(tenant: Tenant) -> int:
    """Count one routine mail. Returns how far past the quota it is."""
    quota = CONFIRMED_MAILS if tenant.contact_confirmed else UNCONFIRMED_MAILS
    return quota.increment(_quota_key(tenant), tenant.quota_factor)


def _requester_addresses(tenant: Tenant, request_uuid: UUID) -> list[str]:
    """The address of whoever made a request, in person or by their own token, if still a member."""
    entries = AuditEntry.objects.filter(~API_CALLS, subject=str(request_uuid)).order_by("at")
    kind, _, uuid = (entries.values_list("actor", flat=True).first() or "").partition(":")
    if kind not in ("user", "token"):
        return []
    requester = Q(user__uuid=uuid) if kind == "user" else Q(sitetoken=uuid)
    members = Membership.objects.filter(requester, tenant=tenant, user__is_active=True)
    return list(members.values_list("user__email", flat=True))


def _tell(
    tenant: Tenant, excess: int, template: str, context: dict[str, Any], also: Collection[str] = ()
) -> bool:
    if not tenant.contact_email:
        return False  # It stands in for deleted organisations.
    notice = Notice(tenant, template, context, {tenant.contact_email, *also})
    if notice.topic:
        announced.send(None, notice=notice)
    for address in sorted(notice.recipients):
        withheld = template.startswith(_CONFIDENTIAL) and _may_have_changed_hands(tenant, address)
        outbox.send_within_quota(
            excess,
            address,
            "news_withheld" if withheld else template,
            **{"home": organisation_url(tenant), **context},
        )
    return not excess


def _may_have_changed_hands(tenant: Tenant, address: str) -> bool:
    """A domain's buyer also gets its mailboxes."""
    host = address.rpartition("@")[2]
    domain = sites.domain_key(sites.registrable_domain(host))
    above = [
        key
        for outer in sites.covering_keys(sites.domain_key(host))
        for key in (outer, f"{outer}/", f"{outer}www./")
    ]
    claims = Claim.objects.filter(sites.within(domain), tenant=tenant)
    if claims.filter(disputes__site__in=above, disputes__status__in=Dispute.UNRESOLVED).exists():
        return True
    # The mailbox's own name speaks for it. Failing that, any site of the same domain does.
    if named := claims.filter(site__in=above):
        live = Claim.objects.filter(site__in={claim.site for claim in named}, ended_at=None)
        lost = {claim.site for claim in named if claim.ended_at}
        if any(claim.suspended if claim.tenant_id == tenant.uuid else claim.site in lost for claim in live):
            return True
        claims = named
    return bool(claims) and all(claim.ended_at or claim.suspended for claim in claims)


def _quota_key(tenant: Tenant) -> str:
    """An unconfirmed address may be a bystander's, so tenants from one domain share its quota."""
    return (
        str(tenant.uuid)
        if tenant.contact_confirmed
        else f"{mailbox(tenant.contact_email)} {tenant.first_domain}"
    )
