"""Requests to see records from before a claim, which a person decides."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from apps.accounts.authentication import StaffCaller
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Conflict, Invalid
from apps.tenants import notices, overlaps, ownership, quotas, sites
from apps.tenants.access import SiteCaller, access_claim
from apps.tenants.models import Claim, Decision, HistoryRequest, Permission


@transaction.atomic
def request_history(caller: SiteCaller, claim: Claim, since: datetime, reason: str) -> HistoryRequest:
    caller.require_permission(Permission.WRITE_REPORTS)
    ownership.lock()
    # The claim may have ended while this call waited for the lock.
    claim = access_claim(caller, claim.uuid)
    quotas.REVIEW_REQUESTS.spend(caller, [claim.site])
    if since >= claim.created_at:
        raise Invalid({"/since": "You can already see that time. Give one from before you added the site."})
    if claim.history_requests.filter(status=Decision.PENDING).exists():
        raise Conflict("A request for this site is already waiting for staff.", code="duplicate_request")
    request = claim.history_requests.create(since=since, reason=reason)
    audit.record(caller.actor, Event.HISTORY_REQUESTED, request.uuid)
    what = f"A request for the history of {claim.description}"
    notify_staff(
        StaffPermission.DECIDE, "staff_review", what=what, desk="history-requests", uuid=request.uuid
    )
    return request


@transaction.atomic
def decide(
    staff: StaffCaller,
    request: HistoryRequest,
    *,
    grant: bool,
    message: str,
    since: datetime | None = None,
    include_other_owners: bool = False,
) -> None:
    staff.require_permission(StaffPermission.DECIDE)
    ownership.lock()
    request.refresh_from_db()
    claim = Claim.objects.get(pk=request.claim_id)
    if request.status != Decision.PENDING:
        raise Conflict(f"This request was already {request.status}.", code="already_decided")
    if grant:
        if claim.ended_at:
            raise Conflict(
                "The organisation no longer holds this site, so a grant would show it nothing. Refuse it.",
                code="claim_ended",
            )
        if since and since > request.since:
            request.requested_since, request.since = request.since, since
        if request.since >= claim.created_at:
            raise Invalid({"/since": "That would grant nothing. Give a time from before the site was added."})
        if other_owners([request])[request.uuid] and not include_other_owners:
            raise Conflict(
                "Another organisation owned the site for part of that time. Grant it since a later time or, "
                "if you have checked that the two are the same, include other owners.",
                code="other_owners",
            )
        claim.history_since = min(request.since, claim.history_since or request.since)
        claim.save(update_fields=["history_since"])
    status = Decision.GRANTED if grant else Decision.REFUSED
    _record_decision(staff.actor, request, status, message, other_owners=include_other_owners)
    _mail_decision(request, claim)


def refuse_pending(claim: Claim, *, mail: bool) -> None:
    """Refuse the requests still waiting on a claim that has ended. Call this under the ownership lock."""
    for request in claim.history_requests.filter(status=Decision.PENDING):
        message = "The organisation's claim on this site ended before our staff had decided."
        _record_decision(SYSTEM, request, Decision.REFUSED, message)
        if mail:
            _mail_decision(request, claim)


def other_owners(requests: Sequence[HistoryRequest]) -> dict[UUID, list[Claim]]:
    """For each request, other tenants' claims on any of its site during the time asked for, oldest first."""
    keys = {request.claim.site for request in requests}
    above = {outer for key in keys for outer in sites.covering(key)}
    nearby = Claim.objects.filter(sites.within_any(keys) | Q(site__in=above)).select_related("tenant")
    claims = list(nearby.order_by("created_at"))
    return {request.uuid: [claim for claim in claims if _overlaps(claim, request)] for request in requests}


def _record_decision(
    actor: Actor, request: HistoryRequest, status: Decision, message: str, *, other_owners: bool = False
) -> None:
    request.status, request.message = status, message
    request.save()
    detail = {"status": status, "since": request.since.isoformat(), "other_owners": other_owners}
    audit.record(actor, Event.HISTORY_DECIDED, request.uuid, tenant=request.claim.tenant_id, **detail)


def _mail_decision(request: HistoryRequest, claim: Claim) -> None:
    notices.announce_decision(
        claim.tenant,
        request.uuid,
        "request_history_decided",
        request=request,
        claim=claim,
        held_by_others=overlaps.left_to_others(claim),
        retention_days=settings.UCAP_RETENTION_DAYS,
    )


def _overlaps(other: Claim, request: HistoryRequest) -> bool:
    claim = request.claim
    return (
        other.tenant_id != claim.tenant_id
        and other.created_at < claim.created_at
        and (other.ended_at is None or other.ended_at > request.since)
        and sites.narrower(other.site, claim.site) is not None
    )
