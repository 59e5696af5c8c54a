"""Each app's `urls.py` declares its `routes`, grouped by who calls them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from django.apps import apps
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect
from django.urls import Resolver404, URLPattern, URLResolver, is_valid_path, register_converter, resolve
from django.utils.encoding import escape_uri_path
from django.utils.module_loading import module_has_submodule

from apps.core.http.converters import AnyCaseUUID
from apps.core.http.errors import not_found
from apps.core.http.middleware import GetResponse
from apps.core.pages.views import PageView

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


def redirect_trailing_slash(get_response: GetResponse) -> GetResponse:
    """Middleware that redirects to a page whose address was typed with a slash too many or too few."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        if request.resolver_match or response.status_code != 404 or request.method not in ("GET", "HEAD"):
            return response
        path = request.path_info
        other = path.removesuffix("/") if path.endswith("/") else f"{path}/"
        match = is_valid_path(other)
        if not match or not issubclass(getattr(match.func, "view_class", object), PageView):
            return response
        query = request.get_full_path().partition("?")[1:]
        return HttpResponsePermanentRedirect(escape_uri_path(other) + "".join(query))

    return middleware
