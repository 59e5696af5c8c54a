"""The bases of pages for someone who has signed in."""

from typing import Any

from apps.accounts import sessions
from apps.accounts.authentication import StaffCaller, StaffSessionCaller, UserCaller
from apps.accounts.roles import ROLES_BY_PERMISSION, StaffPermission
from apps.core.pages.views import PageView
from apps.core.problems import Forbidden


class UserView(PageView):
    """Belongs to the account, not to any one organisation."""

    caller: UserCaller

    def authenticate(self) -> UserCaller:
        return UserCaller(sessions.get_signed_in_user(self.request), self.request)


class StaffView(PageView):
    permission: str | None = StaffPermission.READ
    # A page that forgets to name one is for administrators.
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
