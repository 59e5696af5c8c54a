"""Probes. They come first in the middleware, since a load balancer calls them by address over plain HTTP."""

from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse

from apps.core import rate_limits
from apps.core.transport import View


def answer_probes(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path not in ("/healthz", "/readyz"):
            return get_response(request)
        if request.path == "/readyz":
            # Either failure reaches the 500 handler, which answers 503.
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
            rate_limits.storage().get("readiness")
        return JsonResponse({"status": "ok"}, headers={"Cache-Control": "no-store"})

    return middleware
