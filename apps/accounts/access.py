from enum import StrEnum

from django.db.models import QuerySet
from django.utils import timezone
from rest_framework.request import Request

from apps.accounts.models import StaffRole, StaffToken, User
from apps.core.audit import Actor
from apps.core.callers import BearerAuthentication, Caller, client_address
from apps.core.endpoint import Endpoint
from apps.core.problems import Forbidden, Unauthenticated
from apps.core.rate_limits import MINUTE, Limit


class StaffPermission(StrEnum):
    READ = "staff:read"
    WORK_CASES = "cases:write"
    DECIDE = "decisions:write"
    ADMINISTER = "configuration:write"


ROLES_WITH: dict[str, set[StaffRole]] = {
    StaffPermission.READ: set(StaffRole),
    StaffPermission.WORK_CASES: {StaffRole.TRIAGER, StaffRole.LEAD, StaffRole.ADMINISTRATOR},
    StaffPermission.DECIDE: {StaffRole.LEAD, StaffRole.ADMINISTRATOR},
    StaffPermission.ADMINISTER: {StaffRole.ADMINISTRATOR},
}


def staff_with(permission: StaffPermission) -> QuerySet[User]:
    return User.objects.filter(is_active=True, staff_role__in=ROLES_WITH[permission])


class StaffCaller(Caller):
    def __init__(self, user: User, address: str | None) -> None:
        super().__init__(Actor(f"staff:{user.uuid}", address), user.uuid)
        self.user = user

    def reconfirm(self) -> None:
        if (
            not staff_with(StaffPermission.READ)
            .filter(pk=self.user.pk, staff_role=self.user.staff_role)
            .exists()
        ):
            raise Unauthenticated

    def require_permission(self, permission: str) -> None:
        if self.user.staff_role not in ROLES_WITH[permission]:
            raise Forbidden(
                f"The {self.user.staff_role} role lacks `{permission}`.", code="missing_permission"
            )


class StaffAuthentication(BearerAuthentication):
    scheme_name = "staffToken"
    description = "From `ucap-portal staff token EMAIL`."

    def find(self, secret_hash: str, request: Request) -> StaffCaller | None:
        tokens = StaffToken.objects.filter(secret_hash=secret_hash, expires_at__gt=timezone.now())
        user = staff_with(StaffPermission.READ).filter(stafftoken__in=tokens).first()
        return StaffCaller(user, client_address(request)) if user else None


class StaffEndpoint(Endpoint):
    authentication_classes = [StaffAuthentication]
    # Room for a script that closes a backlog.
    rate_limit = Limit("staff", 1200, MINUTE)
    permission = StaffPermission.READ
    caller: StaffCaller
