"""The routes of records and traffic."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.records.api import fleet as fleet_api
from apps.records.api import site as site_api
from apps.records.api import staff as staff_api
from apps.records.views import overview as overview_views
from apps.records.views import site as site_views
from apps.records.views import staff as staff_views

routes = Routes(
    site_api=[
        path("requests/<id:request_uuid>", site_api.RecordDetailEndpoint.as_view(), name="request"),
        path("requests/verify", site_api.BatchVerificationEndpoint.as_view(), name="request_verify"),
        path("requests", site_api.RecordListEndpoint.as_view(), name="requests"),
    ],
    fleet_api=[
        path("records", fleet_api.IngestEndpoint.as_view(), name="records"),
    ],
    staff_api=[
        path("reused-ids", staff_api.ReusedIdListEndpoint.as_view(), name="reused_ids"),
    ],
    site_pages=[
        path("traffic", overview_views.TrafficOverviewView.as_view(), name="traffic"),
        path("traffic/totals.csv", overview_views.TotalsExportView.as_view(), name="traffic_totals_csv"),
        path("traffic/paths.csv", overview_views.PathsExportView.as_view(), name="traffic_paths_csv"),
        path("traffic/requests", site_views.RecordSearchView.as_view(), name="requests"),
        path("traffic/requests.csv", site_views.RecordExportView.as_view(), name="requests_csv"),
        path("traffic/requests/<id:request_uuid>", site_views.RecordDetailView.as_view(), name="request"),
        path("traffic/look-up", site_views.RecordLookUpView.as_view(), name="request_look_up"),
    ],
    staff_pages=[
        path("records", staff_views.StaffRecordSearchView.as_view(), name="records"),
        path("records/reused-ids", staff_views.ReusedIdListView.as_view(), name="reused_ids"),
    ],
)
