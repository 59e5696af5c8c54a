"""Middleware for the client's address, HTTPS and response headers."""

import re
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse

from apps.core.api.fields import canonical_address
from apps.core.http.errors import problem_response
from apps.core.problems import Forbidden, Problem

GetResponse = Callable[[HttpRequest], HttpResponse]

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
# Azure's gateway, and AWS's if asked, add the client's port: `192.0.2.1:50000` or `[2001:db8::1]:50000`.
_ADDRESS_AND_PORT = re.compile(r"(?:\[(?P<ipv6>[^]]+)]|(?P<ipv4>[0-9.]+))(?::[0-9]+)?")


def check_transport(get_response: GetResponse) -> GetResponse:
    """Middleware that applies trusted proxies' headers, and refuses an unknown Host or plain HTTP."""

    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        peer = canonical_address(meta["REMOTE_ADDR"])
        meta["REMOTE_ADDR"] = forwarded_client(meta)
        # The server empties a header that is not ASCII, so a client could use one to hide its address.
        if meta.get("HTTP_X_FORWARDED_FOR") == "" and _is_proxy(peer):
            return problem_response(Problem("X-Forwarded-For is empty, or is not ASCII."))
        forwarded_scheme = meta.get("HTTP_X_FORWARDED_PROTO", "") if _is_proxy(peer) else ""
        if forwarded_scheme:
            meta["wsgi.url_scheme"] = forwarded_scheme.rpartition(",")[2].strip().lower()

        try:
            request.get_host()
        except DisallowedHost:
            detail = f"This portal is at {settings.UCAP_BASE_URL} (UCAP_BASE_URL), not at that Host."
            return problem_response(Problem(detail, code="unknown_host"))
        secure = request.is_secure() or settings.UCAP_BASE_URL.startswith("http://")
        # A call straight from loopback never left the machine.
        if not secure and (forwarded_scheme or not ip_address(peer).is_loopback):
            detail = "Use HTTPS. A proxy must be in UCAP_TRUSTED_PROXIES and send X-Forwarded-Proto."
            return problem_response(Forbidden(detail, code="https_required"))
        return get_response(request)

    return middleware


def add_response_headers(get_response: GetResponse) -> GetResponse:
    """Middleware that sets Content-Security-Policy and Content-Length."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        if not response.streaming and response.status_code not in (204, 304):
            response.setdefault("Content-Length", str(len(response.content)))
        return response

    return middleware


def forwarded_client(environ: dict[str, Any]) -> str:
    """Return the nearest address that is not a trusted proxy. The client could forge any before it."""
    client = canonical_address(environ["REMOTE_ADDR"])
    for hop in reversed(environ.get("HTTP_X_FORWARDED_FOR", "").split(",")):
        if not _is_proxy(client):
            break
        try:
            client = canonical_address(_without_port(hop.strip()))
        except ValueError:
            break
    return client


def _without_port(hop: str) -> str:
    match = _ADDRESS_AND_PORT.fullmatch(hop)
    return match["ipv6"] or match["ipv4"] if match else hop


def _is_proxy(address: str) -> bool:
    return any(ip_address(address) in network for network in settings.UCAP_TRUSTED_PROXIES)
