"""The base of an organisation's pages."""

from functools import partial
from typing import Any

from apps.core.pages.views import PageView
from apps.tenants import access
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.models import Permission

__all__ = ["MANAGE", "MemberCaller", "SitePage"]


class SitePage(PageView):
    # A page that forgets to name one is for owners.
    post_permission: str | None = MANAGE
    caller: MemberCaller

    def authenticate(self) -> MemberCaller:
        return MemberCaller(self.request, self.kwargs.pop("organisation"))

    @property
    def home(self) -> str:
        return self.caller.tenant.home

    def get_layout_context(self) -> dict[str, Any]:
        can = {each.name.lower(): self.caller.can(each) for each in Permission}
        return {
            "organisation": self.caller.tenant,
            "home": self.home,
            "can": can | {"manage": self.caller.can(MANAGE)},
            # Callables, so that only the pages that show them fetch them.
            "former_sites": partial(access.list_former_sites, self.caller),
            "main_addresses_held_by_others": partial(access.list_main_addresses_held_by_others, self.caller),
        }
