from django.urls import path

from apps.core.http.routes import Routes
from apps.crawlers.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("crawlers", staff_views.CrawlerDesk.as_view()),
        path("crawlers/new", staff_views.NewClass.as_view()),
        path("crawlers/classes/<slug:class_name>", staff_views.ChangeClass.as_view()),
        path("crawlers/classes/<slug:class_name>/token", staff_views.IssueToken.as_view()),
        path("crawlers/tokens/<id:token_uuid>/revoke", staff_views.RevokeToken.as_view()),
        path("crawlers/keys/rotate", staff_views.RotateKey.as_view()),
        path("crawlers/keys/replace", staff_views.ReplaceKeys.as_view()),
        path("crawlers/keys/import", staff_views.ImportKey.as_view()),
    ],
)
