"""Middleware that counts and times every call, and answers `/metrics`."""

import hmac
import os
from functools import cache
from http import HTTPMethod
from time import perf_counter

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from apps.core.errors import problem_response
from apps.core.problems import Unauthenticated
from apps.core.routes import FLEET_API, SITE_API, STAFF_API
from apps.core.transport import View
from ucap_portal.metrics.state import PortalState

_INTERFACES = {SITE_API: "site_api", FLEET_API: "fleet_api", STAFF_API: "staff_api"}
_METHODS = frozenset(HTTPMethod.__members__)

_this_process = CollectorRegistry()
_calls = Counter(
    "ucap_http_requests",
    "Calls that this node has answered.",
    ["interface", "route", "method", "status"],
    registry=_this_process,
)
_durations = Histogram(
    "ucap_http_request_duration_seconds",
    "How long this node took to begin its answers.",
    ["interface"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10),
    registry=_this_process,
)


def measure(get_response: View) -> View:
    if not settings.UCAP_METRICS_TOKEN:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            return _scrape(request)
        started = perf_counter()
        response = get_response(request)
        # A caller chooses its path and method, so neither becomes a label as it came.
        route = request.resolver_match.route if request.resolver_match else None
        method = request.method if request.method in _METHODS else "other"
        calls, durations = _series(route, method, response.status_code)
        calls.inc()
        durations.observe(perf_counter() - started)
        return response

    return middleware


@cache
def _series(route: str | None, method: str, status: int) -> tuple[Counter, Histogram]:
    interface = next(
        (name for prefix, name in _INTERFACES.items() if (route or "").startswith(prefix)), "pages"
    )
    label = "other" if route is None else f"/{route}"
    return _calls.labels(interface, label, method, status), _durations.labels(interface)


def _scrape(request: HttpRequest) -> HttpResponse:
    expected = f"Bearer {settings.UCAP_METRICS_TOKEN}"
    if not hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected.encode()):
        return problem_response(Unauthenticated("Send UCAP_METRICS_TOKEN as `Authorization: Bearer ...`."))
    registry = CollectorRegistry()
    registry.register(PortalState())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_this_process)
    return HttpResponse(
        generate_latest(registry),
        content_type=CONTENT_TYPE_PLAIN_0_0_4,
        headers={"Cache-Control": "no-store"},
    )
