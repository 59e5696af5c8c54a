from django.urls import path

from apps.core.routes import Routes
from apps.records import api, fleet_api, staff, staff_views, views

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
    site_pages=[
        path("traffic", views.Overview.as_view()),
        path("traffic/requests", views.Search.as_view()),
        path("traffic/requests.csv", views.Export.as_view()),
        path("traffic/requests/<id:request_uuid>", views.OneRequest.as_view()),
        path("traffic/look-up", views.LookUp.as_view()),
    ],
    staff_pages=[
        path("records", staff_views.Search.as_view()),
        path("records/reused-ids", staff_views.ReusedIds.as_view()),
    ],
)
