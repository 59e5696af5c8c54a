from django.urls import include, path

from apps.core.http.routes import FLEET_API, SITE_API, STAFF_API, gathered

# Routes are tried in order, and most calls are lookups.
_site_api = sorted(gathered("site_api"), key=lambda route: not str(route.pattern).startswith("requests/"))

urlpatterns = [
    path(SITE_API, include((_site_api, "site_api"))),
    path(FLEET_API, include((gathered("fleet_api"), "fleet_api"))),
    path(STAFF_API, include((gathered("staff_api"), "staff_api"))),
]
