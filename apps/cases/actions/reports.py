"""Opening an organisation's case, and citing requests in it."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from django.template.defaultfilters import pluralize
from django.utils import timezone

from apps.cases import events, notifications, service_levels
from apps.cases.actions.attachments import save_attachments
from apps.cases.actions.reporter import save_reporter_entry
from apps.cases.actions.revisions import lock_own_case, save_public_revision
from apps.cases.attachments import NewFile
from apps.cases.evidence import find_withheld_records
from apps.cases.limits import MAX_EVIDENCE_BYTES_IN_CASE, MAX_REQUESTS_IN_CASE
from apps.cases.models import Case, CaseSite, CitedRecord, HistoryEntry, Milestone, ReportType
from apps.cases.states import STANDARD_MESSAGES, Status
from apps.cases.subjects import make_subject
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Expired, Invalid, NotFound
from apps.records import disclosure
from apps.records.disclosure import Access
from apps.records.models import Record
from apps.tenants import quotas, sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission

_COPIED_FIELDS = (
    "request_uuid",
    "timestamp",
    "crawler_class",
    "method",
    "url",
    "target_hash",
    "source_ip",
    "status",
    "job",
)

Citation = tuple[Record, Access]


class MissingSubject(Invalid):
    """The report does not say which requests it is about."""

    def __init__(self) -> None:
        super().__init__({"/request_uuids": "Give request ids, or origin and since."})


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
    attachments: Sequence[NewFile] = (),
    require_subject: bool = True,
) -> Case:
    """Open a case for a site owner's report, which cites request ids, or an origin and a period.

    A log check turns `require_subject` off, since its lines are the subject and may have no id or time.
    """
    caller.require_permission(Permission.WRITE_REPORTS)
    if require_subject and not request_uuids and not (origin and since):
        raise MissingSubject
    validate_period(since, until)
    named = {sites.origin_key(origin)} if origin else set()
    for key in named:
        caller.require_site(key)
    cited = _look_up_citations(caller, request_uuids)
    quotas.REPORTS.consume(caller, named | {record.site for record, _ in cited})
    case = Case(
        tenant=caller.tenant,
        type=type,
        report_message=report_message,
        evidence=evidence,
        origin=origin,
        since=since,
        until=until,
    )
    save_attachments(case, attachments, save_new_case(caller.actor, case, request_uuids, cited))
    # Only their copies are added: the case's ids and sites would tell the reporter of these records.
    fitting = find_withheld_records(caller, evidence, next(iter(named), ""))
    _copy_records(
        case, [(record, Access.WITHHELD) for record in fitting if record.request_uuid not in request_uuids]
    )
    notifications.notify_reporter(events.CaseOpened(case, hours=get_hours_to_respond(case)))
    return case


@transaction.atomic
def add_requests(
    caller: SiteCaller, case: Case, request_uuids: Sequence[UUID], evidence: Sequence[Any] = ()
) -> Case:
    """Cite more requests in a case, with any evidence about them."""
    caller.require_permission(Permission.WRITE_REPORTS)
    case = lock_own_case(caller, case)
    known = set(map(UUID, case.request_uuids))
    new = [uuid for uuid in dict.fromkeys(request_uuids) if uuid not in known]
    if not new:
        raise Invalid({"/request_uuids": "The case already has these requests."})
    if len(known) + len(new) > MAX_REQUESTS_IN_CASE:
        raise Invalid(
            {"/request_uuids": f"A case holds at most {MAX_REQUESTS_IN_CASE} requests. Make another report."}
        )
    case.evidence += evidence
    if (
        len(case.evidence) > MAX_REQUESTS_IN_CASE
        or len(msgspec.json.encode(case.evidence)) > MAX_EVIDENCE_BYTES_IN_CASE
    ):
        raise Invalid(
            {"/evidence": "This case has no room for that much more evidence. Make another report."}
        )
    cited = _look_up_citations(caller, request_uuids, already_cited=known)
    quotas.MESSAGES.consume(caller, {row.site for row in case.sites.all()})
    case.request_uuids += map(str, new)
    _save_citations(case, cited)
    save_reporter_entry(
        caller.actor,
        case,
        HistoryEntry.Kind.REQUESTS_ADDED,
        f"Added {len(new)} request{pluralize(len(new))}.",
    )
    audit.record(caller.actor, Event.CASE_RECORDS_ADDED, case.uuid, count=len(new))
    notifications.notify_case_workers(case, "has more requests from its reporter")
    return case


def validate_period(since: datetime | None, until: datetime | None) -> None:
    if since and until and until < since:
        raise Invalid({"/until": "Give a time after it began."})
    if since and not until and since > timezone.now():
        raise Invalid({"/since": "Give a time in the past. One with no zone is in UTC."})


def save_new_case(
    actor: Actor, case: Case, request_uuids: Sequence[UUID], cited: list[Citation], *, by_mail: bool = False
) -> HistoryEntry:
    """Save a new case with its deadlines, cited records and first history entry, and notify staff."""
    now = case.created_at = case.updated_at = timezone.now()
    case.subject = make_subject(case.subject or case.report_message)
    case.request_uuids = [str(uuid) for uuid in dict.fromkeys(request_uuids)]
    case.status, case.message = Status.RECEIVED, STANDARD_MESSAGES[Status.RECEIVED]
    service_levels.set_deadlines(case, now)
    case.save(force_insert=True)
    service_levels.record_milestone(case, Milestone.Stage.OPENED, now)
    _save_citations(case, cited)
    entry = save_public_revision(case, HistoryEntry.Kind.OPENED, case.message, by_mail=by_mail)
    audit.record(actor, Event.CASE_OPENED, case.uuid, type=case.type)
    notifications.notify_case_workers(case, "was opened")
    return entry


def _look_up_citations(
    caller: SiteCaller, uuids: Sequence[UUID], already_cited: Iterable[UUID] = ()
) -> list[Citation]:
    """Return the records that `uuids` name, or raise if one is unknown, foreign or expired.

    Errors give positions instead of ids, so a foreign id and an unknown one get identical responses.
    """
    findings = disclosure.look_up(caller, set(uuids).difference(already_cited))
    for access, problem_class in ((Access.NONE, NotFound), (Access.EXPIRED, Expired)):
        positions = [
            position
            for position, uuid in enumerate(uuids)
            if uuid in findings and findings[uuid].access is access
        ]
        if positions:
            raise problem_class(
                f"{problem_class.detail} Leave such ids out, or report by origin and time.",
                errors=[
                    {"pointer": f"#/request_uuids/{position}", "detail": problem_class.detail}
                    for position in positions
                ],
            )
    return [(found.trace, found.access) for found in findings.values() if isinstance(found.trace, Record)]


def _save_citations(case: Case, cited: list[Citation]) -> None:
    """Copy the records into the case, and add their sites to it."""
    known = {record.site for record, access in cited if access is Access.FULL}
    known |= {sites.origin_key(case.origin)} if case.origin else set()
    listed = dict(case.sites.values_list("site", "known_to_reporter"))
    CaseSite.objects.bulk_create(
        CaseSite(case=case, site=key, known_to_reporter=key in known)
        for key in sorted(known.union(record.site for record, _ in cited).difference(listed))
    )
    case.sites.filter(site__in=[key for key in known if listed.get(key) is False]).update(
        known_to_reporter=True
    )
    _copy_records(case, cited)


def _copy_records(case: Case, cited: list[Citation]) -> None:
    CitedRecord.objects.bulk_create(
        CitedRecord(
            case=case,
            withheld_from_reporter=access is Access.WITHHELD,
            **{name: getattr(record, name) for name in _COPIED_FIELDS},
        )
        for record, access in cited
    )


def get_hours_to_respond(case: Case) -> int:
    return service_levels.get_targets()[ReportType(case.type)].first_response_hours
