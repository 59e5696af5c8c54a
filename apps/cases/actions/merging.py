"""Merging duplicates.

Nothing moves from one case to another, so no reporter can see another. A merged case keeps its reporter and
its history. It leaves the queue, its main case shows staff what its reporter writes, and answers to the main
case are copied to it. It stays merged only while both cases are open, or both are closed.
"""

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import service_levels
from apps.cases.actions.revisions import lock_case, lock_for_many_cases, save_revision
from apps.cases.limits import MAX_DUPLICATES
from apps.cases.models import Activity, Case, HistoryEntry, Turn
from apps.cases.states import STANDARD_MESSAGES
from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.core.problems import Conflict


@transaction.atomic
def merge_case(staff: StaffCaller, case: Case, main: Case, *, seen: int | None = None) -> Case:
    """Merge `case`, and any already merged into it, into `main`, and return `main`. No reporter is told."""
    staff.require_permission(StaffPermission.WORK_CASES)
    lock_for_many_cases()
    case, main = lock_case(case, seen), lock_case(main)
    moving = [case, *lock_duplicates(case)]
    _require_mergeable(case, main, len(moving))
    now = timezone.now()
    for duplicate in moving:
        duplicate.merged_into = main
        service_levels.update_due_time(duplicate, now)
        save_revision(duplicate, Activity.Kind.MERGED, staff.user, other_case=main.pk)
        _take_on_obligations(main, duplicate)
        service_levels.update_due_time(main, now)
        report = duplicate.history.filter(event=HistoryEntry.Kind.OPENED).first()
        save_revision(main, Activity.Kind.MERGED, staff.user, other_case=duplicate.pk, entry=report)
        _show_last_message(main, duplicate)
        audit.record(staff.actor, Event.CASE_CHANGED, duplicate.uuid, merged_into=str(main.pk))
    return main


@transaction.atomic
def unmerge_case(staff: StaffCaller, case: Case, *, seen: int | None = None) -> Case:
    """Make the case stand alone again, if it is merged."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    if case.merged_into:
        _separate(case, lock_case(case.merged_into), staff)
    return case


def lock_duplicates(main: Case) -> list[Case]:
    """Lock and return the cases that are merged into a locked case, oldest first."""
    return list(Case.objects.select_for_update().filter(merged_into=main).order_by("created_at"))


def separate_if_diverged(case: Case) -> None:
    """Undo each merge of a locked case in which only one side is closed, so that no open case is hidden."""
    if case.merged_into:
        pairs = [(case, lock_case(case.merged_into))]
    else:
        pairs = [(duplicate, case) for duplicate in lock_duplicates(case)]
    for duplicate, main in pairs:
        if duplicate.is_closed != main.is_closed:
            _separate(duplicate, main)


def show_in_main_case(case: Case, entry: HistoryEntry, staff: StaffCaller | None = None) -> None:
    """If a locked case is merged, add what its reporter, or `staff`, wrote to its main case's page."""
    if case.merged_into:
        case.merged_into = main = lock_case(case.merged_into)
        if not staff:
            main.reporter_replied, main.turn = True, Turn.STAFF
        save_revision(
            main, Activity.Kind.IN_DUPLICATE, staff.user if staff else None, other_case=case.pk, entry=entry
        )


def update_obligations(main: Case) -> None:
    """Make a locked main case wait for staff as long as any of its reporters does, and no longer.

    Call this after answering only some of them. Staff see none of the others in the queue.
    """
    if not _has_answered_own_reporter(main):
        return
    main.respond_by, main.reporter_replied, main.turn = None, False, Turn.after_answer(main.status)
    for duplicate in lock_duplicates(main):
        _take_on_obligations(main, duplicate)
    if main.due_at != min(main.respond_by or main.resolve_by, main.resolve_by):
        service_levels.update_due_time(main, timezone.now())
    main.save()


def _show_last_message(main: Case, duplicate: Case) -> None:
    """Add the last thing that a person wrote in the duplicate, after its report, to the main case's page."""
    steps = (
        duplicate.activity.filter(kind=Activity.Kind.PUBLIC)
        .exclude(entry__event=HistoryEntry.Kind.OPENED)
        .exclude(staff=None, entry__event=HistoryEntry.Kind.STATUS_CHANGED)
    )
    if last := steps.order_by("revision").last():
        save_revision(main, Activity.Kind.IN_DUPLICATE, last.staff, other_case=duplicate.pk, entry=last.entry)


def _has_answered_own_reporter(case: Case) -> bool:
    """Return whether the last entry in the case's own history is an outcome, or words that staff wrote."""
    steps = case.activity.filter(kind=Activity.Kind.PUBLIC).order_by("revision")
    staff_id, message = steps.values_list("staff", "entry__message").last() or (None, "")
    return staff_id is not None and (case.is_closed or message not in STANDARD_MESSAGES.values())


def _require_mergeable(case: Case, main: Case, count: int) -> None:
    if case == main:
        reason = "A case cannot be merged into itself."
    elif merged := next((each for each in (case, main) if each.merged_into), None):
        reason = f"Case {merged.reference} is already merged into case {str(merged.merged_into_id)[:8]}."
    elif closed := next((each for each in (case, main) if each.is_closed), None):
        reason = f"Case {closed.reference} is closed. Only open cases can be merged."
    elif case.under_appeal:
        reason = "This case is under appeal, so it needs a decision of its own."
    elif main.duplicates.count() + count > MAX_DUPLICATES:
        reason = f"At most {MAX_DUPLICATES} cases can be merged into one. Use an incident for more."
    else:
        return
    raise Conflict(reason, code="not_mergeable")


def _take_on_obligations(main: Case, duplicate: Case) -> None:
    """Give the main case the earlier deadlines, and any answer that the duplicate's reporter is owed."""
    main.respond_by = min(filter(None, (main.respond_by, duplicate.respond_by)), default=None)
    main.resolve_by = min(main.resolve_by, duplicate.resolve_by)
    main.reporter_replied |= duplicate.reporter_replied
    if duplicate.turn == Turn.STAFF:
        main.turn = Turn.STAFF


def _separate(duplicate: Case, main: Case, staff: StaffCaller | None = None) -> None:
    user = staff.user if staff else None
    duplicate.merged_into = None
    service_levels.update_due_time(duplicate, timezone.now())
    save_revision(duplicate, Activity.Kind.UNMERGED, user, other_case=main.pk)
    update_obligations(main)
    save_revision(main, Activity.Kind.UNMERGED, user, other_case=duplicate.pk)
    audit.record(staff.actor if staff else SYSTEM, Event.CASE_CHANGED, duplicate.uuid, merged_into=None)
