from django.urls import path

from apps.core.routes import Routes
from apps.records import api, fleet_api, staff

routes = Routes(
    site_api=[
        path("requests/<id:request_uuid>", api.RecordDetail.as_view()),
        path("requests/verify", api.BatchVerification.as_view()),
        path("requests", api.RecordList.as_view()),
    ],
    fleet_api=[
        path("records", fleet_api.Ingest.as_view()),
    ],
    staff_api=[
        path("reused-ids", staff.ReusedIdList.as_view()),
    ],
)
