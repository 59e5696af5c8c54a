from django.urls import path

from apps.core.http.routes import Routes
from apps.exclusions.api import fleet as fleet_api
from apps.exclusions.api import site as site_api
from apps.exclusions.api import staff as staff_api
from apps.exclusions.views import site as site_views
from apps.exclusions.views import staff as staff_views

routes = Routes(
    site_api=[
        path("exclusions", site_api.ExclusionList.as_view(), name="exclusions"),
        path("exclusions/<id:exclusion_uuid>", site_api.ExclusionDetail.as_view(), name="exclusion"),
    ],
    fleet_api=[
        path("sync", fleet_api.Sync.as_view(), name="sync"),
        path("instances/<id:instance_uuid>", fleet_api.Release.as_view(), name="instance"),
    ],
    staff_api=[
        path("blocks", staff_api.BlockList.as_view(), name="blocks"),
        path("blocks/<id:block_uuid>", staff_api.BlockDetail.as_view(), name="block"),
        path("blocks/<id:block_uuid>/lift", staff_api.Lift.as_view(), name="block_lift"),
    ],
    site_pages=[
        path("exclusions", site_views.ExclusionList.as_view(), name="exclusions"),
        path("exclusions/new", site_views.NewExclusion.as_view(), name="exclusion_new"),
        path("exclusions/<id:exclusion_uuid>", site_views.ExclusionPage.as_view(), name="exclusion"),
        path(
            "exclusions/<id:exclusion_uuid>/revoke",
            site_views.RevokeExclusion.as_view(),
            name="exclusion_revoke",
        ),
    ],
    staff_pages=[
        path("exclusions", staff_views.ExclusionDesk.as_view(), name="exclusions"),
        path("exclusions/<id:exclusion_uuid>", staff_views.ExclusionReview.as_view(), name="exclusion"),
        path("blocks", staff_views.BlockDesk.as_view(), name="blocks"),
        path("blocks/new", staff_views.NewBlock.as_view(), name="block_new"),
        path("blocks/<id:block_uuid>", staff_views.BlockPage.as_view(), name="block"),
        path("fleet", staff_views.FleetDesk.as_view(), name="fleet"),
    ],
)
