"""The base of an organisation's pages."""

from typing import Any
from uuid import UUID

from django.http import HttpRequest

from apps.accounts import sessions
from apps.core.audit import Actor
from apps.core.callers import client_address
from apps.core.pages import Page
from apps.core.problems import Forbidden, NotFound, found
from apps.tenants.access import SiteCaller
from apps.tenants.models import Membership, Permission, Role

# People, settings and the organisation's data. No token has it.
MANAGE = "organisation:manage"

PERMISSIONS_OF: dict[str, set[str]] = {
    Role.READ_ONLY: {Permission.READ_REQUESTS},
    Role.MEMBER: set(Permission),
    Role.OWNER: {*Permission, MANAGE},
}


class MemberCaller(SiteCaller):
    def __init__(self, request: HttpRequest, tenant_id: UUID) -> None:
        self.user, self._request = sessions.signed_in_user(request), request
        memberships = Membership.objects.filter(user=self.user, tenant_id=tenant_id)
        self.membership = found(memberships.select_related("tenant").first())
        self.tenant = self.membership.tenant
        actor = Actor(f"user:{self.user.uuid}", client_address(request), tenant_id)
        super().__init__(actor, self.user.uuid, tenant_id)

    def can(self, permission: str) -> bool:
        return permission in PERMISSIONS_OF[self.membership.role]

    def require_permission(self, permission: str) -> None:
        if not self.can(permission):
            detail = "Your role in this organisation does not allow that. One of its owners can change it."
            raise Forbidden(detail, code="missing_permission")

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)

    def reconfirm(self) -> None:
        if not Membership.objects.filter(pk=self.membership.pk, role=self.membership.role).exists():
            raise NotFound


class SitePage(Page):
    # A page that forgets to name one is for owners.
    post_permission: str | None = MANAGE
    caller: MemberCaller

    def identify(self) -> MemberCaller:
        return MemberCaller(self.request, self.kwargs.pop("organisation"))

    @property
    def home(self) -> str:
        """Where the organisation's pages begin. It ends in a slash."""
        return f"/o/{self.caller.tenant_id}/"

    def frame(self) -> dict[str, Any]:
        can = {each.name.lower(): self.caller.can(each) for each in Permission}
        return {
            "organisation": self.caller.tenant,
            "home": self.home,
            "can": can | {"manage": self.caller.can(MANAGE)},
        }
