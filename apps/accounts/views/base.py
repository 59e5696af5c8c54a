"""Base views for signed-in users and for staff."""

from typing import Any

from apps.accounts import sessions
from apps.accounts.authentication import StaffCaller, StaffSessionCaller, UserCaller
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission
from apps.core.pages.views import PageView
from apps.core.problems import Forbidden


class UserView(PageView):
    """A page for a signed-in user that does not belong to an organisation."""

    caller: UserCaller

    def authenticate(self) -> UserCaller:
        return UserCaller(sessions.get_signed_in_user(self.request), self.request)


class StaffView(PageView):
    """A page of the staff console. It needs a staff role and a second factor from the last 12 hours."""

    permission: str | None = StaffPermission.READ
    # The strictest default, in case a subclass forgets to set it.
    post_permission: str | None = StaffPermission.ADMINISTER
    caller: StaffCaller

    def authenticate(self) -> StaffCaller:
        user = sessions.get_signed_in_user(self.request)
        if not user.staff_role:
            raise Forbidden("These pages are for the operator's staff.")
        sessions.require_second_factor(self.request, sessions.STAFF_WINDOW)
        return StaffSessionCaller(user, self.request)

    def get_layout_context(self) -> dict[str, Any]:
        role = self.caller.user.staff_role
        return {"can": {each.name.lower(): role in ROLES_BY_PERMISSION[each] for each in StaffPermission}}
