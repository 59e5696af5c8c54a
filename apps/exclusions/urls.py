from django.urls import path

from apps.core.routes import Routes
from apps.exclusions import api, fleet_api

routes = Routes(
    site_api=[
        path("exclusions", api.ExclusionList.as_view()),
        path("exclusions/<id:exclusion_uuid>", api.ExclusionDetail.as_view()),
    ],
    fleet_api=[
        path("sync", fleet_api.Sync.as_view()),
        path("instances/<id:instance_uuid>", fleet_api.Release.as_view()),
    ],
)
