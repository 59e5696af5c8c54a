"""Who has a case. The audit entries name no tenant, so that no organisation's log shows them."""

from django.db import transaction
from django.db.models import QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.cases import assignees, notifications
from apps.cases.actions.revisions import lock_case, save_revision
from apps.cases.models import Activity, Case
from apps.cases.models.cases import OPEN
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
    announce: bool = True,
) -> Case:
    """Take a case, hand it over, or with None put it back."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = lock_case(case, seen)
    require_eligible(case, assignee)
    if note or assignee != case.assignee:
        set_assignee(case, assignee, staff, note)
        if announce and assignee and assignee != staff.user:
            notifications.notify_staff_member(
                assignee, "staff_handed_over", cases=[case], giver=staff.user.email
            )
    return case


def require_eligible(case: Case, assignee: User | None) -> None:
    if assignee and not assignees.can_work_cases(assignee):
        raise Conflict(f"{assignee.email} does not work on cases.", code="not_eligible")
    if assignee and case.under_appeal and assignee not in assignees.list_eligible_assignees(case):
        raise Conflict(
            f"{assignee.email} decided this case, so someone else must hear its appeal.", code="own_decision"
        )


@transaction.atomic
def take_next_case(staff: StaffCaller, among: QuerySet[Case]) -> Case | None:
    """The unassigned case that is due first. One that someone else is taking is passed over."""
    staff.require_permission(StaffPermission.WORK_CASES)
    waiting = among.filter(OPEN, assignees.assignable_to(staff.user), assignee=None).order_by("due_at", "pk")
    if case := waiting.select_for_update(skip_locked=True, of=["self"]).first():
        set_assignee(case, staff.user, staff)
    return case


def unassign_from_former_workers() -> None:
    """Put back the open cases of people who have left, or may now only read."""
    orphans = Case.objects.filter(OPEN, assignee__isnull=False).exclude(
        assignee__in=assignees.list_case_workers()
    )
    for uuid in list(orphans.values_list("pk", flat=True)):
        with transaction.atomic():
            if case := orphans.select_for_update().filter(pk=uuid).first():
                set_assignee(case, None)


def set_assignee(case: Case, assignee: User | None, staff: StaffCaller | None = None, note: str = "") -> None:
    """For a locked case. Without `staff`, the portal itself does it."""
    was = {"assignee": str(case.assignee.uuid) if case.assignee else None}
    case.assignee = assignee
    giver = staff.user if staff else None
    written = case.notes.create(author=giver, text=note) if giver and note else None
    save_revision(case, Activity.Kind.ASSIGNED, giver, assignee=assignee, note=written)
    actor = staff.actor if staff else SYSTEM
    audit.record(
        actor,
        Event.CASE_ASSIGNED,
        case.uuid,
        tenant=case.tenant_id,
        assignee=str(assignee.uuid) if assignee else None,
        was=was,
    )
