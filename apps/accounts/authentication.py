"""Callers for signed-in users and for staff, and authentication by staff token."""

from django.http import HttpRequest
from django.utils import timezone
from rest_framework.request import Request

from apps.accounts import sessions
from apps.accounts.models import StaffToken, User
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission, list_staff_with
from apps.core.audit import Actor
from apps.core.authentication import BearerAuthentication
from apps.core.callers import Caller, client_address
from apps.core.problems import Forbidden, Unauthenticated


class StaffCaller(Caller):
    """A member of staff, whose role decides their permissions."""

    def __init__(self, user: User, address: str | None) -> None:
        super().__init__(Actor(f"staff:{user.uuid}", address), user.uuid)
        self.user = user

    def require_valid_credential(self) -> None:
        if (
            not list_staff_with(StaffPermission.READ)
            .filter(pk=self.user.pk, staff_role=self.user.staff_role)
            .exists()
        ):
            raise Unauthenticated

    def require_permission(self, permission: str) -> None:
        if self.user.staff_role not in ROLES_BY_PERMISSION[permission]:
            raise Forbidden(
                f"The {self.user.staff_role} role lacks `{permission}`.", code="missing_permission"
            )


class StaffAuthentication(BearerAuthentication):
    scheme_name = "staffToken"
    description = "From `ucap-portal staff token EMAIL`."

    def find_caller(self, secret_hash: str, request: Request) -> StaffCaller | None:
        tokens = StaffToken.objects.filter(secret_hash=secret_hash, expires_at__gt=timezone.now())
        token = tokens.filter(user__in=list_staff_with(StaffPermission.READ)).select_related("user").first()
        if token and token.is_paused:
            raise Unauthenticated(
                "This token is paused until its owner signs in to the portal with single sign-on.",
                code="sign_on_needed",
            )
        return StaffCaller(token.user, client_address(request)) if token else None


def actor_for(user: User, request: HttpRequest) -> Actor:
    """Return the audit log's actor for a user's request."""
    return Actor(f"user:{user.uuid}", client_address(request))


class UserCaller(Caller):
    """A signed-in user acting on their own account."""

    def __init__(self, user: User, request: HttpRequest) -> None:
        super().__init__(actor_for(user, request), user.uuid)
        self.user, self._request = user, request

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)

    def require_any_second_factor(self) -> None:
        """Require the second factor, unless the user has only a password, which the form then asks for."""
        if self.user.has_second_factor or not self.user.uses_password:
            self.require_second_factor()

    def lacks_mailbox_proof(self) -> bool:
        """Return whether the user has no second factor and has not recently confirmed their mailbox."""
        return not (self.user.has_second_factor or sessions.has_mailbox_proof(self._request))

    def require_mailbox_proof(self) -> None:
        """Refuse a step that would let a stolen password lock the account's owner out for good."""
        if self.lacks_mailbox_proof():
            raise Forbidden("Confirm your email address first. Open this page again to get a code.")

    def require_valid_credential(self) -> None:
        if not User.objects.filter(pk=self.user.pk, session_epoch=self.user.session_epoch).exists():
            raise Unauthenticated


class StaffSessionCaller(StaffCaller):
    """A member of staff in a browser, who can be asked for their second factor again."""

    def __init__(self, user: User, request: HttpRequest) -> None:
        super().__init__(user, client_address(request))
        self._request = request

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)
