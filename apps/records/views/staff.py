"""The staff's pages for searching records and listing reused ids."""

from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from apps.accounts.views.base import StaffView
from apps.core.api.pagination import HTML_PAGE_SIZE, CursorPage, get_cursor_page, parse_cursor
from apps.records import access, retention
from apps.records.forms.staff import StaffSearchForm
from apps.records.models import Record
from apps.tenants import sites

DEFAULT_CHART_PERIOD = timedelta(days=29)


class StaffRecordSearchView(StaffView):
    """Finds one request by id, a site's requests, or the origins that a job requested."""

    http_method_names = ["get", "head"]
    template_name = "staff/records/search.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not any(request.GET.get(name) for name in StaffSearchForm.base_fields):
            return self.render_page(form=StaffSearchForm())
        form = StaffSearchForm(request.GET)
        if not form.is_valid():
            return self.render_page(400, form=form)
        uuid, key, job, since, until = map(form.cleaned_data.get, ("id", "origin", "job", "since", "until"))
        if uuid:
            traces, cutoff = (
                access.look_up_request_for_staff(self.caller, uuid),
                retention.get_record_cutoff(),
            )
            records = [trace for trace in traces if isinstance(trace, Record) and trace.timestamp > cutoff]
            expired = [
                (sites.origin_of(trace.site), trace.timestamp) for trace in traces if trace not in records
            ]
            return self.render_page(
                form=form, uuid=uuid, records=records, expired=expired, reused=len(traces) > 1
            )
        if key:
            return self.render_page(form=form, **self._get_site_context(key, job, since, until))
        job_origins = access.list_job_origins(self.caller, str(job), since, until)
        return self.render_page(
            form=form,
            job=job,
            job_origins=Paginator(job_origins, HTML_PAGE_SIZE).get_page(request.GET.get("page")),
            total=sum(totals.count for totals in job_origins),
        )

    def _get_site_context(
        self, key: str, job: str | None, since: datetime | None, until: datetime | None
    ) -> dict[str, Any]:
        def link(since: datetime, until: datetime) -> str:
            times = {"since": f"{since:%Y-%m-%d %H:%M}", "until": f"{until:%Y-%m-%d %H:%M}"}
            return f"?{urlencode({'origin': sites.pattern(key), 'job': job or ''} | times)}"

        cursor = parse_cursor(self.request)
        rows = access.search_records_for_staff(
            self.caller, key, cursor, HTML_PAGE_SIZE + 1, job=job, since=since, until=until
        )
        page = CursorPage.of(rows, HTML_PAGE_SIZE, lambda record: record.position)
        end = until or timezone.now()
        start = since or end - DEFAULT_CHART_PERIOD
        chart = None if cursor or job else access.get_traffic_chart(self.caller, key, start, end, link=link)
        return {"page": page, "records": page.rows, "chart": chart}


class ReusedIdListView(StaffView):
    http_method_names = ["get", "head"]
    template_name = "staff/records/reused.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"page": get_cursor_page(self.request, access.list_reused_ids(self.caller))}
