from django.urls import path

from apps.core.http.routes import Routes
from apps.exclusions.api import fleet as fleet_api
from apps.exclusions.api import site as site_api
from apps.exclusions.api import staff as staff_api
from apps.exclusions.views import site as site_views
from apps.exclusions.views import staff as staff_views

routes = Routes(
    site_api=[
        path("exclusions", site_api.ExclusionList.as_view()),
        path("exclusions/<id:exclusion_uuid>", site_api.ExclusionDetail.as_view()),
    ],
    fleet_api=[
        path("sync", fleet_api.Sync.as_view()),
        path("instances/<id:instance_uuid>", fleet_api.Release.as_view()),
    ],
    staff_api=[
        path("blocks", staff_api.BlockList.as_view()),
        path("blocks/<id:block_uuid>", staff_api.BlockDetail.as_view()),
        path("blocks/<id:block_uuid>/lift", staff_api.Lift.as_view()),
    ],
    site_pages=[
        path("exclusions", site_views.ExclusionList.as_view()),
        path("exclusions/new", site_views.NewExclusion.as_view()),
        path("exclusions/<id:exclusion_uuid>", site_views.ExclusionPage.as_view()),
        path("exclusions/<id:exclusion_uuid>/revoke", site_views.RevokeExclusion.as_view()),
    ],
    staff_pages=[
        path("exclusions", staff_views.ExclusionDesk.as_view()),
        path("exclusions/<id:exclusion_uuid>", staff_views.ExclusionReview.as_view()),
        path("blocks", staff_views.BlockDesk.as_view()),
        path("blocks/new", staff_views.NewBlock.as_view()),
        path("blocks/<id:block_uuid>", staff_views.BlockPage.as_view()),
        path("fleet", staff_views.FleetDesk.as_view()),
    ],
)
