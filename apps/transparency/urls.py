"""Routes of the transparency reports."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.transparency.views import public as public_views
from apps.transparency.views import staff as staff_views

routes = Routes(
    staff_pages=[path("dashboard/transparency", staff_views.ReportView.as_view(), name="transparency")],
    open_pages=[
        path("transparency", public_views.PublishedListView.as_view(), name="transparency"),
        path(
            "transparency/<id:report>", public_views.PublishedReportView.as_view(), name="transparency_report"
        ),
        path(
            "transparency/<id:report>/report.csv",
            public_views.PublishedCsvView.as_view(),
            name="transparency_csv",
        ),
    ],
)
