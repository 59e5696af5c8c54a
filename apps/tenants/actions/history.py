"""Requests to see records from before a claim, which a person decides."""

from collections.abc import Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from apps.accounts.access import StaffCaller, StaffPermission
from apps.accounts.notices import tell_staff
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Invalid
from apps.tenants import notices, ownership, quotas, sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim, Decision, HistoryRequest, Permission


@transaction.atomic
def request_history(caller: SiteCaller, claim: Claim, since: datetime, reason: str) -> HistoryRequest:
    caller.require_permission(Permission.WRITE_REPORTS)
    quotas.REVIEW_REQUESTS.spend(caller, [claim.site])
    if since >= claim.created_at:
        raise Invalid({"/since": "You can already see that time. Give one from before you added the site."})
    if claim.history_requests.filter(status=Decision.PENDING).exists():
        raise Conflict("A request for this site is already waiting for staff.", code="duplicate_request")
    request = claim.history_requests.create(since=since, reason=reason)
    audit.record(caller.actor, Event.HISTORY_REQUESTED, request.uuid)
    what = f"A request for the history of {claim.description}"
    tell_staff(StaffPermission.DECIDE, "staff_review", what=what, desk="history-requests", uuid=request.uuid)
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
        request.since = max(request.since, since or request.since)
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
    request.status, request.message = Decision.GRANTED if grant else Decision.REFUSED, message
    request.save()
    detail = {
        "status": request.status,
        "since": request.since.isoformat(),
        "other_owners": include_other_owners,
    }
    audit.record(staff.actor, Event.HISTORY_DECIDED, request.uuid, tenant=claim.tenant_id, **detail)
    notices.notify(
        claim.tenant,
        "request_decided",
        what=f"the history of {claim.description}",
        request=request,
        claim=claim,
    )


def other_owners(requests: Sequence[HistoryRequest]) -> dict[UUID, list[Claim]]:
    """For each request, other tenants' claims on any of its site during the time asked for, oldest first."""
    keys = {request.claim.site for request in requests}
    above = {outer for key in keys for outer in sites.covering(key)}
    nearby = Claim.objects.filter(sites.within_any(keys) | Q(site__in=above)).select_related("tenant")
    claims = list(nearby.order_by("created_at"))
    return {request.uuid: [claim for claim in claims if _overlaps(claim, request)] for request in requests}


def _overlaps(other: Claim, request: HistoryRequest) -> bool:
    claim = request.claim
    return (
        other.tenant_id != claim.tenant_id
        and other.created_at < claim.created_at
        and (other.ended_at is None or other.ended_at > request.since)
        and sites.narrower(other.site, claim.site) is not None
    )
