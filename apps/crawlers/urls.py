from django.urls import path

from apps.core.http.routes import Routes
from apps.crawlers.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("crawlers", staff_views.CrawlerDesk.as_view(), name="crawlers"),
        path("crawlers/new", staff_views.NewClass.as_view(), name="crawler_new"),
        path("crawlers/classes/<slug:class_name>", staff_views.ChangeClass.as_view(), name="crawler_class"),
        path(
            "crawlers/classes/<slug:class_name>/token",
            staff_views.IssueToken.as_view(),
            name="crawler_class_token",
        ),
        path(
            "crawlers/tokens/<id:token_uuid>/revoke",
            staff_views.RevokeToken.as_view(),
            name="crawler_token_revoke",
        ),
        path("crawlers/keys/rotate", staff_views.RotateKey.as_view(), name="crawler_key_rotate"),
        path("crawlers/keys/replace", staff_views.ReplaceKeys.as_view(), name="crawler_key_replace"),
        path("crawlers/keys/import", staff_views.ImportKey.as_view(), name="crawler_key_import"),
    ],
)
