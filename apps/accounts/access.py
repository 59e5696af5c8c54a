"""Reads of accounts, for staff and for the account's own pages."""

from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import SecondFactor, StaffRole, StaffToken, User
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission, list_staff_with
from apps.core.problems import require_found


def list_staff() -> QuerySet[User]:
    """Return all staff by email address. `protected` says whether each has a second factor."""
    protected = Exists(SecondFactor.objects.filter(user=OuterRef("pk")))
    return list_staff_with(StaffPermission.READ).annotate(protected=protected).order_by("email")


def get_user(staff: StaffCaller, uuid: UUID) -> User:
    """Return a member of staff or, for a caller who may recover accounts, any user."""
    sees_everyone = staff.user.staff_role in ROLES_BY_PERMISSION[StaffPermission.DECIDE]
    return require_found((_active_users() if sees_everyone else list_staff()).filter(uuid=uuid).first())


def find_user_by_email(staff: StaffCaller, email: str) -> User | None:
    staff.require_permission(StaffPermission.DECIDE)
    return _active_users().filter(email=email).first()


def list_staff_tokens(user: User) -> QuerySet[StaffToken]:
    """Return the user's unexpired staff tokens, newest first."""
    return StaffToken.objects.filter(user=user, expires_at__gt=timezone.now()).order_by("-created_at")


def get_staff_token(user: User, uuid: UUID) -> StaffToken:
    return require_found(list_staff_tokens(user).filter(pk=uuid).first())


def find_second_factor(user: User) -> SecondFactor | None:
    return SecondFactor.objects.filter(user=user).first()


def can_recover_account(staff: StaffCaller, user: User) -> bool:
    """Return whether this member of staff may restore the user's access to their account.

    Nobody may do so for themselves or for a higher role, since they could use it to take that account over.
    """
    ranks = ["", *StaffRole.values]
    return (
        staff.user.staff_role in ROLES_BY_PERMISSION[StaffPermission.DECIDE]
        and user != staff.user
        and ranks.index(user.staff_role) <= ranks.index(staff.user.staff_role)
    )


def _active_users() -> QuerySet[User]:
    return User.objects.filter(is_active=True, provisional=False)
