"""Who may be assigned a case. An appeal goes to someone who did not decide the case, if there is anyone."""

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from apps.accounts.models import User
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission, list_staff_with
from apps.cases.models import Activity, Case, HistoryEntry
from apps.cases.models.cases import OPEN
from apps.cases.states import CLOSED


def list_case_workers() -> QuerySet[User]:
    return list_staff_with(StaffPermission.WORK_CASES).order_by("email")


def can_work_cases(user: User) -> bool:
    return user.is_active and user.staff_role in ROLES_BY_PERMISSION[StaffPermission.WORK_CASES]


def list_decider_ids(case: Case) -> set[int]:
    """Return the ids of the members of staff who have closed this case."""
    return set(_decisions().filter(case=case).values_list("staff", flat=True))


def list_eligible_assignees(case: Case) -> list[User]:
    """Return the members of staff who may be assigned this case, and may close it."""
    everyone = list(list_case_workers())
    deciders = list_decider_ids(case) if case.under_appeal else set()
    return [user for user in everyone if user.pk not in deciders] or everyone


def find_appeal_reviewer(case: Case) -> User | None:
    """Return the eligible lead with the fewest open cases or, if there is none, such a triager."""
    open_counts = dict(Case.objects.filter(OPEN).values_list("assignee").annotate(Count("pk")))
    lead_roles = ROLES_BY_PERMISSION[StaffPermission.DECIDE]
    return min(
        list_eligible_assignees(case),
        key=lambda user: (user.staff_role not in lead_roles, open_counts.get(user.pk, 0)),
        default=None,
    )


def assignable_to(user: User) -> Q:
    """Return a condition for the cases that have `user` among their `list_eligible_assignees`."""
    decided_by_user = _decisions().filter(case=OuterRef("pk"), staff=user)
    decided_by_other = _decisions().filter(case=OuterRef(OuterRef("pk")), staff=OuterRef("pk"))
    uninvolved = list_case_workers().filter(~Exists(decided_by_other))
    return Q(under_appeal=False) | ~Exists(decided_by_user) | ~Exists(uninvolved)


def _decisions() -> QuerySet[Activity]:
    return Activity.objects.filter(entry__event=HistoryEntry.Kind.STATUS_CHANGED, entry__status__in=CLOSED)
