"""Staff permissions, and the roles that have each."""

from enum import StrEnum

from django.db.models import QuerySet

from apps.accounts.models import StaffRole, User


class StaffPermission(StrEnum):
    READ = "staff:read"
    WORK_CASES = "cases:write"
    DECIDE = "decisions:write"
    ADMINISTER = "configuration:write"


ROLES_BY_PERMISSION: dict[str, set[StaffRole]] = {
    StaffPermission.READ: set(StaffRole),
    StaffPermission.WORK_CASES: {StaffRole.TRIAGER, StaffRole.LEAD, StaffRole.ADMINISTRATOR},
    StaffPermission.DECIDE: {StaffRole.LEAD, StaffRole.ADMINISTRATOR},
    StaffPermission.ADMINISTER: {StaffRole.ADMINISTRATOR},
}


def list_staff_with(permission: StaffPermission) -> QuerySet[User]:
    return User.objects.filter(is_active=True, staff_role__in=ROLES_BY_PERMISSION[permission])
