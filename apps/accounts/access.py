from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import SecondFactor, StaffRole, StaffToken, User
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission, list_staff_with
from apps.core.problems import require_found


def list_staff() -> QuerySet[User]:
    protected = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
    return list_staff_with(StaffPermission.READ).annotate(protected=protected).order_by("email")


def get_user(staff: StaffCaller, uuid: UUID) -> User:
    """All staff see their colleagues. Those who help with accounts see anyone."""
    helps = staff.user.staff_role in ROLES_BY_PERMISSION[StaffPermission.DECIDE]
    return require_found((_active_users() if helps else list_staff()).filter(uuid=uuid).first())


def find_user_by_email(staff: StaffCaller, email: str) -> User | None:
    staff.require_permission(StaffPermission.DECIDE)
    return _active_users().filter(email=email).first()


def list_staff_tokens(user: User) -> QuerySet[StaffToken]:
    return StaffToken.objects.filter(user=user, expires_at__gt=timezone.now()).order_by("-created_at")


def get_staff_token(user: User, uuid: UUID) -> StaffToken:
    return require_found(list_staff_tokens(user).filter(pk=uuid).first())


def find_second_factor(user: User) -> SecondFactor | None:
    return SecondFactor.objects.filter(user=user).first()


def can_recover_account(staff: StaffCaller, user: User) -> bool:
    """Never oneself, nor anyone of a higher role: the power to let someone in is the power to get in."""
    ranks = ["", *StaffRole.values]
    return (
        staff.user.staff_role in ROLES_BY_PERMISSION[StaffPermission.DECIDE]
        and user != staff.user
        and ranks.index(user.staff_role) <= ranks.index(staff.user.staff_role)
    )


def _active_users() -> QuerySet[User]:
    return User.objects.filter(is_active=True, provisional=False)
