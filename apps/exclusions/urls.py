"""The routes of exclusions, blocks and the fleet."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.exclusions.api import fleet as fleet_api
from apps.exclusions.api import robots as robots_api
from apps.exclusions.api import site as site_api
from apps.exclusions.api import staff as staff_api
from apps.exclusions.views import robots as robots_views
from apps.exclusions.views import site as site_views
from apps.exclusions.views import staff as staff_views

routes = Routes(
    site_api=[
        path("exclusions", site_api.ExclusionListEndpoint.as_view(), name="exclusions"),
        path("exclusions/<id:exclusion_uuid>", site_api.ExclusionDetailEndpoint.as_view(), name="exclusion"),
        path(
            "exclusions/<id:exclusion_uuid>/extend",
            site_api.ExclusionExtendEndpoint.as_view(),
            name="exclusion_extend",
        ),
        path("robots-refreshes", robots_api.RobotsRefreshEndpoint.as_view(), name="robots_refreshes"),
        path(
            "exclusions/<id:exclusion_uuid>/replace",
            site_api.ExclusionReplaceEndpoint.as_view(),
            name="exclusion_replace",
        ),
    ],
    fleet_api=[
        path("sync", fleet_api.SyncEndpoint.as_view(), name="sync"),
        path("instances/<id:instance_uuid>", fleet_api.ReleaseEndpoint.as_view(), name="instance"),
    ],
    staff_api=[
        path("blocks", staff_api.BlockListEndpoint.as_view(), name="blocks"),
        path("blocks/<id:block_uuid>", staff_api.BlockDetailEndpoint.as_view(), name="block"),
        path("blocks/<id:block_uuid>/lift", staff_api.LiftBlockEndpoint.as_view(), name="block_lift"),
    ],
    site_pages=[
        path("exclusions", site_views.ExclusionListView.as_view(), name="exclusions"),
        path("exclusions/robots", robots_views.RobotsRefreshView.as_view(), name="robots_refresh"),
        path("exclusions/new", site_views.ExclusionCreateView.as_view(), name="exclusion_new"),
        path("exclusions/<id:exclusion_uuid>", site_views.ExclusionDetailView.as_view(), name="exclusion"),
        path(
            "exclusions/<id:exclusion_uuid>/extend",
            site_views.ExclusionExtendView.as_view(),
            name="exclusion_extend",
        ),
        path(
            "exclusions/<id:exclusion_uuid>/replace",
            site_views.ExclusionReplaceView.as_view(),
            name="exclusion_replace",
        ),
        path(
            "exclusions/<id:exclusion_uuid>/revoke",
            site_views.ExclusionRevokeView.as_view(),
            name="exclusion_revoke",
        ),
    ],
    staff_pages=[
        path("exclusions", staff_views.StaffExclusionListView.as_view(), name="exclusions"),
        path(
            "exclusions/<id:exclusion_uuid>", staff_views.StaffExclusionDetailView.as_view(), name="exclusion"
        ),
        path("blocks", staff_views.BlockListView.as_view(), name="blocks"),
        path("blocks/new", staff_views.BlockCreateView.as_view(), name="block_new"),
        path("blocks/<id:block_uuid>", staff_views.BlockDetailView.as_view(), name="block"),
        path("fleet", staff_views.FleetView.as_view(), name="fleet"),
    ],
)
