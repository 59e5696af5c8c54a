"""What staff write in a case.

`seen` is the revision that the writer last read. If the case has changed since, the write is refused.

A reply or a change of status has its placeholders filled in, and gives an unassigned case to its writer.
With `to_merged`, each case that is merged into this one gets it too, without the files.
"""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import anonymity, assignees, events, notifications, placeholders, search, service_levels
from apps.cases.actions import merging
from apps.cases.actions.assignment import set_assignee
from apps.cases.actions.attachments import save_attachments
from apps.cases.actions.revisions import lock_case, save_public_revision, save_revision
from apps.cases.attachments import NewFile
from apps.cases.models import Activity, Case, HistoryEntry, PrivateNote, Turn
from apps.cases.states import CLOSED, ON_FIRST_REPLY, STANDARD_MESSAGES, TRANSITIONS, Status
from apps.cases.subjects import make_subject
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict


@transaction.atomic
def reply_to_case(
    staff: StaffCaller,
    case: Case,
    message: str,
    *,
    seen: int | None = None,
    to_merged: bool = True,
    files: Sequence[NewFile] = (),
) -> HistoryEntry:
    """Send the reporter a reply. A case that was only received moves to triaging."""
    staff.require_permission(StaffPermission.WORK_CASES)
    return _answer(staff, lock_case(case, seen), None, message, to_merged, files)


@transaction.atomic
def change_status(
    staff: StaffCaller,
    case: Case,
    status: Status,
    message: str,
    *,
    seen: int | None = None,
    to_merged: bool = True,
    files: Sequence[NewFile] = (),
) -> Case:
    """Move the case to `status` and notify the reporter. An empty message is replaced by the standard one."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    require_transition(staff, case, status)
    _answer(staff, case, status, message, to_merged, files)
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
def add_private_note(staff: StaffCaller, case: Case, text: str, files: Sequence[NewFile] = ()) -> PrivateNote:
    """Add a note that only staff can read. It overwrites nothing, so no revision is checked."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case)
    note = case.notes.create(author=staff.user, text=text)
    save_attachments(case, files, note, from_staff=True)
    save_revision(case, Activity.Kind.NOTE, staff.user, note=note)
    audit.record(staff.actor, Event.CASE_NOTE_ADDED, case.uuid, tenant=case.tenant_id)
    return note


@transaction.atomic
def mark_read(staff: StaffCaller, case: Case, *, seen: int | None = None) -> Case:
    """Mark the reporter's last message as needing no answer."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    for each in (case, *merging.lock_duplicates(case)):
        if each.reporter_replied:
            each.reporter_replied = False
            each.turn = Turn.after_answer(each.status) if each.is_closed else Turn.STAFF
            save_revision(each, Activity.Kind.MARKED_READ, staff.user)
            audit.record(
                staff.actor, Event.CASE_CHANGED, each.uuid, tenant=each.tenant_id, reporter_replied=False
            )
    return case


@transaction.atomic
def rename_case(staff: StaffCaller, case: Case, subject: str, *, seen: int | None = None) -> Case:
    """Change the subject under which staff see the case."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case, subject = lock_case(case, seen), make_subject(subject)
    if subject != case.subject:
        case.subject = subject
        save_revision(case, Activity.Kind.RENAMED, staff.user)
        search.index_case(case)
        # The words stay out of the audit log, where redaction could not reach them.
        audit.record(staff.actor, Event.CASE_CHANGED, case.uuid, renamed=True)
    return case


@transaction.atomic
def change_category(staff: StaffCaller, case: Case, type: str, *, seen: int | None = None) -> Case:
    """Put a complaint in another category, under which it is then counted. It keeps its deadlines."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    if type != case.type:
        if not case.unverified:
            raise Conflict("An organisation's report keeps the category it chose.", code="not_a_complaint")
        was, case.type = {"type": case.type}, type
        save_revision(case, Activity.Kind.RENAMED, staff.user)
        case.milestones.update(type=type)
        audit.record(staff.actor, Event.CASE_CHANGED, case.uuid, type=type, was=was)
    return case


def _answer(
    staff: StaffCaller,
    case: Case,
    status: Status | None,
    message: str,
    to_merged: bool,
    files: Sequence[NewFile],
) -> HistoryEntry:
    """Answer a locked case and its duplicates, and return the case's own new entry."""
    duplicates = merging.lock_duplicates(case) if to_merged else []
    anonymity.require_anonymous_reply(message, [case, *duplicates])
    if not case.assignee_id and staff.user in assignees.list_eligible_assignees(case):
        set_assignee(case, staff.user, staff)
    with notifications.mail_each_reporter_once():
        entry = (
            _save_status(staff, case, status, message, files)
            if status
            else _save_reply(staff, case, message, files)
        )
        for duplicate in duplicates:
            if status in TRANSITIONS[duplicate.status]:
                _save_status(staff, duplicate, Status(status), message)
            elif message:
                _save_reply(staff, duplicate, message)
    merging.separate_if_diverged(case)
    if case.merged_into:
        merging.update_obligations(lock_case(case.merged_into))
    elif not to_merged and case.duplicates.exists():
        merging.update_obligations(case)
    if to_merged:
        # Otherwise a colleague in the main case would answer this reporter again.
        merging.show_in_main_case(case, entry, staff)
    return entry


def _save_reply(staff: StaffCaller, case: Case, message: str, files: Sequence[NewFile] = ()) -> HistoryEntry:
    moved = (
        {"status": ON_FIRST_REPLY, "was": {"status": case.status}} if case.status == Status.RECEIVED else {}
    )
    if moved:
        case.status = ON_FIRST_REPLY
    case.message = placeholders.fill(message, case)
    case.reporter_replied, case.turn = False, Turn.after_answer(case.status)
    service_levels.record_response(case, timezone.now())
    entry = save_public_revision(case, HistoryEntry.Kind.STAFF_REPLY, case.message, staff.user)
    save_attachments(case, files, entry, from_staff=True)
    audit.record(staff.actor, Event.CASE_REPLIED, case.uuid, tenant=case.tenant_id, **moved)
    notifications.notify_reporter(events.CaseReplied(case))
    return entry


def _save_status(
    staff: StaffCaller, case: Case, status: Status, message: str, files: Sequence[NewFile] = ()
) -> HistoryEntry:
    now = timezone.now()
    if case.is_closed:
        service_levels.set_deadlines(case, now, response_owed=False)
    # The standard "We are investigating." does not count as a response.
    if message or status in CLOSED:
        service_levels.record_response(case, now)
        case.reporter_replied, case.turn = False, Turn.after_answer(status)
    else:
        case.turn = Turn.STAFF
    if status in CLOSED:
        service_levels.record_closure(case, now)
        case.under_appeal = False
    was = {"status": case.status}
    case.status, case.message = status, placeholders.fill(message, case) or STANDARD_MESSAGES[status]
    entry = save_public_revision(case, HistoryEntry.Kind.STATUS_CHANGED, case.message, staff.user)
    save_attachments(case, files, entry, from_staff=True)
    audit.record(
        staff.actor, Event.CASE_STATUS_CHANGED, case.uuid, tenant=case.tenant_id, status=status, was=was
    )
    notifications.notify_reporter(events.CaseChanged(case))
    return entry
