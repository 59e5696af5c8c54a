from django.urls import path

from apps.core.http.routes import Routes
from apps.records.api import fleet as fleet_api
from apps.records.api import site as site_api
from apps.records.api import staff as staff_api
from apps.records.views import site as site_views
from apps.records.views import staff as staff_views

routes = Routes(
    site_api=[
        path("requests/<id:request_uuid>", site_api.RecordDetail.as_view(), name="request"),
        path("requests/verify", site_api.BatchVerification.as_view(), name="request_verify"),
        path("requests", site_api.RecordList.as_view(), name="requests"),
    ],
    fleet_api=[
        path("records", fleet_api.Ingest.as_view(), name="records"),
    ],
    staff_api=[
        path("reused-ids", staff_api.ReusedIdList.as_view(), name="reused_ids"),
    ],
    site_pages=[
        path("traffic", site_views.Overview.as_view(), name="traffic"),
        path("traffic/requests", site_views.Search.as_view(), name="requests"),
        path("traffic/requests.csv", site_views.Export.as_view(), name="requests_csv"),
        path("traffic/requests/<id:request_uuid>", site_views.OneRequest.as_view(), name="request"),
        path("traffic/look-up", site_views.LookUp.as_view(), name="request_look_up"),
    ],
    staff_pages=[
        path("records", staff_views.Search.as_view(), name="records"),
        path("records/reused-ids", staff_views.ReusedIds.as_view(), name="reused_ids"),
    ],
)
