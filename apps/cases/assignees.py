"""Who may have a case. An appeal is kept from whoever decided the case, while anyone else could hear it."""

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
    return set(_decisions().filter(case=case).values_list("staff", flat=True))


def list_eligible_assignees(case: Case) -> list[User]:
    """Those who may have the case, and close it."""
    everyone = list(list_case_workers())
    barred = list_decider_ids(case) if case.under_appeal else set()
    return [user for user in everyone if user.pk not in barred] or everyone


def find_appeal_reviewer(case: Case) -> User | None:
    """The eligible lead with the fewest open cases, or failing that a triager."""
    load = dict(Case.objects.filter(OPEN).values_list("assignee").annotate(Count("pk")))
    leading = ROLES_BY_PERMISSION[StaffPermission.DECIDE]
    return min(
        list_eligible_assignees(case),
        key=lambda user: (user.staff_role not in leading, load.get(user.pk, 0)),
        default=None,
    )


def assignable_to(user: User) -> Q:
    """`eligible`, as a condition on cases."""
    decided_by_user = _decisions().filter(case=OuterRef("pk"), staff=user)
    decided_by_other = _decisions().filter(case=OuterRef(OuterRef("pk")), staff=OuterRef("pk"))
    fresh_eyes = list_case_workers().filter(~Exists(decided_by_other))
    return Q(under_appeal=False) | ~Exists(decided_by_user) | ~Exists(fresh_eyes)


def _decisions() -> QuerySet[Activity]:
    return Activity.objects.filter(entry__event=HistoryEntry.Kind.STATUS_CHANGED, entry__status__in=CLOSED)
