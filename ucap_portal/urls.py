from django.urls import include, path

from apps.core.http.routes import gathered
from ucap_portal import api_urls

urlpatterns = [
    path("o/<id:organisation>/", include((gathered("site_pages"), "site"))),
    path("staff/", include((gathered("staff_pages"), "staff"))),
    *gathered("open_pages"),
    # Here to be described in OpenAPI. Middleware answers them.
    *api_urls.urlpatterns,
]

handler400 = "apps.core.http.errors.bad_request"
handler403 = "apps.core.http.errors.forbidden"
handler404 = "apps.core.http.errors.unknown_route"
handler500 = "apps.core.http.errors.crash"
