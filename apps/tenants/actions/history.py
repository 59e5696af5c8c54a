"""Requests to see records from before a claim began, which staff decide."""

from datetime import datetime

from django.conf import settings
from django.db import transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.http.urls import absolute_url
from apps.core.problems import Conflict, Invalid
from apps.tenants import events, notices, overlaps, quotas
from apps.tenants.access import SiteCaller, get_claim
from apps.tenants.actions import locking
from apps.tenants.models import Claim, Decision, HistoryRequest, Permission
from apps.tenants.overlaps import other_owners_by_request


@transaction.atomic
def request_history(caller: SiteCaller, claim: Claim, since: datetime, reason: str) -> HistoryRequest:
    """Ask staff for a site's records from `since` until the claim began."""
    caller.require_permission(Permission.WRITE_REPORTS)
    locking.lock_ownership()
    # The claim may have ended while this call waited for the lock.
    claim = get_claim(caller, claim.uuid)
    quotas.REVIEW_REQUESTS.consume(caller, [claim.site])
    if since >= claim.created_at:
        raise Invalid({"/since": "You can already see that time. Give one from before you added the site."})
    if claim.history_requests.filter(status=Decision.PENDING).exists():
        raise Conflict("A request for this site is already waiting for staff.", code="duplicate_request")
    request = claim.history_requests.create(since=since, reason=reason)
    audit.record(caller.actor, Event.HISTORY_REQUESTED, request.uuid)
    what = f"A request for the history of {claim.description}"
    notify_staff(
        StaffPermission.DECIDE, "staff_review", what=what, queue="history-requests", uuid=request.uuid
    )
    url = absolute_url("staff:history_request", request.uuid)
    announce_to_staff(StaffEventType.HISTORY_REQUESTED, request.uuid, url, site=claim.description)
    return request


@transaction.atomic
def decide_history_request(
    staff: StaffCaller,
    request: HistoryRequest,
    *,
    grant: bool,
    message: str,
    since: datetime | None = None,
    include_other_owners: bool = False,
) -> None:
    """Grant or refuse a history request. A later `since` grants less than was asked for."""
    staff.require_permission(StaffPermission.DECIDE)
    locking.lock_ownership()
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
        if other_owners_by_request([request])[request.uuid] and not include_other_owners:
            raise Conflict(
                "Another organisation owned the site for part of that time. Grant it since a later time or, "
                "if you have checked that the two are the same, include other owners.",
                code="other_owners",
            )
        claim.history_since = min(request.since, claim.history_since or request.since)
        claim.save(update_fields=["history_since"])
    status = Decision.GRANTED if grant else Decision.REFUSED
    _record_decision(staff.actor, request, status, message, other_owners=include_other_owners)
    _send_decision(request, claim)


def refuse_pending_history_requests(claim: Claim, *, mail: bool) -> None:
    """Refuse the requests still waiting on a claim that has ended. Call this under the ownership lock."""
    for request in claim.history_requests.filter(status=Decision.PENDING):
        message = "The organisation's claim on this site ended before our staff had decided."
        _record_decision(SYSTEM, request, Decision.REFUSED, message)
        if mail:
            _send_decision(request, claim)


def _record_decision(
    actor: Actor, request: HistoryRequest, status: Decision, message: str, *, other_owners: bool = False
) -> None:
    request.status, request.message = status, message
    request.save()
    detail = {"status": status, "since": request.since.isoformat(), "other_owners": other_owners}
    audit.record(actor, Event.HISTORY_DECIDED, request.uuid, tenant=request.claim.tenant_id, **detail)


def _send_decision(request: HistoryRequest, claim: Claim) -> None:
    event = events.HistoryRequestDecided(
        request,
        claim,
        held_by_others=overlaps.list_held_by_others(claim),
        retention_days=settings.UCAP_RETENTION_DAYS,
    )
    notices.notify_requester(claim.tenant, request.uuid, event)
