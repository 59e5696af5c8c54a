"""Rechecking claims daily, and suspending, restoring and ending them."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.rate_limits import HOUR, Limit
from apps.tenants import events, notices, ownership, proofs, sites
from apps.tenants.access import ANY_WRITE, SiteCaller
from apps.tenants.actions import history, locking
from apps.tenants.models import Claim, Dispute, Permission
from apps.tenants.proofs.errors import ProofFailed

RECHECK_INTERVAL = timedelta(days=1)
RETRY_INTERVAL = timedelta(hours=1)
# One failed lookup may be our resolver's fault, and is not worth a mail.
FAILURES_BEFORE_NOTICE = 3
# Checks are limited, because the host name may since have been pointed at someone else's server.
REQUESTED_CHECKS = Limit("rechecks-of-a-claim", 60, HOUR)


def request_claim_recheck(caller: SiteCaller, claim: Claim) -> None:
    """Schedule an immediate check of a claim's proof."""
    caller.require_permission(ANY_WRITE)
    REQUESTED_CHECKS.increment(claim.uuid).enforce()
    Claim.objects.filter(pk=claim.pk, ended_at=None).update(next_check_at=timezone.now(), check_awaited=True)


def recheck_claim_if_due(uuid: UUID) -> None:
    now = timezone.now()
    # Advance `next_check_at` first, so that a duplicate task skips the row and a crash leads to a retry.
    if Claim.objects.filter(pk=uuid, next_check_at__lte=now).update(next_check_at=now + RETRY_INTERVAL):
        recheck_claim(Claim.objects.get(pk=uuid))


def recheck_claim(seen: Claim) -> None:
    """Look for a claim's proof now, and record the result. Call this outside any transaction."""
    failure = proofs.check(seen.method, seen.site, seen.challenge_value)
    with transaction.atomic():
        locking.lock_ownership()
        # It may have ended, or got a new proof, during the check.
        claim = Claim.objects.filter(pk=seen.pk, ended_at=None, challenge_value=seen.challenge_value).first()
        if claim and failure:
            _mark_failed(claim, failure)
        elif claim:
            mark_proved(claim)


def mark_proved(claim: Claim) -> None:
    """Record that a claim's proof was seen, which restores the claim if it was failing or suspended."""
    if claim.suspended or claim.failed_checks >= FAILURES_BEFORE_NOTICE:
        audit.record(SYSTEM, Event.CLAIM_RESTORED, claim.uuid, tenant=claim.tenant_id)
        notices.notify_holder(events.ClaimRestored(claim))
    claim.last_proved_at = claim.checked_at = timezone.now()
    claim.check_awaited = False
    claim.next_check_at = claim.last_proved_at + RECHECK_INTERVAL
    claim.failing_since = claim.absent_since = None
    claim.failed_checks, claim.last_error, claim.last_error_code = 0, "", ""
    claim.save()


@transaction.atomic
def remove_site(caller: SiteCaller, claim: Claim) -> None:
    """End a claim at its holder's request, and notify the organisation."""
    caller.require_permission(Permission.WRITE_ORIGINS)
    caller.require_second_factor()
    release_claim(caller.actor, claim)
    notices.notify_holder(events.ClaimLapsed(claim, removed=True))


@transaction.atomic
def release_claim(actor: Actor, claim: Claim) -> None:
    """End a claim that its holder gives up, without a permission check or a notice."""
    locking.lock_ownership()
    claim.refresh_from_db()
    if claim.ended_at is None:
        # Giving up a suspended or disputed site must not keep more of its records than losing it would.
        is_contested = claim.suspended or _disputes_over(claim, claim.site)
        end_claim(
            actor,
            claim,
            last_undisputed_proof_time(claim, claim.site) if is_contested else timezone.now(),
            "released",
        )


def last_undisputed_proof_time(claim: Claim, site: str) -> datetime:
    """Return when the proof was last seen or a dispute over the site opened, whichever is earlier."""
    openings = [dispute.created_at for dispute in _disputes_over(claim, site)]
    return max(claim.created_at, min([claim.last_proved_at, *openings]))


def end_claim(actor: Actor, claim: Claim, at: datetime, how: str) -> None:
    """End a claim as of `at`. `how` is the cause, for the audit log. Call this under the ownership lock.

    The site's exclusions stay, so that crawling does not restart.
    """
    claim.ended_at, claim.next_check_at = at, None
    claim.save()
    for dispute in _list_unresolved_disputes(claim):
        # The tenant may still hold the site, through its domain.
        if (successor := ownership.find_holder(dispute.site)) and successor.tenant_id == claim.tenant_id:
            dispute.claim, dispute.method = successor, successor.method
        dispute.next_check_at = timezone.now()
        dispute.save(update_fields=["claim", "method", "next_check_at"])
    # The disputes that a domain opened over its main addresses end with it.
    challenges = Dispute.objects.filter(challenger__claim=claim, status__in=Dispute.UNRESOLVED)
    challenges.update(next_check_at=timezone.now())
    history.refuse_pending_history_requests(claim, mail=how != "released")
    audit.record(actor, Event.CLAIM_ENDED, claim.uuid, tenant=claim.tenant_id, how=how, at=at.isoformat())


def _mark_failed(claim: Claim, failure: ProofFailed) -> None:
    """Record a failed check, and suspend or end the claim if that is due."""
    now = timezone.now()
    newly_absent = failure.definite and not claim.suspended
    claim.failing_since = claim.failing_since or now
    claim.absent_since = now if newly_absent else claim.absent_since
    claim.failed_checks += 1
    claim.last_error, claim.last_error_code = str(failure), failure.code
    claim.checked_at, claim.check_awaited, claim.next_check_at = now, False, now + RETRY_INTERVAL
    claim.save()
    # A claim lapses only on a check that failed, never because no checks ran.
    if claim.lapses_at and claim.lapses_at <= now:
        end_claim(SYSTEM, claim, last_undisputed_proof_time(claim, claim.site), "lapsed")
        notices.notify_holder(events.ClaimLapsed(claim))
    elif newly_absent:
        audit.record(SYSTEM, Event.CLAIM_SUSPENDED, claim.uuid, tenant=claim.tenant_id, why=failure.code)
        notices.notify_holder(events.ClaimSuspended(claim))
    elif claim.failed_checks == FAILURES_BEFORE_NOTICE and not claim.suspended:
        notices.notify_holder(events.ClaimFailing(claim))


def _disputes_over(claim: Claim, site: str) -> list[Dispute]:
    """Return the unresolved disputes in which the claim's tenant could lose the site."""
    near = Dispute.objects.filter(
        challenger__site__in=sites.covering_keys(site), status__in=Dispute.UNRESOLVED
    )
    return [
        each for each in near.select_related("claim", "challenger") if each.concerns(claim.tenant_id, site)
    ]


def _list_unresolved_disputes(claim: Claim) -> QuerySet[Dispute]:
    return Dispute.objects.filter(claim__tenant_id=claim.tenant_id, status__in=Dispute.UNRESOLVED).filter(
        sites.within(claim.site)
    )
