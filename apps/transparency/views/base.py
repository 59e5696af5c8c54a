"""A report as a download."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from apps.transparency.reports import Report


def respond_with_csv(report: Report) -> HttpResponse:
    filename = f"transparency-{report.first_day}-to-{report.last_day}.csv"
    headers = {"Content-Disposition": content_disposition_header(True, filename)}
    return HttpResponse(report.to_csv(), content_type="text/csv; charset=utf-8", headers=headers)
