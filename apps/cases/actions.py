from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.accounts.access import StaffCaller, StaffPermission
from apps.accounts.notices import tell_staff
from apps.cases.models import Case, CaseSite, CitedRecord, HistoryEntry, PrivateNote
from apps.cases.states import STANDARD_MESSAGES, TRANSITIONS, Status
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Expired, NotFound
from apps.records import disclosure
from apps.records.disclosure import Access, Finding
from apps.records.models import Record
from apps.tenants import notices, quotas, sites
from apps.tenants.access import SiteCaller
from apps.tenants.ownership import Ownership

_COPIED_FIELDS = ("request_uuid", "timestamp", "crawler_class", "method", "url", "source_ip", "status", "job")


@transaction.atomic
def open_case(
    caller: SiteCaller,
    *,
    type: str,
    report_message: str,
    evidence: list[Any],
    request_uuids: Sequence[UUID],
    origin: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> Case:
    keys = {sites.origin_key(origin)} if origin else set()
    for key in keys:
        caller.require_site(key)
    findings = disclosure.look_up(caller, request_uuids)
    _require_reportable([findings[uuid] for uuid in request_uuids])
    cited = [(found.trace, found.access) for found in findings.values() if isinstance(found.trace, Record)]
    keys |= {record.site for record, _ in cited}
    quotas.REPORTS.spend(caller, keys)

    now = timezone.now()
    case = Case.objects.create(
        tenant_id=caller.tenant_id,
        type=type,
        report_message=report_message,
        evidence=evidence,
        request_uuids=[str(uuid) for uuid in findings],
        origin=origin,
        since=since,
        until=until,
        status=Status.RECEIVED,
        message=STANDARD_MESSAGES[Status.RECEIVED],
        created_at=now,
        updated_at=now,
    )
    CaseSite.objects.bulk_create(CaseSite(case=case, site=key) for key in keys)
    CitedRecord.objects.bulk_create(
        CitedRecord(
            case=case,
            withheld_from_reporter=access is Access.WITHHELD,
            **{name: getattr(record, name) for name in _COPIED_FIELDS},
        )
        for record, access in cited
    )
    case.history.create(
        event=HistoryEntry.Kind.OPENED, status=case.status, message=case.message, created_at=now
    )
    audit.record(caller.actor, Event.CASE_OPENED, case.uuid, type=type)
    _tell_reporter(case, "case_opened")
    _tell_staff(case, "was opened")
    return case


@transaction.atomic
def add_reporter_message(caller: SiteCaller, case: Case, message: str) -> HistoryEntry:
    quotas.MESSAGES.spend(caller, case.sites.values_list("site", flat=True))
    entry = _extend_history(_lock(case), HistoryEntry.Kind.REPORTER_MESSAGE, message)
    audit.record(caller.actor, Event.CASE_MESSAGE_ADDED, case.uuid)
    _tell_staff(case, "has a message from its reporter")
    return entry


@transaction.atomic
def change_status(staff: StaffCaller, case: Case, status: Status, message: str) -> Case:
    case = _lock(case)
    if status not in TRANSITIONS[case.status]:
        allowed = ", ".join(TRANSITIONS[case.status])
        raise Conflict(
            f"A case that is {case.status} can move only to: {allowed}.", code="invalid_transition"
        )
    case.status, case.message = status, message or STANDARD_MESSAGES[status]
    _extend_history(case, HistoryEntry.Kind.STATUS_CHANGED, case.message)
    audit.record(staff.actor, Event.CASE_STATUS_CHANGED, case.uuid, tenant=case.tenant_id, status=status)
    _tell_reporter(case, "case_changed")
    return case


@transaction.atomic
def add_private_note(staff: StaffCaller, case: Case, text: str) -> PrivateNote:
    """Leaves `updated_at` alone: the reporter can read that."""
    note = case.notes.create(author=staff.user, text=text)
    audit.record(staff.actor, Event.CASE_NOTE_ADDED, case.uuid, tenant=case.tenant_id)
    return note


def _require_reportable(findings: list[Finding]) -> None:
    """Names positions rather than ids, so that a foreign id and an unknown one give the same bytes."""
    for access, refusal in ((Access.NONE, NotFound), (Access.EXPIRED, Expired)):
        if places := [place for place, finding in enumerate(findings) if finding.access is access]:
            raise refusal(
                f"{refusal.detail} Leave such ids out, or report by origin and time.",
                errors=[
                    {"pointer": f"#/request_uuids/{place}", "detail": refusal.detail} for place in places
                ],
            )


def _lock(case: Case) -> Case:
    return Case.objects.select_for_update().get(pk=case.pk)


def _extend_history(case: Case, event: str, message: str) -> HistoryEntry:
    # History is ordered by time, and the last entry may come from a node whose clock is ahead.
    case.updated_at = max(timezone.now(), case.updated_at + timedelta(microseconds=1))
    case.save(update_fields=["status", "message", "updated_at"])
    return case.history.create(event=event, status=case.status, message=message, created_at=case.updated_at)


def _tell_reporter(case: Case, template: str) -> None:
    """Not once it has lost a site in the case: the buyer of a domain also gets its mailboxes."""
    keys = list(case.sites.values_list("site", flat=True))
    ownership = Ownership(keys)
    holders = map(ownership.holder, keys)
    if all(claim and claim.tenant_id == case.tenant_id and not claim.suspended for claim in holders):
        notices.notify(case.tenant, template, case=case, hours=settings.UCAP_FIRST_RESPONSE_HOURS)


def _tell_staff(case: Case, news: str) -> None:
    tell_staff(StaffPermission.WORK_CASES, "staff_case", case=case, news=news)
