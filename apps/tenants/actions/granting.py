"""Granting a claim, or opening a dispute, once a proof has passed."""

from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.core.http.urls import absolute_url
from apps.core.quotas import Quota
from apps.tenants import events, notices, overlaps, ownership, proofs
from apps.tenants.access import ROLE_PERMISSIONS, list_live_tokens
from apps.tenants.actions import claims, first_owners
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

DISPUTE_PERIOD = timedelta(days=7)
# This is counted only after a proof has passed, and for each method, so that whoever controls a web server
# cannot use up the quota of the DNS's owner.
DISPUTES_OVER_A_SITE = Quota("disputes over a site", 10)
DISPUTES_BY_A_STRANGER = Quota("disputes from an address", 20)
DISPUTES_BY_A_TENANT = Quota("disputes by a tenant", 500)


def increment_dispute_quotas(authorization: Authorization) -> bool:
    """Count the dispute that the authorization would open, if any. Return whether a quota is exceeded."""
    holder, tenant = ownership.find_holder(authorization.site), authorization.tenant
    renews = holder is not None and holder.tenant == tenant and holder.site == authorization.site
    rivals = [holder, *overlaps.list_main_address_claims(authorization.site)]
    if renews or all(claim.tenant == tenant for claim in rivals if claim):
        return False
    if tenant and tenant.is_proven:
        over_quota_by = DISPUTES_BY_A_TENANT.increment(tenant.uuid, tenant.quota_factor)
    else:
        over_quota_by = DISPUTES_BY_A_STRANGER.increment(authorization.requester)
    return bool(
        over_quota_by or DISPUTES_OVER_A_SITE.increment(f"{authorization.site} {authorization.method}")
    )


def grant_or_dispute(authorization: Authorization, *, disputed_since: datetime | None = None) -> None:
    """Grant the site or, if another organisation holds it, open a dispute.

    Call this under the ownership lock, just after the proof has passed.
    """
    if reject_if_not_permitted(authorization):
        return
    holder = ownership.find_holder(authorization.site)
    if holder is None:
        grant_claim(authorization, unowned_since=disputed_since)
    elif holder.tenant == authorization.tenant:
        grant_claim(authorization)
    else:
        _record_outcome(authorization, AuthorizationStatus.DISPUTED)
        _open_dispute(authorization, holder, authorization.site)


def open_main_address_disputes(authorization: Authorization) -> None:
    """Open a dispute with each other tenant that holds a granted domain's own name or its `www`."""
    # A dismissed dispute is not opened again.
    earlier = authorization.disputes.filter(status__in=[*Dispute.UNRESOLVED, DisputeStatus.DISMISSED])
    skipped = {authorization.tenant_id, *earlier.values_list("claim__tenant", flat=True)}
    for claim in overlaps.list_main_address_claims(authorization.site):
        if claim.tenant_id not in skipped:
            skipped.add(claim.tenant_id)
            _open_dispute(authorization, claim, claim.site)


def reject_if_not_permitted(authorization: Authorization) -> bool:
    """Reject the authorization if its token or member can no longer add sites. Return whether it did."""
    if is_still_permitted(authorization):
        return False
    if authorization.requested_by_id:
        reject_authorization(
            authorization, "token_revoked", "The token that started this can no longer add sites."
        )
    else:
        reject_authorization(
            authorization, "member_removed", "The person who started this can no longer add sites."
        )
    return True


def is_still_permitted(authorization: Authorization) -> bool:
    """Return whether the authorization may still lead to a claim or challenge a holder.

    One that was started anonymously needs no permission.
    """
    if authorization.claim_id:
        return Claim.objects.filter(pk=authorization.claim_id, ended_at=None).exists()
    if authorization.requested_by_id:
        token = list_live_tokens().filter(pk=authorization.requested_by_id).first()
        return token is not None and Permission.WRITE_ORIGINS in token.permissions
    if authorization.member_id:
        member = Membership.objects.filter(pk=authorization.member_id).first()
        return member is not None and Permission.WRITE_ORIGINS in ROLE_PERMISSIONS[member.role]
    # If it has an organisation, it was started by a member who has since left.
    return authorization.tenant_id is None


def grant_claim(authorization: Authorization, *, unowned_since: datetime | None = None) -> None:
    """Create or renew the claim that an authorization proved, creating the organisation if need be."""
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
    claims.mark_proved(claim)
    audit.record(SYSTEM, Event.CLAIM_GRANTED, claim.uuid, tenant=tenant.uuid, site=claim.description)
    # The new proof also answers any open dispute over the site.
    disputes = Dispute.objects.filter(
        Q(site=site) | Q(claim=claim), claim__tenant=tenant, status=DisputeStatus.OPEN
    )
    disputes.update(holder_proved_at=now, next_check_at=now)

    authorization.claim, authorization.tenant = claim, tenant
    _record_outcome(authorization, AuthorizationStatus.VALID)
    if is_new:
        open_main_address_disputes(authorization)
    if is_new and not authorization.requested_by_id:
        event = events.SiteEnrolled(
            claim,
            held_by_others=overlaps.list_held_by_others(claim),
            www_variant=overlaps.find_missing_www_variant(claim),
        )
        notices.notify(tenant, event)
    if authorization.contact_confirmed:
        first_owners.confirm_contact(SYSTEM, tenant)


def reject_authorization(authorization: Authorization, code: str, message: str) -> None:
    """Mark an authorization as expired, with the reason."""
    _record_outcome(authorization, AuthorizationStatus.EXPIRED, code, message)


def _open_dispute(authorization: Authorization, holder: Claim, site: str) -> None:
    now = timezone.now()
    dispute = Dispute.objects.create(
        claim=holder,
        challenger=authorization,
        site=site,
        method=holder.method,
        challenge_value=proofs.generate_value(),
        deadline=now + DISPUTE_PERIOD,
        next_check_at=now + claims.RETRY_INTERVAL,
    )
    # If the domain was sold, the holder's proof has gone too, and it should stop reading at once.
    at_stake = [claim.pk for claim in overlaps.list_claims_to_transfer(dispute)]
    Claim.objects.filter(pk__in=[holder.pk, *at_stake]).update(next_check_at=now)
    audit.record(
        SYSTEM, Event.DISPUTE_OPENED, dispute.uuid, tenant=holder.tenant_id, site=dispute.description
    )
    url = absolute_url("staff:dispute", dispute.uuid)
    announce_to_staff(StaffEventType.DISPUTE_OPENED, dispute.uuid, url, site=dispute.description)
    send_dispute_notice(dispute)


def send_dispute_notice(dispute: Dispute) -> None:
    """Notify the holder of a dispute, and start its deadline from now."""
    holder = dispute.claim
    dispute.deadline = timezone.now() + DISPUTE_PERIOD
    challenge = proofs.instructions(dispute.method, holder.site, dispute.challenge_value)
    event = events.DisputeOpened(
        dispute,
        challenge=challenge,
        also=overlaps.list_other_claims_to_transfer(dispute),
        kept=overlaps.find_www_variant_kept_by_holder(dispute),
    )
    dispute.holder_told = notices.notify_holder(event)
    dispute.save(update_fields=["deadline", "holder_told"])


def _record_outcome(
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
