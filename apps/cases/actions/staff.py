"""What staff write in a case.

`seen` is the revision that the writer last read. If the case has changed since, the write is refused.
"""

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import assignees, events, notifications, service_levels
from apps.cases.actions.revisions import lock_case, save_public_revision, save_revision
from apps.cases.models import Activity, Case, HistoryEntry, PrivateNote, Turn
from apps.cases.states import CLOSED, STANDARD_MESSAGES, TRANSITIONS, Status
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict


@transaction.atomic
def reply_to_case(staff: StaffCaller, case: Case, message: str, *, seen: int | None = None) -> HistoryEntry:
    """Send the reporter a reply, without changing the status."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    case.message, case.reporter_replied = message, False
    case.turn = _turn_after_answer(case.status)
    service_levels.record_response(case, timezone.now())
    entry = save_public_revision(case, HistoryEntry.Kind.STAFF_REPLY, message, staff.user)
    audit.record(staff.actor, Event.CASE_REPLIED, case.uuid, tenant=case.tenant_id)
    notifications.notify_reporter(events.CaseReplied(case))
    return entry


@transaction.atomic
def change_status(
    staff: StaffCaller, case: Case, status: Status, message: str, *, seen: int | None = None
) -> Case:
    """Move the case to `status` and notify the reporter. An empty message is replaced by the standard one."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case, now = lock_case(case, seen), timezone.now()
    require_transition(staff, case, status)
    if case.is_closed:
        service_levels.set_deadlines(case, now, response_owed=False)
    # The standard "We are investigating." does not count as a response.
    if message or status in CLOSED:
        service_levels.record_response(case, now)
        case.reporter_replied, case.turn = False, _turn_after_answer(status)
    else:
        case.turn = Turn.STAFF
    if status in CLOSED:
        service_levels.record_closure(case, now)
        case.under_appeal = False
    was = {"status": case.status}
    case.status, case.message = status, message or STANDARD_MESSAGES[status]
    save_public_revision(case, HistoryEntry.Kind.STATUS_CHANGED, case.message, staff.user)
    audit.record(
        staff.actor, Event.CASE_STATUS_CHANGED, case.uuid, tenant=case.tenant_id, status=status, was=was
    )
    notifications.notify_reporter(events.CaseChanged(case))
    return case


def require_transition(staff: StaffCaller, case: Case, status: Status) -> None:
    """Raise Conflict unless this member of staff may move the case to `status`."""
    if status not in TRANSITIONS[case.status]:
        allowed = ", ".join(TRANSITIONS[case.status])
        raise Conflict(
            f"A case that is {case.status} can move only to: {allowed}.", code="invalid_transition"
        )
    if status in CLOSED and case.under_appeal and staff.user not in assignees.list_eligible_assignees(case):
        raise Conflict("You decided this case, so someone else must decide its appeal.", code="own_decision")


@transaction.atomic
def add_private_note(staff: StaffCaller, case: Case, text: str) -> PrivateNote:
    """Add a note that only staff can read. It overwrites nothing, so no revision is checked."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case)
    note = case.notes.create(author=staff.user, text=text)
    save_revision(case, Activity.Kind.NOTE, staff.user, note=note)
    audit.record(staff.actor, Event.CASE_NOTE_ADDED, case.uuid, tenant=case.tenant_id)
    return note


@transaction.atomic
def mark_read(staff: StaffCaller, case: Case, *, seen: int | None = None) -> Case:
    """Mark the reporter's last message as needing no answer."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    if case.reporter_replied:
        case.reporter_replied = False
        case.turn = _turn_after_answer(case.status) if case.is_closed else Turn.STAFF
        save_revision(case, Activity.Kind.MARKED_READ, staff.user)
        audit.record(
            staff.actor, Event.CASE_CHANGED, case.uuid, tenant=case.tenant_id, reporter_replied=False
        )
    return case


def _turn_after_answer(status: str) -> Turn:
    return Turn.NOBODY if status in (Status.RESOLVED, Status.CLOSED_NO_FINDING) else Turn.REPORTER
