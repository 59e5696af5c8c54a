"""The published transparency reports."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from apps.core.pages.views import PageView
from apps.transparency import access
from apps.transparency.views.base import respond_with_csv


class PublishedListView(PageView):
    template_name = "public/transparency/list.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"published_reports": access.list_published_reports()}


class PublishedReportView(PageView):
    template_name = "public/transparency/report.html"

    def get_context_data(self) -> dict[str, Any]:
        published, report = access.get_published_report(self.kwargs["report"])
        return {"published": published, "report": report}


class PublishedCsvView(PageView):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        _, report = access.get_published_report(self.kwargs["report"])
        return respond_with_csv(report)
