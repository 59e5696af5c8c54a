"""Liveness and readiness probes."""

from django.db import OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from apps.core import rate_limits
from apps.core.database import checks
from apps.core.http.middleware import GetResponse


def answer_probes(get_response: GetResponse) -> GetResponse:
    """Middleware that answers `/healthz` and `/readyz`.

    It comes first, since a load balancer calls these by IP address over plain HTTP.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path not in ("/healthz", "/readyz"):
            return get_response(request)
        if request.path == "/readyz":
            _check_ready()
        return JsonResponse({"status": "ok"}, headers={"Cache-Control": "no-store"})

    return middleware


def _check_ready() -> None:
    """Raise unless calls can be answered. The 500 handler logs the error and answers 503."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    if failure := checks.find_write_failure():
        raise OperationalError(f"The database cannot be written to: {failure}")
    # A write, since a Redis that is full or read-only still answers reads.
    rate_limits.get_storage().incr("readiness", rate_limits.MINUTE)
