"""What a passed proof leads to: a claim, or a dispute."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.core.quotas import Quota
from apps.tenants import notices, overlaps, ownership, proofs
from apps.tenants.access import live_tokens
from apps.tenants.actions import first_owners, rechecks
from apps.tenants.models import (
    Authorization,
    AuthorizationStatus,
    Claim,
    Dispute,
    DisputeStatus,
    Membership,
    Permission,
    Tenant,
)
from apps.tenants.roles import PERMISSIONS_OF

DISPUTE_PERIOD = timedelta(days=7)
# Counted only after a proof, and by method, so that control of a web server cannot keep out the DNS's owner.
DISPUTES_OVER_A_SITE = Quota("disputes over a site", 10)
DISPUTES_BY_A_STRANGER = Quota("disputes from an address", 20)
DISPUTES_BY_A_TENANT = Quota("disputes by a tenant", 500)


def too_many_disputes(authorization: Authorization) -> bool:
    holder, tenant = ownership.holder(authorization.site), authorization.tenant
    renews = holder is not None and holder.tenant == tenant and holder.site == authorization.site
    rivals = [holder, *overlaps.main_address_claims(authorization.site)]
    if renews or all(claim.tenant == tenant for claim in rivals if claim):
        return False
    if tenant and tenant.is_proven:
        excess = DISPUTES_BY_A_TENANT.excess(tenant.uuid, tenant.quota_factor)
    else:
        excess = DISPUTES_BY_A_STRANGER.excess(authorization.requester)
    return bool(excess or DISPUTES_OVER_A_SITE.excess(f"{authorization.site} {authorization.method}"))


def admit(authorization: Authorization, *, disputed_since: datetime | None = None) -> None:
    """Call this under the ownership lock, just after seeing the proof."""
    if withdrawn(authorization):
        return
    holder = ownership.holder(authorization.site)
    if holder is None:
        grant(authorization, unowned_since=disputed_since)
    elif holder.tenant == authorization.tenant:
        grant(authorization)
    else:
        _decide(authorization, AuthorizationStatus.DISPUTED)
        _open_dispute(authorization, holder, authorization.site)


def dispute_main_addresses(authorization: Authorization) -> None:
    """Open a dispute with each other tenant that holds a granted domain's own name or its `www`."""
    # A dismissed dispute is not opened again.
    earlier = authorization.disputes.filter(status__in=[*Dispute.UNRESOLVED, DisputeStatus.DISMISSED])
    skipped = {authorization.tenant_id, *earlier.values_list("claim__tenant", flat=True)}
    for claim in overlaps.main_address_claims(authorization.site):
        if claim.tenant_id not in skipped:
            skipped.add(claim.tenant_id)
            _open_dispute(authorization, claim, claim.site)


def withdrawn(authorization: Authorization) -> bool:
    """Losing the right to add sites also stops what a token or a member had started."""
    if has_the_right(authorization):
        return False
    if authorization.requested_by_id:
        reject(authorization, "token_revoked", "The token that started this can no longer add sites.")
    else:
        reject(authorization, "member_removed", "The person who started this can no longer add sites.")
    return True


def has_the_right(authorization: Authorization) -> bool:
    """Whether it may still challenge a holder. A stranger needs no right to start."""
    if authorization.claim_id:
        return Claim.objects.filter(pk=authorization.claim_id, ended_at=None).exists()
    if authorization.requested_by_id:
        token = live_tokens().filter(pk=authorization.requested_by_id).first()
        return token is not None and Permission.WRITE_ORIGINS in token.permissions
    if authorization.member_id:
        member = Membership.objects.filter(pk=authorization.member_id).first()
        return member is not None and Permission.WRITE_ORIGINS in PERMISSIONS_OF[member.role]
    # With a tenant, it was a member's who has since gone.
    return authorization.tenant_id is None


def grant(authorization: Authorization, *, unowned_since: datetime | None = None) -> None:
    site, now = authorization.site, timezone.now()
    tenant = authorization.tenant or Tenant(contact_email=authorization.contact_email)
    if not (authorization.tenant and tenant.is_proven):
        tenant.first_domain = notices.registrable_domain_of(site)
        tenant.save(update_fields=["first_domain"] if authorization.tenant else None)
    # A tenant that proves its own claim again is changing or restoring the proof.
    claim = Claim.objects.filter(site=site, tenant=tenant, ended_at=None).first()
    is_new = claim is None
    claim = claim or Claim(site=site, tenant=tenant, unowned_since=unowned_since)
    claim.method, claim.challenge_value = authorization.method, authorization.challenge_value
    rechecks.mark_proved(claim)
    audit.record(SYSTEM, Event.CLAIM_GRANTED, claim.uuid, tenant=tenant.uuid, site=claim.description)
    # That was also a fresh challenge, for anyone who disputes the site.
    disputes = Dispute.objects.filter(
        Q(site=site) | Q(claim=claim), claim__tenant=tenant, status=DisputeStatus.OPEN
    )
    disputes.update(holder_proved_at=now, next_check_at=now)

    authorization.claim, authorization.tenant = claim, tenant
    _decide(authorization, AuthorizationStatus.VALID)
    if is_new:
        dispute_main_addresses(authorization)
    if is_new and not authorization.requested_by_id:
        notices.notify(tenant, "claim_granted", site=claim.description, claim=claim, **left_out_of(claim))
    if authorization.contact_confirmed:
        first_owners.confirm_contact(SYSTEM, tenant)


def left_out_of(claim: Claim) -> dict[str, object]:
    """Return the context with which a mail names what a new claim does not give."""
    return {"held_by_others": overlaps.left_to_others(claim), "twin": overlaps.missing_twin(claim)}


def reject(authorization: Authorization, code: str, message: str) -> None:
    _decide(authorization, AuthorizationStatus.EXPIRED, code, message)


def _open_dispute(authorization: Authorization, holder: Claim, site: str) -> None:
    now = timezone.now()
    dispute = Dispute.objects.create(
        claim=holder,
        challenger=authorization,
        site=site,
        method=holder.method,
        challenge_value=proofs.new_value(),
        deadline=now + DISPUTE_PERIOD,
        next_check_at=now + rechecks.RETRY_INTERVAL,
    )
    # If the domain was sold, the holder's proof has gone too, and it should stop reading at once.
    at_stake = [claim.pk for claim in overlaps.claims_at_stake(dispute)]
    Claim.objects.filter(pk__in=[holder.pk, *at_stake]).update(next_check_at=now)
    audit.record(
        SYSTEM, Event.DISPUTE_OPENED, dispute.uuid, tenant=holder.tenant_id, site=dispute.description
    )
    tell_holder(dispute)


def tell_holder(dispute: Dispute) -> None:
    holder = dispute.claim
    dispute.deadline = timezone.now() + DISPUTE_PERIOD
    challenge = proofs.instructions(dispute.method, holder.site, dispute.challenge_value)
    dispute.holder_told = notices.alert_holder(
        holder.tenant,
        dispute.site,
        "dispute_opened",
        dispute=dispute,
        challenge=challenge,
        also=overlaps.also_at_stake(dispute),
        kept=overlaps.twin_kept_by_holder(dispute),
    )
    dispute.save(update_fields=["deadline", "holder_told"])


def _decide(
    authorization: Authorization, outcome: AuthorizationStatus, code: str = "", message: str = ""
) -> None:
    authorization.outcome, authorization.decided_at, authorization.next_check_at = (
        outcome,
        timezone.now(),
        None,
    )
    authorization.last_error_code, authorization.last_error = code, message
    authorization.check_awaited = False
    authorization.save()
