from enum import StrEnum
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from rest_framework.request import Request

from apps.accounts.models import SecondFactor, StaffRole, StaffToken, User
from apps.core.api.endpoint import Endpoint
from apps.core.audit import Actor
from apps.core.callers import BearerAuthentication, Caller, client_address
from apps.core.problems import Forbidden, Unauthenticated, found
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
        token = tokens.filter(user__in=staff_with(StaffPermission.READ)).select_related("user").first()
        if token and token.is_paused:
            raise Unauthenticated(
                "This token is paused until its owner signs in to the portal with single sign-on.",
                code="sign_on_needed",
            )
        return StaffCaller(token.user, client_address(request)) if token else None


class StaffEndpoint(Endpoint):
    authentication_classes = [StaffAuthentication]
    # Room for a script that closes a backlog.
    rate_limit = Limit("staff", 1200, MINUTE)
    permission = StaffPermission.READ
    caller: StaffCaller


def colleagues() -> QuerySet[User]:
    protected = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
    return staff_with(StaffPermission.READ).annotate(protected=protected).order_by("email")


def person(staff: StaffCaller, uuid: UUID) -> User:
    """All staff see their colleagues. Those who help with accounts see anyone."""
    helps = staff.user.staff_role in ROLES_WITH[StaffPermission.DECIDE]
    return found((_accounts() if helps else colleagues()).filter(uuid=uuid).first())


def account_at(staff: StaffCaller, email: str) -> User | None:
    staff.require_permission(StaffPermission.DECIDE)
    return _accounts().filter(email=email).first()


def staff_tokens(user: User) -> QuerySet[StaffToken]:
    return StaffToken.objects.filter(user=user, expires_at__gt=timezone.now()).order_by("-created_at")


def staff_token(user: User, uuid: UUID) -> StaffToken:
    return found(staff_tokens(user).filter(pk=uuid).first())


def second_factor_of(user: User) -> SecondFactor | None:
    return SecondFactor.objects.filter(user=user).first()


def may_help(staff: StaffCaller, user: User) -> bool:
    """Never oneself, nor anyone of a higher role: the power to let someone in is the power to get in."""
    ranks = ["", *StaffRole.values]
    return (
        staff.user.staff_role in ROLES_WITH[StaffPermission.DECIDE]
        and user != staff.user
        and ranks.index(user.staff_role) <= ranks.index(staff.user.staff_role)
    )


def _accounts() -> QuerySet[User]:
    return User.objects.filter(is_active=True, provisional=False)
