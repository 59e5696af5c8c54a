from django.urls import include, path

from apps.core.http.routes import FLEET_API, SITE_API, STAFF_API, collect_routes

urlpatterns = [
    path(SITE_API, include((collect_routes("site_api"), "site_api"))),
    path(FLEET_API, include((collect_routes("fleet_api"), "fleet_api"))),
    path(STAFF_API, include((collect_routes("staff_api"), "staff_api"))),
]
