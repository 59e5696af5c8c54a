"""Middleware that counts and times every call, and answers `/metrics`."""

import hmac
import os
from functools import cache
from http import HTTPMethod, HTTPStatus
from time import perf_counter

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from apps.core.http.errors import problem_response
from apps.core.http.middleware import GetResponse
from apps.core.http.routes import FLEET_API, SITE_API, STAFF_API
from apps.core.problems import Unauthenticated
from ucap_portal.gateway.pools import POOLS
from ucap_portal.metrics.state import PortalStateCollector

# In the environ: when the call began to wait for a thread.
QUEUED_AT = "ucap.queued_at"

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
    "How long this node took to begin its answers, with the wait for a thread.",
    ["interface"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10),
    registry=_this_process,
)
_busy = Counter(
    "ucap_http_busy",
    "Calls that this node refused because no thread of their pool became free.",
    ["pool"],
    registry=_this_process,
)
# Each starts at zero, or a rate would miss its first refusals.
_busy_by_pool = {pool.name: _busy.labels(pool.name) for pool in POOLS}


def measure(get_response: GetResponse) -> GetResponse:
    """Middleware that counts and times each request. It is off without `UCAP_METRICS_TOKEN`."""
    if not settings.UCAP_METRICS_TOKEN:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path == "/metrics":
            return _scrape(request)
        request.META.setdefault(QUEUED_AT, perf_counter())
        response = get_response(request)
        _count(request, response.status_code)
        return response

    return middleware


def count_busy(request: HttpRequest, pool: str) -> None:
    """Count a call that was refused before it reached the middleware."""
    _busy_by_pool[pool].inc()
    _count(request, HTTPStatus.SERVICE_UNAVAILABLE.value)


def _count(request: HttpRequest, status: int) -> None:
    # A caller chooses its path and method, so neither becomes a label as it came.
    path = request.path_info
    interface = next((name for prefix, name in _INTERFACES.items() if path.startswith(prefix, 1)), "pages")
    route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
    method = request.method if request.method in _METHODS else "other"
    calls, durations = _series(interface, route, method, status)
    calls.inc()
    durations.observe(perf_counter() - request.META[QUEUED_AT])


@cache
def _series(interface: str, route: str, method: str, status: int) -> tuple[Counter, Histogram]:
    return _calls.labels(interface, route, method, status), _durations.labels(interface)


def _scrape(request: HttpRequest) -> HttpResponse:
    expected = f"Bearer {settings.UCAP_METRICS_TOKEN}"
    if not hmac.compare_digest(request.headers.get("Authorization", "").encode(), expected.encode()):
        return problem_response(Unauthenticated("Send UCAP_METRICS_TOKEN as `Authorization: Bearer ...`."))
    registry = CollectorRegistry()
    registry.register(PortalStateCollector())
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_this_process)
    return HttpResponse(
        generate_latest(registry),
        content_type=CONTENT_TYPE_PLAIN_0_0_4,
        headers={"Cache-Control": "no-store"},
    )
