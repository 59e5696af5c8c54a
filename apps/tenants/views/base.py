"""The base view of an organisation's pages."""

from functools import partial
from typing import Any

from django.urls import reverse

from apps.core.pages.views import PageView
from apps.tenants import access
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.models import Permission


class SiteView(PageView):
    """A page that only the members of the organisation in its URL can open."""

    # Only owners may post to a page that does not name another permission.
    post_permission: str | None = MANAGE
    caller: MemberCaller

    def authenticate(self) -> MemberCaller:
        return MemberCaller(self.request, self.kwargs.pop("organisation"))

    def site_url(self, name: str, *args: object) -> str:
        """Return the path of one of this organisation's pages: `site_url("case", case.uuid)`."""
        return reverse(f"site:{name}", args=[self.caller.tenant_id, *args])

    def get_layout_context(self) -> dict[str, Any]:
        can = {each.name.lower(): self.caller.can(each) for each in Permission}
        return {
            "caller": self.caller,
            "organisation": self.caller.tenant,
            "can": can | {"manage": self.caller.can(MANAGE)},
            # These are callables, so that only the pages that show them run their queries.
            "former_sites": partial(access.list_former_sites, self.caller),
            "main_addresses_held_by_others": partial(access.list_main_addresses_held_by_others, self.caller),
        }
