"""Assigning cases to members of staff."""

from django.db import transaction
from django.db.models import QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.cases import assignees, notifications
from apps.cases.actions.revisions import lock_case, save_revision
from apps.cases.models import Activity, Case
from apps.cases.models.cases import OPEN, QUEUED
from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.core.problems import Conflict


@transaction.atomic
def assign_case(
    staff: StaffCaller,
    case: Case,
    assignee: User | None,
    note: str = "",
    *,
    seen: int | None = None,
    notify: bool = True,
) -> Case:
    """Assign the case to someone or, if `assignee` is None, return it to the queue.

    `seen` is the revision that the caller last read. With `notify`, the new assignee gets a mail. One who
    loses an open case to someone else's step always does.
    """
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    require_eligible(case, assignee)
    if note or assignee != case.assignee:
        former = case.assignee
        set_assignee(case, assignee, staff, note)
        if (
            former
            and former not in (assignee, staff.user)
            and not case.is_closed
            and assignees.can_work_cases(former)
        ):
            news = f"was taken from you by {staff.user.email}"
            notifications.notify_staff_member(former, "staff_case", case=case, news=news)
        if notify and assignee and assignee != staff.user:
            notifications.notify_staff_member(
                assignee, "staff_handed_over", cases=[case], giver=staff.user.email
            )
    return case


def require_eligible(case: Case, assignee: User | None) -> None:
    """Raise Conflict unless `assignee` may be given this case."""
    if assignee and not assignees.can_work_cases(assignee):
        raise Conflict(f"{assignee.email} does not work on cases.", code="not_eligible")
    if assignee and case.under_appeal and assignee not in assignees.list_eligible_assignees(case):
        raise Conflict(
            f"{assignee.email} decided this case, so someone else must hear its appeal.", code="own_decision"
        )


@transaction.atomic
def take_next_case(staff: StaffCaller, cases: QuerySet[Case]) -> Case | None:
    """Assign to the caller the unassigned case in `cases` that is due first, and return it.

    A case that a colleague is taking at the same moment is skipped.
    """
    staff.require_permission(StaffPermission.WORK_CASES)
    unassigned = cases.filter(QUEUED, assignees.assignable_to(staff.user), assignee=None).order_by(
        "due_at", "pk"
    )
    if case := unassigned.select_for_update(skip_locked=True, of=["self"]).first():
        set_assignee(case, staff.user, staff)
    return case


def unassign_from_former_workers() -> None:
    """Unassign the open cases of people who have left, or may no longer work on cases."""
    cases = Case.objects.filter(OPEN, assignee__isnull=False).exclude(
        assignee__in=assignees.list_case_workers()
    )
    for uuid in list(cases.values_list("pk", flat=True)):
        with transaction.atomic():
            if case := cases.select_for_update().filter(pk=uuid).first():
                set_assignee(case, None)


def set_assignee(case: Case, assignee: User | None, staff: StaffCaller | None = None, note: str = "") -> None:
    """Save and audit the new assignee of a locked case. Without `staff`, the actor is the portal."""
    was = {"assignee": str(case.assignee.uuid) if case.assignee else None}
    case.assignee = assignee
    giver = staff.user if staff else None
    private_note = case.notes.create(author=giver, text=note) if giver and note else None
    save_revision(case, Activity.Kind.ASSIGNED, giver, assignee=assignee, note=private_note)
    actor = staff.actor if staff else SYSTEM
    audit.record(
        actor,
        Event.CASE_ASSIGNED,
        case.uuid,
        tenant=case.tenant_id,
        assignee=str(assignee.uuid) if assignee else None,
        was=was,
    )
