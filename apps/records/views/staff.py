from datetime import datetime, timedelta
from typing import Any
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from apps.accounts.views.base import StaffView
from apps.core.api.pagination import ROWS_ON_A_PAGE, Listing, cursor_of, listing
from apps.records import access, retention
from apps.records.forms.staff import StaffSearchForm
from apps.records.models import Record
from apps.tenants import sites

DEFAULT_CHART_PERIOD = timedelta(days=29)


class StaffRecordSearchView(StaffView):
    http_method_names = ["get", "head"]
    template = "staff/records/search.html"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if not any(request.GET.get(name) for name in StaffSearchForm.base_fields):
            return self.show(form=StaffSearchForm())
        form = StaffSearchForm(request.GET)
        if not form.is_valid():
            return self.show(400, form=form)
        uuid, key, job, since, until = map(form.cleaned_data.get, ("id", "origin", "job", "since", "until"))
        if uuid:
            traces, oldest = (
                access.look_up_request_for_staff(self.caller, uuid),
                retention.get_record_cutoff(),
            )
            records = [each for each in traces if isinstance(each, Record) and each.timestamp > oldest]
            expired = [(sites.origin_of(each.site), each.timestamp) for each in traces if each not in records]
            return self.show(form=form, uuid=uuid, records=records, expired=expired, reused=len(traces) > 1)
        if key:
            return self.show(form=form, **self._of_site(key, job, since, until))
        touched = access.list_job_origins(self.caller, str(job), since, until)
        return self.show(
            form=form,
            job=job,
            touched=Paginator(touched, ROWS_ON_A_PAGE).get_page(request.GET.get("page")),
            total=sum(each.count for each in touched),
        )

    def _of_site(
        self, key: str, job: str | None, since: datetime | None, until: datetime | None
    ) -> dict[str, Any]:
        def link(since: datetime, until: datetime) -> str:
            times = {"since": f"{since:%Y-%m-%d %H:%M}", "until": f"{until:%Y-%m-%d %H:%M}"}
            return f"?{urlencode({'origin': sites.pattern(key), 'job': job or ''} | times)}"

        cursor = cursor_of(self.request)
        rows = access.search_records_for_staff(
            self.caller, key, cursor, ROWS_ON_A_PAGE + 1, job=job, since=since, until=until
        )
        page = Listing.of(rows, ROWS_ON_A_PAGE, lambda record: record.position)
        end = until or timezone.now()
        start = since or end - DEFAULT_CHART_PERIOD
        chart = None if cursor or job else access.get_traffic_chart(self.caller, key, start, end, link=link)
        return {"page": page, "records": page.rows, "chart": chart}


class ReusedIdListView(StaffView):
    http_method_names = ["get", "head"]
    template = "staff/records/reused.html"

    def context(self) -> dict[str, Any]:
        return {"page": listing(self.request, access.list_reused_ids(self.caller))}
