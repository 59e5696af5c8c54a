"""The root URLs, collected from each app's `urls.py`."""

from django.urls import include, path

from apps.core.http.routes import collect_routes
from ucap_portal import api_urls

urlpatterns = [
    path("o/<id:organisation>/", include((collect_routes("site_pages"), "site"))),
    path("staff/", include((collect_routes("staff_pages"), "staff"))),
    *collect_routes("open_pages"),
    # Here to be described in OpenAPI. Middleware answers them.
    *api_urls.urlpatterns,
]

handler400 = "apps.core.http.errors.bad_request"
handler403 = "apps.core.http.errors.forbidden"
handler404 = "apps.core.http.errors.not_found"
handler500 = "apps.core.http.errors.server_error"
