"""The bases of pages for someone who has signed in."""

from typing import Any

from django.http import HttpRequest

from apps.accounts import sessions
from apps.accounts.access import ROLES_WITH, StaffCaller, StaffPermission
from apps.accounts.models import User
from apps.core.audit import Actor
from apps.core.callers import Caller, client_address
from apps.core.pages.views import Page
from apps.core.problems import Forbidden, Unauthenticated


def actor_for(user: User, request: HttpRequest) -> Actor:
    return Actor(f"user:{user.uuid}", client_address(request))


class PersonCaller(Caller):
    def __init__(self, user: User, request: HttpRequest) -> None:
        super().__init__(actor_for(user, request), user.uuid)
        self.user, self._request = user, request

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)

    def require_any_second_factor(self) -> None:
        """For a step that asks for the password, which is enough from someone who has nothing else."""
        if self.user.has_second_factor or not self.user.uses_password:
            self.require_second_factor()

    def lacks_mailbox_proof(self) -> bool:
        return not (self.user.has_second_factor or sessions.has_mailbox_proof(self._request))

    def require_mailbox_proof(self) -> None:
        """Refuse a step that would let a stolen password lock the account's owner out for good."""
        if self.lacks_mailbox_proof():
            raise Forbidden("Confirm your email address first. Open this page again to get a code.")

    def reconfirm(self) -> None:
        if not User.objects.filter(pk=self.user.pk, session_epoch=self.user.session_epoch).exists():
            raise Unauthenticated


class PersonPage(Page):
    """Belongs to the account, not to any one organisation."""

    caller: PersonCaller

    def identify(self) -> PersonCaller:
        return PersonCaller(sessions.signed_in_user(self.request), self.request)


class ConsoleCaller(StaffCaller):
    def __init__(self, user: User, request: HttpRequest) -> None:
        super().__init__(user, client_address(request))
        self._request = request

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)


class StaffPage(Page):
    permission: str | None = StaffPermission.READ
    # A page that forgets to name one is for administrators.
    post_permission: str | None = StaffPermission.ADMINISTER
    caller: StaffCaller

    def identify(self) -> StaffCaller:
        user = sessions.signed_in_user(self.request)
        if not user.staff_role:
            raise Forbidden("These pages are for the operator's staff.")
        sessions.require_second_factor(self.request, sessions.STAFF_WINDOW)
        return ConsoleCaller(user, self.request)

    def frame(self) -> dict[str, Any]:
        role = self.caller.user.staff_role
        return {"can": {each.name.lower(): role in ROLES_WITH[each] for each in StaffPermission}}
