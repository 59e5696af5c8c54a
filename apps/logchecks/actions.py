"""Writes that a member asks for: starting and deleting a check, and acting on its result."""

from collections.abc import Mapping

from django.db import transaction
from django.db.models import Max, Min, QuerySet
from django.utils import timezone

from apps.cases import actions as cases
from apps.cases.limits import MAX_REQUEST_IDS
from apps.cases.models import Case, ReportType
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Invalid, require_found
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import actions as exclusions
from apps.exclusions.models import INDEFINITE, Policy
from apps.logchecks import access, checking, limits, tasks
from apps.logchecks.evidence import build_evidence
from apps.logchecks.filtering import CrawlerLineFilter
from apps.logchecks.models import SENT_BY_OPERATOR, SUSPICIOUS, Batch, Line, LogCheck
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
from ucap.scopes import Scope, ScopeType


@transaction.atomic
def start_check(caller: SiteCaller, line_filter: CrawlerLineFilter, *, file_name: str, site: str) -> LogCheck:
    """Store the crawler lines of a log as a new check, and schedule them to be checked.

    The organisation's oldest checks expire to keep it within `MAX_CHECKS_KEPT`.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    limits.CHECKS.consume(caller)
    now, reader = timezone.now(), line_filter.reader
    unread_files = [(file.name, file.problem) for file in reader.files if file.problem]
    oldest = access.visible_checks(caller).values_list("pk", flat=True)[limits.MAX_CHECKS_KEPT - 1 :]
    LogCheck.objects.filter(pk__in=list(oldest)).update(expires_at=now)
    check = LogCheck.objects.create(
        tenant_id=caller.tenant_id,
        actor=caller.actor.name,
        created_at=now,
        expires_at=now + limits.KEPT_FOR,
        state=LogCheck.State.CHECKING if line_filter.kept else LogCheck.State.DONE,
        file_name=file_name,
        site=site,
        lines_read=line_filter.lines_read,
        kept=line_filter.kept,
        is_cut_short=bool(line_filter.stopped_before),
        last_place=line_filter.describe_last_place(),
        unread_files=len(unread_files),
        unread_file_notes=unread_files[: limits.MAX_UNREAD_FILES_NAMED],
        of_other_operators=line_filter.of_other_operators,
        unreadable=reader.skipped,
        unreadable_lines=line_filter.list_unreadable_lines(),
        untimed=reader.times.untimed,
        untimed_example=reader.untimed_example,
    )
    Batch.objects.bulk_create(
        Batch(log_check=check, number=number, content=content)
        for number, content in enumerate(line_filter.get_batches())
    )
    audit.record(caller.actor, Event.LOG_CHECKED, check.uuid, lines=check.lines_read, kept=check.kept)
    _schedule(check)
    return check


@transaction.atomic
def recheck(caller: SiteCaller, check: LogCheck, changes: Mapping[str, object]) -> None:
    """Check the same lines again with these changes to `LogCheck.corrections`.

    It counts as a check, and its misses count, as if the corrected log had been uploaded.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    if not access.can_change(caller, check):
        caller.require_permission(Permission.WRITE_REPORTS)
    check = require_found(access.visible_checks(caller).select_for_update().filter(pk=check.pk).first())
    corrections = {name: changes.get(name, value) for name, value in check.corrections.items()}
    if corrections == check.corrections:
        return
    if check.state != LogCheck.State.DONE or not check.batches.update(is_checked=False, tries=0):
        raise Conflict("This result has changed since you opened it.")
    limits.CHECKS.consume(caller)
    check.lines.all().delete()
    for name, value in corrections.items():
        setattr(check, name, value)
    check.state, check.suggests_cdn, check.suggested_shift = LogCheck.State.CHECKING, False, 0
    check.counts, check.note_counts, check.claims = {}, {}, {}
    check.oldest_record = check.newest_record = None
    check.save()
    audit.record(caller.actor, Event.LOG_CHECKED, check.uuid, lines=check.lines_read, kept=check.kept)
    _schedule(check)


def _schedule(check: LogCheck) -> None:
    """Have the check's batches checked: by the worker, or in this request if they are few."""
    if check.kept > limits.MAX_LINES_CHECKED_INLINE:
        tasks.check_logs.enqueue()
    else:
        transaction.on_commit(lambda: checking.check_waiting_batches(only=check.uuid), robust=True)


@transaction.atomic
def delete_check(caller: SiteCaller, check: LogCheck) -> None:
    """Delete a check. A member who may only read can still delete a check that they started."""
    if not access.can_change(caller, check):
        caller.require_permission(Permission.WRITE_REPORTS)
    audit.record(caller.actor, Event.LOG_CHECK_DELETED, check.uuid)
    checking.delete_check(check.uuid)


def report_requests(caller: SiteCaller, check: LogCheck, *, type: str, report_message: str) -> Case:
    """Open a case about the check's lines that the operator did send."""
    lines = access.visible_lines(caller, check, SENT_BY_OPERATOR)
    if not lines.exists():
        raise Conflict("None of these requests is in our records now, so there is nothing to report.")
    return _open_case(caller, check, lines, type, report_message, origin="")


def report_impersonation(caller: SiteCaller, check: LogCheck, *, origin: str, report_message: str) -> Case:
    """Open a case about one site's lines that the operator did not send, or that copied an id."""
    site = sites.origin_key(origin)
    lines = access.visible_lines(caller, check, SUSPICIOUS).filter(site__in=("", site))
    if not (caller.filter_owned([site]) and lines.exists()):
        raise Invalid({"/origin": "Enter the site of yours that these lines are from."})
    return _open_case(caller, check, lines, ReportType.IMPERSONATION, report_message, origin=origin)


def exclude_path(caller: SiteCaller, check: LogCheck, position: int) -> Policy:
    """Exclude the path in the line at `position`, with and without www, from all crawlers for good."""
    (row,) = access.list_rows(
        caller, [require_found(access.visible_lines(caller, check).filter(position=position).first())]
    )
    if not (target := row.excludable_target) or not target.path:
        raise Conflict("That line has no path that can be excluded.")
    scope = Scope(ScopeType.PATH_PREFIX, target.origin, target.path)
    return exclusions.exclude_with_www(
        caller,
        scope,
        requested_path=scope.path,
        crawler_class=ALL_CLASSES,
        duration=INDEFINITE,
        expires_at=None,
        reason="",
        related_request_uuid=row.record.request_uuid if row.record else None,
    )


def _find_shared_origin(lines: QuerySet[Line]) -> str:
    """Return the origin that all the lines are known to be for, or ""."""
    keys = list(lines.order_by().values_list("site", flat=True).distinct()[:2])
    return sites.origin_of(keys[0]) if len(keys) == 1 and keys[0] else ""


@transaction.atomic
def _open_case(
    caller: SiteCaller, check: LogCheck, lines: QuerySet[Line], type: str, message: str, *, origin: str
) -> Case:
    """Open a case with the lines' records and the lines as evidence, and note it on the check."""
    check = require_found(LogCheck.objects.select_for_update().filter(pk=check.pk).first())
    total = lines.count()
    rows = access.list_rows(caller, list(lines[:MAX_REQUEST_IDS]))
    cited = (row.line.request_uuid for row in rows if row.line.recorded_at)
    case = cases.open_case(
        caller,
        type=type,
        report_message=message,
        evidence=build_evidence(check, rows, total),
        request_uuids=list(dict.fromkeys(filter(None, cited))),
        origin=origin or _find_shared_origin(lines),
        require_subject=False,
        **lines.aggregate(since=Min("timestamp"), until=Max("timestamp")),
    )
    check.reports.append(
        {"case_uuid": str(case.uuid), "reference": case.reference, "lines": total, "origin": origin}
    )
    check.save(update_fields=["reports"])
    return case
