"""An organisation's traffic pages: charts, search, export and the lookup of one request."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone

from apps.core.api.pagination import HTML_PAGE_SIZE, CursorPage, parse_cursor
from apps.core.pages.downloads import start_download
from apps.core.problems import Forbidden, Invalid
from apps.crawlers.gaps import list_gaps
from apps.records import access, addresses, disclosure, export, retention
from apps.records.charts import TrafficCharts
from apps.records.disclosure import Access
from apps.records.forms.site import LookUpForm, OverviewForm, SearchForm
from apps.records.models import Record
from apps.records.targets import escape_wildcards
from apps.tenants import sites
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView

TOP_PATHS = 15
DEFAULT_DAYS = 30


class BaseTrafficView(SiteView):
    http_method_names = ["get", "head"]
    permission = Permission.READ_REQUESTS
    audited = True

    def get_context_data(self) -> dict[str, Any]:
        return {"retention_days": settings.UCAP_RETENTION_DAYS}


class TrafficOverviewView(BaseTrafficView):
    """Charts the requests to one site, or to all of the organisation's."""

    template_name = "site/traffic/overview.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        keys, periods = access.list_site_keys(self.caller), access.list_periods()
        if not keys:
            return self.render_page()
        together = len(keys) <= access.MAX_SITES_TOGETHER
        filter_form = OverviewForm(request.GET)
        filter_form.set_choices(keys, periods, together=together)
        if not filter_form.is_valid():
            return self.render_page(400, form=filter_form)
        key = filter_form.cleaned_data["origin"] or (None if together and len(keys) > 1 else keys[0])
        days = filter_form.cleaned_data["days"] or min(DEFAULT_DAYS, periods[-1])
        try:
            overview = access.get_overview(self.caller, key, days)
        except Forbidden as problem:
            filter_form.add_error("origin", problem.detail)
            return self.render_page(problem.status, form=filter_form)

        origin = sites.pattern(key) if key else ""
        form = OverviewForm(initial={"origin": origin, "days": days})
        offered = sorted({*keys, key}) if key else keys
        form.set_choices(offered, periods, together=together and len(offered) > 1)
        return self.render_page(form=form, overview=overview, **self._get_chart_context(overview, origin))

    def _get_chart_context(self, overview: access.Overview, origin: str) -> dict[str, Any]:
        def link(since: datetime, until: datetime | None = None) -> str:
            times = {"since": since, "until": until}
            query = {name: f"{at:%Y-%m-%d %H:%M}" for name, at in times.items() if at}
            return f"{self.site_url('requests')}?{urlencode({'origin': origin} | query)}"

        traffic = overview.traffic
        charts = TrafficCharts(traffic, "Before you added the site", link=link)
        by_status = charts.by_status("Requests, by how your site answered")
        busiest = max(by_status.bars, key=lambda bar: bar.total)
        ranking = traffic.top_paths(TOP_PATHS)
        return {
            "total": charts.counts.total(),
            "failed": sum(count for key, count in charts.counts.items() if key.outcome in (4, 5)),
            "busiest": busiest,
            "by_status": by_status,
            "by_class": charts.by_class("Requests, by crawler"),
            "ranking": ranking,
            "several_origins": len({span.site for span in traffic.spans}) > 1,
            "requests_link": link(traffic.start),
            "since": f"{traffic.start:%Y-%m-%d}",
            "may_be_missing": any(gap.until > traffic.start for gap in list_gaps()),
        }


class RecordSearchView(BaseTrafficView):
    """Lists the records that match the filters."""

    template_name = "site/traffic/search.html"

    def get_context_data(self) -> dict[str, Any]:
        return super().get_context_data() | {
            "sites": [sites.pattern(key) for key in access.list_site_keys(self.caller)]
        }

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        form = SearchForm(request.GET)
        try:
            if form.is_valid():
                return self.render_results(form)
        except Invalid as problem:
            form.add_problem(problem)
        except Forbidden as problem:
            form.add_error("origin", problem.detail)
            return self.render_page(problem.status, form=form)
        return self.render_page(400, form=form)

    def render_results(self, form: SearchForm) -> HttpResponseBase:
        filters = form.filters
        records = disclosure.search(self.caller, parse_cursor(self.request), HTML_PAGE_SIZE + 1, **filters)
        page = CursorPage.of(records, HTML_PAGE_SIZE, lambda record: record.position)
        return self.render_page(
            form=form,
            page=page,
            rows=[(record, addresses.mask_address(record.source_ip)) for record in page.rows],
            filtered=any(filters.values()),
            # Only the last page says so, since that is where the list could be mistaken for complete.
            added_late=not page.next_cursor
            and access.list_claims_added_after(self.caller, filters["site"], filters["since"]),
        )


class RecordExportView(RecordSearchView):
    """Downloads the records that match the filters, as CSV."""

    audited = False

    def render_results(self, form: SearchForm) -> HttpResponseBase:
        return start_download(
            self.caller.tenant_id,
            lambda: export.stream_csv(self.caller, **form.filters),
            filename=f"requests-{timezone.now():%Y-%m-%d}.csv",
            content_type="text/csv; charset=utf-8",
        )


class RecordLookUpView(BaseTrafficView):
    """Takes a pasted request id, and redirects to its page."""

    template_name = "site/traffic/look_up.html"
    audited = False

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        form = LookUpForm(request.GET if "id" in request.GET else None)
        if form.is_valid():
            return self.redirect_to(self.site_url("request", form.cleaned_data["id"]))
        return self.render_page(400 if form.is_bound else 200, form=form)


class RecordDetailView(BaseTrafficView):
    """Shows one request, or says why it cannot be shown."""

    template_name = "site/traffic/request.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        uuid = kwargs["request_uuid"]
        findings = access.look_up_request(self.caller, uuid)
        best = findings[0].access
        return self.render_page(
            {Access.NONE: 404, Access.EXPIRED: 410}.get(best, 200),
            uuid=uuid,
            may_be_missing=best is Access.NONE and bool(list_gaps()),
            outcome=best.name.lower(),
            shown=[self._describe(finding.record) for finding in findings if finding.record],
        )

    def _describe(self, record: Record) -> dict[str, Any]:
        return {
            "record": record,
            "address": addresses.mask_address(record.source_ip),
            "kept_until": record.timestamp + retention.get_period(),
            "prefix": escape_wildcards(record.path[:-1] or "/"),
        }
