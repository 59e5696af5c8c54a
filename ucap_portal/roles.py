"""Lets the fleet have nodes of its own, so that no flood from the public can delay a lease."""

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse

from apps.core.http.errors import problem_response
from apps.core.http.middleware import GetResponse
from apps.core.http.routes import FLEET_API
from apps.core.problems import NotFound


def restrict_to_role(get_response: GetResponse) -> GetResponse:
    """Middleware that answers 404 for the paths that `UCAP_SERVES` leaves to other nodes."""
    role = settings.UCAP_SERVES
    if role == "all":
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info.startswith(FLEET_API, 1) == (role == "fleet"):
            return get_response(request)
        detail = f"This node does not serve that path (UCAP_SERVES={role}). Check the proxy's routes."
        return problem_response(NotFound(detail, code="wrong_node"))

    return middleware
