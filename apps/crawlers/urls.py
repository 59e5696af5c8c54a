"""Routes of the staff console's crawler pages, and of the fleet's turns."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.crawlers.api import fleet as fleet_api
from apps.crawlers.views import staff as staff_views

routes = Routes(
    fleet_api=[path("turns", fleet_api.TurnsEndpoint.as_view(), name="turns")],
    staff_pages=[
        path("crawlers", staff_views.CrawlersView.as_view(), name="crawlers"),
        path("crawlers/new", staff_views.NewClassView.as_view(), name="crawler_new"),
        path(
            "crawlers/classes/<slug:class_name>", staff_views.ChangeClassView.as_view(), name="crawler_class"
        ),
        path(
            "crawlers/classes/<slug:class_name>/token",
            staff_views.IssueTokenView.as_view(),
            name="crawler_class_token",
        ),
        path(
            "crawlers/classes/<slug:class_name>/retire",
            staff_views.RetireClassView.as_view(),
            name="crawler_class_retire",
        ),
        path(
            "crawlers/tokens/<id:token_uuid>/revoke",
            staff_views.RevokeTokenView.as_view(),
            name="crawler_token_revoke",
        ),
        path("crawlers/keys/rotate", staff_views.RotateKeyView.as_view(), name="crawler_key_rotate"),
        path("crawlers/keys/replace", staff_views.ReplaceKeysView.as_view(), name="crawler_key_replace"),
        path("crawlers/keys/import", staff_views.ImportKeyView.as_view(), name="crawler_key_import"),
    ],
)
