"""Each app's `urls.py` declares its `routes`, grouped by who calls them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404, URLPattern, URLResolver, register_converter, resolve
from django.utils.module_loading import module_has_submodule

from apps.core.http.converters import AnyCaseUUID
from apps.core.http.errors import not_found
from apps.core.http.middleware import GetResponse

SITE_API, FLEET_API, STAFF_API = "ucap/v1/", "fleet/v1/", "staff/api/"

Patterns = Sequence[URLPattern | URLResolver]

register_converter(AnyCaseUUID, "id")


@dataclass(frozen=True)
class Routes:
    """An app's URL patterns. `ucap_portal.urls` gives each group its prefix and namespace."""

    site_api: Patterns = ()
    fleet_api: Patterns = ()
    staff_api: Patterns = ()
    # Beneath /o/<organisation>/
    site_pages: Patterns = ()
    # Beneath /staff/
    staff_pages: Patterns = ()
    open_pages: Patterns = ()


def collect_routes(group: str) -> list[URLPattern | URLResolver]:
    """Return every app's patterns for one field of `Routes`."""
    return [
        pattern
        for app in apps.get_app_configs()
        if app.name.startswith("apps.") and module_has_submodule(app.module, "urls")
        for pattern in getattr(import_module(f"{app.name}.urls").routes, group)
    ]


def dispatch_api_calls(get_response: GetResponse) -> GetResponse:
    """Middleware that calls API views directly, so that they skip sessions and no cookie can authenticate."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith((SITE_API, FLEET_API, STAFF_API), 1):
            return get_response(request)
        try:
            match = request.resolver_match = resolve(request.path_info, settings.API_URLCONF)
        except Resolver404 as error:
            return not_found(request, error)
        response: HttpResponse = match.func(request, **match.kwargs)
        return response

    return middleware
