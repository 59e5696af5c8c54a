"""Removing personal data from a record or a case, at an organisation's request or directly by staff."""

from contextlib import suppress
from uuid import UUID

from django.db import transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.cases import actions as cases
from apps.cases.access import get_case
from apps.cases.models import Case, CitedRecord
from apps.core import audit
from apps.core.api import idempotency
from apps.core.audit import Actor, Event
from apps.core.database.append_only import permit_changes
from apps.core.http.urls import absolute_url
from apps.core.problems import Conflict, NotFound, require_found
from apps.inbox.actions import erase_mail_in_cases
from apps.privacy import events, record_copies
from apps.privacy.actions.deletion import PLACEHOLDER_TENANT_ID
from apps.privacy.mentions import RequestDetails
from apps.privacy.models import RedactionRequest
from apps.records import disclosure, store
from apps.records.models import Record
from apps.tenants import notices, ownership, quotas
from apps.tenants.access import SiteCaller
from apps.tenants.models import Decision, Permission


@transaction.atomic
def request_redaction(
    caller: SiteCaller, reason: str, request_uuid: UUID | None = None, report_uuid: UUID | None = None
) -> RedactionRequest:
    """Ask staff to redact one of the caller's records or cases."""
    caller.require_permission(Permission.WRITE_REPORTS)
    if report_uuid:
        keys = [row.site for row in get_case(caller, report_uuid).sites.all()]
    else:
        uuid = require_found(request_uuid)
        keys = [require_found(disclosure.look_up(caller, [uuid])[uuid].trace).site]
    quotas.REVIEW_REQUESTS.consume(caller, keys)
    request = RedactionRequest.objects.create(
        tenant_id=caller.tenant_id,
        sites=keys,
        request_uuid=request_uuid,
        report_uuid=report_uuid,
        reason=reason,
    )
    audit.record(caller.actor, Event.REDACTION_REQUESTED, request.uuid)
    notify_staff(
        StaffPermission.DECIDE, "staff_review", what="A request for redaction", queue="redaction-requests"
    )
    announce_to_staff(StaffEventType.REDACTION_REQUESTED, request.uuid, absolute_url("staff:redactions"))
    return request


@transaction.atomic
def decide_redaction_request(
    staff: StaffCaller, request: RedactionRequest, *, grant: bool, message: str
) -> None:
    """Grant or refuse a request, and notify the organisation. Granting it redacts at once."""
    staff.require_permission(StaffPermission.DECIDE)
    request.refresh_from_db(from_queryset=RedactionRequest.objects.select_for_update())
    if request.status != Decision.PENDING:
        raise Conflict(f"This request was already {request.status}.", code="already_decided")
    if grant:
        # What has expired meanwhile needs no redacting.
        with suppress(NotFound):
            redact(staff, request.request_uuid, request.report_uuid)
    if grant or request.tenant_id == PLACEHOLDER_TENANT_ID:
        request.reason = ""
    request.status, request.message = Decision.GRANTED if grant else Decision.REFUSED, message
    request.save()
    audit.record(
        staff.actor, Event.REDACTION_DECIDED, request.uuid, tenant=request.tenant_id, status=request.status
    )
    if notices.owns_all_sites(request.tenant_id, request.sites):
        what = f"the redaction of {request.request_uuid or request.report_uuid}"
        notices.notify_requester(request.tenant, request.uuid, events.RedactionRequestDecided(request, what))


def redact(staff: StaffCaller, request_uuid: UUID | None = None, report_uuid: UUID | None = None) -> None:
    """Remove the personal data from one record or one case, and from every copy of it."""
    staff.require_permission(StaffPermission.DECIDE)
    with permit_changes():
        if report_uuid:
            _redact_case(staff.actor, require_found(Case.objects.filter(uuid=report_uuid).first()))
        else:
            _redact_record(staff.actor, require_found(request_uuid))
        # Their reasons are likely to repeat what was to be removed.
        RedactionRequest.objects.filter(request_uuid=request_uuid, report_uuid=report_uuid).update(reason="")


def _redact_record(actor: Actor, uuid: UUID) -> None:
    """Redact a record and its copies.

    The id, origin, time, method, class and status stay, so a lookup still confirms the request.
    """
    # This must come first: reading a record takes a lock that expiry waits for, which could deadlock.
    store.lock_expiry()
    copies = CitedRecord.objects.filter(request_uuid=uuid)
    originals: list[Record | CitedRecord] = [*store.list_records_by_id([uuid]), *copies]
    requests = set(filter(None, map(RequestDetails.from_record, originals)))
    stored_count = store.redact_record(uuid)
    record_copies.redact_policies(uuid, requests)
    record_copies.redact_evidence(uuid, requests)
    if not stored_count + cases.redact_cited_records(copies):
        raise NotFound("No record, tombstone or case holds that request id.")
    record_copies.redact_log_lines(uuid, requests)
    claim = next(filter(None, (ownership.find_holder(request.site) for request in requests)), None)
    audit.record(actor, Event.RECORD_REDACTED, uuid, tenant=claim.tenant_id if claim else None)


def _redact_case(actor: Actor, case: Case) -> None:
    cases.redact_case(case)
    erase_mail_in_cases([case.uuid])
    idempotency.erase_replies_about(case.uuid)
    audit.record(actor, Event.CASE_REDACTED, case.uuid, tenant=case.tenant_id)
