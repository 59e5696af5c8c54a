"""Removes personal data from a record or a case. Apart from retention, nothing else changes either."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction

from apps.accounts.access import StaffPermission
from apps.accounts.notices import tell_staff
from apps.cases import actions as cases
from apps.cases.access import access_case
from apps.cases.models import Case, CitedRecord
from apps.core import audit, idempotency
from apps.core.append_only import permit_changes
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, NotFound, found
from apps.logchecks.models import Line
from apps.privacy.deletion import NOBODY
from apps.privacy.models import RedactionRequest
from apps.records import disclosure, store
from apps.records.targets import REDACTED
from apps.tenants import notices, quotas
from apps.tenants.access import SiteCaller
from apps.tenants.models import Decision

_DETAILS_OF_A_LINE = ("url", "target", "source_ip")


@transaction.atomic
def request_redaction(
    caller: SiteCaller, reason: str, request_uuid: UUID | None = None, report_uuid: UUID | None = None
) -> RedactionRequest:
    if report_uuid:
        keys = [row.site for row in access_case(caller, report_uuid).sites.all()]
    else:
        uuid = found(request_uuid)
        keys = [found(disclosure.look_up(caller, [uuid])[uuid].trace).site]
    quotas.REVIEW_REQUESTS.spend(caller, keys)
    request = RedactionRequest.objects.create(
        tenant_id=caller.tenant_id,
        sites=keys,
        request_uuid=request_uuid,
        report_uuid=report_uuid,
        reason=reason,
    )
    audit.record(caller.actor, Event.REDACTION_REQUESTED, request.uuid)
    tell_staff(
        StaffPermission.DECIDE, "staff_review", what="A request for redaction", desk="redaction-requests"
    )
    return request


@transaction.atomic
def decide(actor: Actor, request: RedactionRequest, *, grant: bool, message: str) -> None:
    request.refresh_from_db(from_queryset=RedactionRequest.objects.select_for_update())
    if request.status != Decision.PENDING:
        raise Conflict(f"This request was already {request.status}.", code="already_decided")
    if grant:
        # What has expired meanwhile needs no redacting.
        with suppress(NotFound):
            redact(actor, request.request_uuid, request.report_uuid)
    if grant or request.tenant_id == NOBODY:
        request.reason = ""
    request.status, request.message = Decision.GRANTED if grant else Decision.REFUSED, message
    request.save()
    audit.record(
        actor, Event.REDACTION_DECIDED, request.uuid, tenant=request.tenant_id, status=request.status
    )
    if notices.owns_all(request.tenant_id, request.sites):
        what = f"the redaction of {request.request_uuid or request.report_uuid}"
        notices.notify(request.tenant, "request_decided", what=what, request=request)


def redact(actor: Actor, request_uuid: UUID | None = None, report_uuid: UUID | None = None) -> None:
    with permit_changes():
        if report_uuid:
            _redact_case(actor, found(Case.objects.filter(uuid=report_uuid).first()))
        else:
            _redact_record(actor, found(request_uuid))
        # Their reasons are likely to repeat what was to be removed.
        RedactionRequest.objects.filter(request_uuid=request_uuid, report_uuid=report_uuid).update(reason="")


def _redact_record(actor: Actor, uuid: UUID) -> None:
    """Leaves the id, origin, time, method, class and status, so the request is still owned up to."""
    copies = CitedRecord.objects.filter(request_uuid=uuid)
    held = store.redact(uuid)
    for case in Case.objects.select_for_update().filter(pk__in=copies.values("case")).order_by("pk"):
        case.evidence = [_without_details(item, uuid) for item in case.evidence]
        case.save(update_fields=["evidence"])
        idempotency.erase_replies_about(case.uuid)
    if not held + cases.redact_citations(copies):
        raise NotFound("No record, tombstone or case holds that request id.")
    # Lines with no `recorded_at` only quote the id, and may be another organisation's.
    Line.objects.filter(request_uuid=uuid, recorded_at__isnull=False).update(target="", source_ip="")
    audit.record(actor, Event.RECORD_REDACTED, uuid)


def _without_details(item: dict[str, Any], uuid: UUID) -> dict[str, Any]:
    """For an item of evidence that is the reporter's own log line for the request."""
    if str(item.get("request_uuid")).lower() != str(uuid):
        return item
    return {name: REDACTED if name in _DETAILS_OF_A_LINE else value for name, value in item.items()}


def _redact_case(actor: Actor, case: Case) -> None:
    cases.redact_case(case)
    idempotency.erase_replies_about(case.uuid)
    audit.record(actor, Event.CASE_REDACTED, case.uuid, tenant=case.tenant_id)
