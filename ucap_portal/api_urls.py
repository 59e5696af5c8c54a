from django.urls import include, path

from apps.core.routes import FLEET_API, SITE_API, STAFF_API, gathered

urlpatterns = [
    path(SITE_API, include(gathered("site_api"))),
    path(FLEET_API, include(gathered("fleet_api"))),
    path(STAFF_API, include(gathered("staff_api"))),
]
