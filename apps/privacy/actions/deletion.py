"""Deletes an organisation: ends its access and its claims at once, and leaves the rest to `erasure`."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import TextField
from django.db.models.functions import Cast, Greatest
from django.utils import timezone

from apps.cases.models import HistoryEntry
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import NotFound, require_found
from apps.exclusions import feed
from apps.privacy import events
from apps.privacy.models import Deletion
from apps.tenants import notices, sites
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.actions import claims, locking
from apps.tenants.models import Authorization, Claim, Dispute, HistoryRequest, Membership, SiteToken, Tenant
from apps.webhooks.models import Pause, Webhook

# The tenant that takes over what outlives a deleted organisation. It has no members, tokens or address.
PLACEHOLDER_TENANT_ID = UUID(int=0)
DELETED_NAME = "A deleted organisation"
_BY_STAFF = (HistoryEntry.Kind.STATUS_CHANGED, HistoryEntry.Kind.STAFF_REPLY)


@transaction.atomic
def delete_organisation(caller: MemberCaller) -> None:
    caller.require_permission(MANAGE)
    caller.require_second_factor()
    tenant = lock_organisation(caller.tenant_id)
    caller.require_valid_credential()
    notices.notify_owners(tenant, events.OrganisationDeleted(name=str(tenant), by=caller.user.email))
    start_deletion(caller.actor, tenant)


def lock_organisation(tenant_id: UUID) -> Tenant:
    """Waits for the changes that are under way, and keeps out new ones."""
    locking.lock_ownership()
    locking.lock_members(tenant_id)
    feed.lock()
    return require_found(Tenant.objects.select_for_update().filter(pk=tenant_id).first())


def start_deletion(actor: Actor, tenant: Tenant) -> None:
    """Do all that cannot wait, and queue the rest. Call this under `lock`."""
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
    # An id is unique, as the column needs, and is the hash of no secret.
    Authorization.objects.filter(tenant=tenant).update(
        secret_hash=Cast("uuid", TextField()), next_check_at=None
    )


def _end_claims(actor: Actor, tenant: Tenant) -> int:
    """End every live claim as `rechecks.release` would, but in bulk. Returns how many there were."""
    live = Claim.objects.filter(tenant=tenant, ended_at=None)
    disputes = Dispute.objects.filter(claim__tenant=tenant, status__in=Dispute.UNRESOLVED)
    keys = {key for site in disputes.values_list("site", flat=True) for key in sites.covering_keys(site)}
    disputed = list(live.filter(site__in=keys))
    for claim in disputed:
        claims.release_claim(actor, claim)
    suspended = live.exclude(absent_since=None).update(
        ended_at=Greatest("created_at", "last_proved_at"), next_check_at=None
    )
    return len(disputed) + suspended + live.update(ended_at=timezone.now(), next_check_at=None)


def refuse_late_access(instance: Membership | SiteToken, **signal: Any) -> None:
    """Keep a call that was already running from adding a member or a token to a deleted organisation."""
    if instance._state.adding:
        locking.lock_members(instance.tenant_id)
        if Deletion.objects.filter(tenant=instance.tenant_id).exists():
            raise NotFound


def refuse_late_entry(instance: HistoryEntry, **signal: Any) -> None:
    """Cases and claims stay, so no foreign key stops a late addition to one. The case is locked."""
    if instance.case.tenant_id == PLACEHOLDER_TENANT_ID and instance.event not in _BY_STAFF:
        raise NotFound


@transaction.atomic
def refuse_late_request(instance: HistoryRequest, **signal: Any) -> None:
    if Claim.objects.select_for_update().get(pk=instance.claim_id).tenant_id == PLACEHOLDER_TENANT_ID:
        raise NotFound
