"""Resolving disputes. A site is transferred only once the challenger's proof is seen again."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.http.urls import absolute_url
from apps.core.problems import Conflict, Forbidden
from apps.tenants import anonymity, events, notices, overlaps, ownership, proofs
from apps.tenants.access import ANY_WRITE, SiteCaller
from apps.tenants.actions import claims, granting, locking
from apps.tenants.models import Authorization, Claim, Dispute, DisputeStatus, Method, Permission
from apps.tenants.proofs.errors import ProofFailed

# How long lookups of the challenger's proof may fail before that counts as having none.
MAX_FAILED_CHECKS = timedelta(days=7) // claims.RETRY_INTERVAL


def request_dispute_check(caller: SiteCaller, dispute: Dispute) -> None:
    """Schedule an immediate check of the holder's fresh proof."""
    caller.require_permission(ANY_WRITE)
    claims.REQUESTED_CHECKS.increment(dispute.claim_id).enforce()
    if not Dispute.objects.filter(pk=dispute.pk, status=DisputeStatus.OPEN).update(
        next_check_at=timezone.now(), check_awaited=True
    ):
        raise Conflict("This dispute no longer needs a fresh proof.", code="dispute_closed")


def hand_over_site(caller: SiteCaller, dispute: Dispute) -> None:
    """Concede a dispute as its holder. The caller's access must cover all that would be transferred."""
    caller.require_permission(Permission.WRITE_ORIGINS)
    for claim in overlaps.list_other_claims_to_transfer(dispute):
        if claim.site not in caller.covered_parts(claim.site):
            detail = f"{claim.description} would pass too, and your access does not cover it."
            raise Forbidden(detail, code="origin_not_covered")
    caller.require_second_factor()
    concede_dispute(caller.actor, dispute)


def decide_dispute(staff: StaffCaller, dispute: Dispute, winner: str, message: str) -> None:
    """Decide a dispute as staff. `winner` is "holder" or "challenger"."""
    staff.require_permission(StaffPermission.DECIDE)
    staff.require_second_factor()
    anonymity.require_anonymous_reason(message, dispute)
    (concede_dispute if winner == "challenger" else dismiss_dispute)(staff.actor, dispute, message)


@transaction.atomic
def concede_dispute(actor: Actor, dispute: Dispute, message: str = "") -> None:
    """Mark a dispute as won by the challenger. The next check transfers the site."""
    _lock_unresolved(dispute)
    dispute.message, dispute.next_check_at = message or dispute.message, timezone.now()
    _set_status(actor, dispute, DisputeStatus.CONCEDED)


@transaction.atomic
def dismiss_dispute(actor: Actor, dispute: Dispute, message: str) -> None:
    """Close a dispute in the holder's favour."""
    _lock_unresolved(dispute)
    dispute.message = message
    challenger = Authorization.objects.select_for_update().get(pk=dispute.challenger_id)
    if not dispute.is_for_main_address:
        granting.reject_authorization(
            challenger, "dispute_dismissed", f"The dispute was dismissed. {message}"
        )
    _close(actor, dispute, DisputeStatus.DISMISSED)


def advance_dispute_if_due(uuid: UUID) -> None:
    """Check both sides' proofs if a check is due, and resolve the dispute if that is now possible."""
    now = timezone.now()
    rows = Dispute.objects.filter(pk=uuid, status__in=Dispute.UNRESOLVED)
    # Advance `next_check_at` first, so that a duplicate task skips the row and a crash leads to a retry.
    if not rows.filter(next_check_at__lte=now).update(next_check_at=now + claims.RETRY_INTERVAL):
        return
    dispute = Dispute.objects.get(pk=uuid)
    holder, challenger = _find_holder(dispute), dispute.challenger
    unanswered = dispute.status == DisputeStatus.OPEN and not dispute.holder_proved_at
    if holder and unanswered and granting.is_still_permitted(challenger):
        if not dispute.holder_told:
            with transaction.atomic():
                granting.send_dispute_notice(dispute)
        failure = proofs.check(dispute.method, dispute.claim.site, dispute.challenge_value)
        rows.update(checked_at=timezone.now(), check_awaited=False)
        if failure is None:
            rows.update(holder_proved_at=now, last_error="", last_error_code="")
        else:
            rows.update(last_error=str(failure), last_error_code=failure.code)
            if now < dispute.deadline:
                return
            claims.recheck_claim(holder)
    # A granted domain's proof may have been changed since.
    proof = challenger.claim or challenger
    _resolve(uuid, proofs.check(proof.method, proof.site, proof.challenge_value))


@transaction.atomic
def _resolve(uuid: UUID, challengers_failure: ProofFailed | None) -> None:
    """Dismiss, close, transfer or refer a dispute, given the result of checking the challenger's proof."""
    locking.lock_ownership()
    dispute = Dispute.objects.filter(pk=uuid, status__in=Dispute.UNRESOLVED).first()
    if dispute is None:
        return
    dispute.failed_checks = dispute.failed_checks + 1 if challengers_failure else 0
    dispute.save(update_fields=["failed_checks"])
    if challengers_failure:
        if challengers_failure.definite or dispute.failed_checks > MAX_FAILED_CHECKS:
            dismiss_dispute(SYSTEM, dispute, "The challenger's proof is no longer published.")
        return

    challenger = Authorization.objects.select_for_update().get(pk=dispute.challenger_id)
    holder = _find_holder(dispute)
    if dispute.is_for_main_address and not granting.is_still_permitted(challenger):
        dismiss_dispute(SYSTEM, dispute, "The challenger no longer holds the domain.")
    elif granting.reject_if_not_permitted(challenger):
        _close(SYSTEM, dispute, DisputeStatus.DISMISSED)
    elif holder is None:
        _close(SYSTEM, dispute, DisputeStatus.SUPERSEDED)
        if dispute.is_for_main_address:
            granting.open_main_address_disputes(challenger)
        else:
            granting.grant_or_dispute(challenger, disputed_since=dispute.created_at)
    elif dispute.status == DisputeStatus.CONCEDED or not _needs_staff(dispute, holder):
        _transfer(dispute, holder, challenger)
    else:
        _refer_to_staff(dispute)


def _find_holder(dispute: Dispute) -> Claim | None:
    """Return the claim by which the disputed organisation holds the site, if it still does."""
    holder = ownership.find_holder(dispute.site)
    return holder if holder and holder.tenant_id == dispute.claim.tenant_id else None


def _needs_staff(dispute: Dispute, holder: Claim) -> bool:
    # Control of a web server is easier to come by than control of its DNS.
    dns_outranks_file = (
        holder.method == Method.DNS and not holder.suspended and dispute.challenger.method == Method.HTTPS
    )
    return (
        dispute.status == DisputeStatus.WITH_STAFF
        or dispute.holder_proved_at is not None
        or dns_outranks_file
    )


def _refer_to_staff(dispute: Dispute) -> None:
    dispute.next_check_at = timezone.now() + claims.RECHECK_INTERVAL
    if dispute.status == DisputeStatus.WITH_STAFF:
        dispute.save()
        return
    _set_status(SYSTEM, dispute, DisputeStatus.WITH_STAFF)
    _notify_both_sides(dispute, overlaps.list_other_claims_to_transfer(dispute))
    notify_staff(
        StaffPermission.DECIDE,
        "staff_review",
        what=f"The dispute over {dispute.description}",
        queue="disputes",
        uuid=dispute.uuid,
    )
    url = absolute_url("staff:dispute", dispute.uuid)
    announce_to_staff(StaffEventType.DISPUTE_REFERRED, dispute.uuid, url, site=dispute.description)


def _transfer(dispute: Dispute, holder: Claim, challenger: Authorization) -> None:
    unowned_since = claims.last_undisputed_proof_time(holder, dispute.site)
    # These do not include a wider domain of the holder's: it loses the site and keeps the rest.
    end_times = {
        claim: claims.last_undisputed_proof_time(claim, claim.site)
        for claim in overlaps.list_claims_to_transfer(dispute)
    }
    for claim, at in end_times.items():
        claims.end_claim(SYSTEM, claim, at, "transferred")
    # A main address needs no new claim, because the challenger's domain already covers it.
    if not dispute.is_for_main_address:
        granting.grant_claim(challenger, unowned_since=unowned_since)
    _close(
        SYSTEM,
        dispute,
        DisputeStatus.TRANSFERRED,
        also=[claim for claim in end_times if claim.site != dispute.site],
    )


def _lock_unresolved(dispute: Dispute) -> None:
    locking.lock_ownership()
    dispute.refresh_from_db()
    if dispute.status not in Dispute.UNRESOLVED:
        raise Conflict(f"This dispute is already {dispute.status}.", code="dispute_closed")


def _close(actor: Actor, dispute: Dispute, status: DisputeStatus, also: Sequence[Claim] = ()) -> None:
    dispute.next_check_at = None
    _set_status(actor, dispute, status)
    _notify_both_sides(dispute, also)


def _set_status(actor: Actor, dispute: Dispute, status: DisputeStatus) -> None:
    dispute.status = status
    dispute.save()
    audit.record(actor, Event.DISPUTE_CHANGED, dispute.uuid, tenant=dispute.claim.tenant_id, status=status)


def _notify_both_sides(dispute: Dispute, also: Sequence[Claim]) -> None:
    """Mail both sides. `also` has the holder's other claims that have passed, or would."""
    # Reload it, because the transfer may have created the challenger's organisation.
    challenger = dispute.challenger
    challenger.refresh_from_db()
    kept = overlaps.find_www_variant_kept_by_holder(dispute)
    notices.notify_holder(events.DisputeChanged(dispute, also=also, kept=kept))
    claim = challenger.claim
    event = events.ChallengerDisputeChanged(
        dispute,
        held_by_others=overlaps.list_held_by_others(claim) if claim else [],
        www_variant=overlaps.find_missing_www_variant(claim) if claim else None,
    )
    notices.notify_challenger(challenger, event)
