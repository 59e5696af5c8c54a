"""An organisation's traffic page, and its two CSV files."""

from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone

from apps.core.pages.downloads import start_download
from apps.core.problems import Forbidden
from apps.crawlers.access import get_crawler_labels
from apps.crawlers.gaps import list_gaps
from apps.records import access, export
from apps.records.charts import ERROR_OUTCOMES, TrafficCharts
from apps.records.forms.site import ANY_ERROR, OverviewForm
from apps.records.store import DAY
from apps.records.traffic import MAX_REQUESTS_RANKED_EXACTLY, Busiest, Traffic
from apps.records.views.site import BaseTrafficView
from apps.tenants import sites
from apps.tenants.access import SiteCaller

TOP_PATHS = 15
TOP_HOSTS = 10
# How many of the busiest hosts the list of sites offers.
MAX_HOSTS_OFFERED = 200


class TrafficOverviewView(BaseTrafficView):
    """Charts the requests to one site, or to all of the organisation's."""

    template_name = "site/traffic/overview.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.keys = access.list_site_keys(self.caller)
        if not self.keys:
            return self.render_page()
        self.together = 1 < len(self.keys) <= access.MAX_SITES_TOGETHER
        form = OverviewForm(request.GET)
        form.set_sites(self.keys, together=self.together)
        if not form.is_valid():
            return self.render_page(400, form=form)
        key = form.cleaned_data["origin"] or (None if self.together else self.keys[0])
        try:
            return self.render_results(
                form, key, form.cleaned_data["first_day"], form.cleaned_data["last_day"]
            )
        except Forbidden as problem:
            form.add_error("origin", problem.detail)
            return self.render_page(problem.status, form=form)

    def render_results(
        self, form: OverviewForm, key: str | None, first: date, last: date
    ) -> HttpResponseBase:
        overview = access.get_overview(self.caller, key, first, last)
        shown = {"origin": sites.pattern(key) if key else "", "first_day": first, "last_day": last}
        # Name only hosts with counted requests. The spans also have those with only withheld records.
        busiest = overview.traffic.find_busiest(TOP_PATHS)
        hosts = sorted(busiest.hosts.items(), key=lambda host: (-host[1], host[0]))
        offered = {*self.keys, *filter(None, [key]), *(host for host, _ in hosts[:MAX_HOSTS_OFFERED])}
        filled_form = OverviewForm(initial=shown)
        filled_form.set_sites(sorted(offered), together=self.together)
        today = timezone.now().date()
        return self.render_page(
            form=filled_form,
            overview=overview,
            shown=shown,
            query=urlencode(shown),
            starts_too_early=form.starts_too_early,
            periods=[
                (days, (first, last) == (today - (days - 1) * DAY, today)) for days in access.list_periods()
            ],
            **self._get_figures(overview.traffic, shown["origin"]),
            **self._get_tables(overview.traffic, key, busiest, hosts),
        )

    def _get_figures(self, traffic: Traffic, origin: object) -> dict[str, Any]:
        charts = TrafficCharts(
            traffic, "Before you added the site", link=lambda since, until: self._link(origin, since, until)
        )
        by_status = charts.by_status("Requests, by how your site answered")
        return {
            "total": charts.counts.total(),
            "total_link": self._link(origin, traffic.start, traffic.end),
            "failed": sum(count for key, count in charts.counts.items() if key.outcome in ERROR_OUTCOMES),
            "failed_link": self._link(origin, traffic.start, traffic.end, answer=ANY_ERROR),
            "busiest": max(by_status.bars, key=lambda bar: bar.total),
            "by_status": by_status,
            "by_class": charts.by_class("Requests, by crawler", get_crawler_labels()),
            "may_be_missing": any(
                traffic.start < gap.until and gap.since < traffic.end for gap in list_gaps()
            ),
        }

    def _get_tables(
        self, traffic: Traffic, key: str | None, busiest: Busiest, hosts: list[tuple[str, int]]
    ) -> dict[str, Any]:
        ranking, period = busiest.ranking, (traffic.start, traffic.end)
        origins = [(sites.origin_of(host), requests) for host, requests in hosts[:TOP_HOSTS]]
        return {
            "exact": ranking.exact,
            "max_exact": MAX_REQUESTS_RANKED_EXACTLY,
            "max_downloaded": export.MAX_PATHS,
            "paths": [
                (top, self._link(top.origin, *period, path_prefix=top.path, match="exact"))
                for top in ranking.paths
            ],
            "may_have_several_hosts": not key or sites.is_domain(key),
            "has_all_hosts": busiest.has_all_hosts,
            "host_count": len(hosts),
            "hosts": [(origin, requests, self._link(origin, *period)) for origin, requests in origins],
        }

    def _link(self, origin: object, since: datetime, until: datetime, **filters: str) -> str:
        """Return the URL of the search for these requests. Its times name their zone."""
        period = {"since": f"{since:%Y-%m-%d %H:%M} UTC", "until": f"{until:%Y-%m-%d %H:%M} UTC"}
        return f"{self.site_url('requests')}?{urlencode({'origin': origin} | filters | period)}"


class BaseTrafficExportView(TrafficOverviewView):
    """Downloads a table for the site and days that the traffic page would show."""

    audited = False
    table: str
    stream: Callable[[SiteCaller, str | None, date, date], Iterator[bytes]]

    def render_results(
        self, form: OverviewForm, key: str | None, first: date, last: date
    ) -> HttpResponseBase:
        return start_download(
            self.caller.tenant_id,
            lambda: self.stream(self.caller, key, first, last),
            filename=f"{self.table}-{first}-to-{last}.csv",
            content_type="text/csv; charset=utf-8",
        )


class TotalsExportView(BaseTrafficExportView):
    table = "totals"
    stream = staticmethod(export.stream_totals_csv)


class PathsExportView(BaseTrafficExportView):
    table = "paths"
    stream = staticmethod(export.stream_paths_csv)
