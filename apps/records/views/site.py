"""An organisation's pages of records: search, export and the lookup of one request."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone

from apps.core.api.pagination import HTML_PAGE_SIZE, CursorPage, parse_cursor
from apps.core.pages.downloads import start_download
from apps.core.problems import Forbidden, Invalid
from apps.crawlers.access import get_crawler_labels
from apps.crawlers.gaps import list_gaps
from apps.records import access, addresses, disclosure, export, retention
from apps.records.disclosure import Access
from apps.records.forms.site import LookUpForm, SearchForm
from apps.records.models import Record
from apps.tenants import sites
from apps.tenants.models import Permission
from apps.tenants.views.base import SiteView


class BaseTrafficView(SiteView):
    http_method_names = ["get", "head"]
    permission = Permission.READ_REQUESTS
    audited = True

    def get_context_data(self) -> dict[str, Any]:
        return {"retention_days": settings.UCAP_RETENTION_DAYS}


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
            rows=_describe_records(page.rows),
            filtered=form.has_changed(),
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
    """Redirects a pasted request id to its page, without checking that the record exists."""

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
            shown=_describe_records([finding.record for finding in findings if finding.record]),
        )


def _describe_records(records: Sequence[Record]) -> list[dict[str, Any]]:
    names = get_crawler_labels()
    return [
        {
            "record": record,
            "crawler": names.get(record.crawler_class, record.crawler_class),
            "address": addresses.mask_address(record.source_ip),
            "kept_until": record.timestamp + retention.get_period(),
            "path": record.path[:-1] or "/",
        }
        for record in records
    ]
