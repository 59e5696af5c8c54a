"""The page that has a robots.txt read again."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse

from apps.core.pages.views import FormPageView
from apps.crawlers.access import list_names_ignoring_robots
from apps.exclusions import access
from apps.exclusions.actions.robots import refresh_robots
from apps.exclusions.forms.robots import RobotsRefreshForm
from apps.tenants import sites
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView


class RobotsRefreshView(SiteView, FormPageView):
    template_name = "site/exclusions/robots.html"
    form_class = RobotsRefreshForm
    permission = post_permission = Permission.WRITE_EXCLUSIONS

    def get_context_data(self) -> dict[str, Any]:
        return {"ignoring_robots": list_names_ignoring_robots()}

    def get_form_kwargs(self) -> dict[str, Any]:
        initial = {"site": self.request.GET.get("site")}
        return {"site_keys": access.list_site_keys(self.caller), "initial": initial}

    def form_valid(self, form: RobotsRefreshForm) -> HttpResponse:
        site = form.cleaned_data["site"]
        refresh_robots(self.caller, site)
        return self.redirect_to(
            f"{self.site_url('robots_refresh')}?{urlencode({'site': sites.pattern(site)})}",
            f"Done. Our crawlers will read the robots.txt of {sites.describe(site).removeprefix('https://')} "
            "again before they next request a page.",
        )
