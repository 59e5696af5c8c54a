"""Deleting an organisation. Its access and claims end at once, and `erasure` removes the rest later."""

from uuid import UUID

from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast, Greatest
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import NotFound, require_found
from apps.exclusions import feed
from apps.privacy import events
from apps.privacy.models import Deletion
from apps.tenants import actions as tenant_actions
from apps.tenants import notices, sites
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.models import Authorization, Claim, Dispute, Membership, SiteToken, Tenant
from apps.webhooks.models import Pause, Webhook

# Rows that outlive a deleted organisation are moved to this tenant. It has no members, tokens or address.
PLACEHOLDER_TENANT_ID = UUID(int=0)
DELETED_NAME = "A deleted organisation"


@transaction.atomic
def delete_organisation(caller: MemberCaller) -> None:
    """Delete the caller's organisation, and mail its owners."""
    caller.require_permission(MANAGE)
    caller.require_second_factor()
    tenant = lock_organisation(caller.tenant_id)
    caller.require_valid_credential()
    notices.notify_owners(tenant, events.OrganisationDeleted(name=str(tenant), by=caller.user.email))
    start_deletion(caller.actor, tenant)


def lock_organisation(tenant_id: UUID) -> Tenant:
    """Take the locks on the organisation's claims, members and policies, and return it."""
    tenant_actions.lock_ownership()
    tenant_actions.lock_members(tenant_id)
    feed.lock()
    return require_found(Tenant.objects.select_for_update().filter(pk=tenant_id).first())


def start_deletion(actor: Actor, tenant: Tenant) -> None:
    """End the organisation's access and claims, and queue its erasure. Call `lock_organisation` first."""
    Deletion.objects.create(tenant=tenant)
    # With no contact address, it gets no more mail and staff cannot give it an owner.
    Tenant.objects.filter(pk=tenant.pk).update(name=DELETED_NAME, contact_email="", first_domain="")
    _end_access(tenant)
    ended = _end_claims(actor, tenant)
    audit.record(actor, Event.ORGANISATION_DELETED, tenant.uuid, tenant=tenant.uuid, sites=ended)


def _end_access(tenant: Tenant) -> None:
    Membership.objects.filter(tenant=tenant).delete()
    SiteToken.objects.filter(tenant=tenant, revoked_at=None).update(revoked_at=timezone.now())
    Webhook.objects.filter(tenant=tenant).update(paused=Pause.ACCESS_ENDED)
    # The column must be unique. The row's id is, and no secret hashes to it.
    Authorization.objects.filter(tenant=tenant).update(
        secret_hash=Cast("uuid", TextField()), next_check_at=None
    )


def _end_claims(actor: Actor, tenant: Tenant) -> int:
    """End every live claim in bulk, releasing disputed ones singly, and return their number."""
    live = Claim.objects.filter(tenant=tenant, ended_at=None)
    disputes = Dispute.objects.filter(claim__tenant=tenant, status__in=Dispute.UNRESOLVED)
    keys = {key for site in disputes.values_list("site", flat=True) for key in sites.covering_keys(site)}
    disputed = list(live.filter(site__in=keys))
    for claim in disputed:
        tenant_actions.release_claim(actor, claim)
    suspended = live.exclude(absent_since=None).update(
        ended_at=Greatest("created_at", "last_proved_at"), next_check_at=None
    )
    return len(disputed) + suspended + live.update(ended_at=timezone.now(), next_check_at=None)


def require_not_deleted(tenant_id: UUID) -> None:
    """Lock the organisation's members and tokens, and raise NotFound if it is being deleted.

    Saving a new member or token calls this as `NEW_ACCESS_HOOK`, so that a call which was already running
    when the organisation was deleted cannot give anyone access.
    """
    tenant_actions.lock_members(tenant_id)
    if Deletion.objects.filter(tenant=tenant_id).exists():
        raise NotFound
