"""The proxy's own answers. Each carries `Proxy-Status` (RFC 9209), which no site's answer keeps."""

import math
import socket
import ssl
from http import HTTPStatus
from typing import NamedTuple

import http_sf

from ucap.crawler.errors import (
    CrawlerError,
    Disallowed,
    Excluded,
    HostPaused,
    NoLease,
    NoTurn,
    SpoolError,
    Unsignable,
)
from ucap.proxy.messages import BadMessage, Request
from ucap.proxy.streams import Stream
from ucap.urls import InvalidURL

RETRY_SECONDS = 5  # For a wait whose end is not known.
MAX_DETAIL_LENGTH = 500

# Each reason's status, and its error type in RFC 9209.
REASONS = {
    "bad_request": (400, "http_request_error"),
    "excluded": (403, "http_request_denied"),
    "disallowed": (403, "http_request_denied"),
    "private_address": (403, "destination_ip_prohibited"),
    "browser_background": (403, "http_request_denied"),
    "forbidden": (403, "http_request_denied"),
    "not_found": (404, "http_request_error"),
    "unauthorized": (401, "http_request_denied"),
    "wrong_password": (407, "http_request_denied"),
    "internal_error": (500, "proxy_internal_error"),
    "dns_error": (502, "dns_error"),
    "bad_certificate": (502, "tls_certificate_error"),
    "tls_error": (502, "tls_protocol_error"),
    "unreachable": (502, "destination_unavailable"),
    "bad_response": (502, "http_protocol_error"),
    "loop": (502, "proxy_loop_detected"),
    "host_paused": (503, "http_request_denied"),
    "no_lease": (503, "http_request_denied"),
    "spool_error": (503, "proxy_internal_error"),
    "stopping": (503, "http_request_denied"),
    "too_many_connections": (503, "connection_limit_reached"),
    "timeout": (504, "http_response_timeout"),
}

# The first type that fits gives the reason.
_REASONS_BY_ERROR: list[tuple[type[Exception], str]] = [
    (InvalidURL, "bad_request"),
    (Excluded, "excluded"),
    (Disallowed, "disallowed"),
    (HostPaused, "host_paused"),
    (NoLease, "no_lease"),
    (SpoolError, "spool_error"),
    (Unsignable, "bad_request"),
    (CrawlerError, "forbidden"),
    (socket.gaierror, "dns_error"),
    (ssl.SSLCertVerificationError, "bad_certificate"),
    (ssl.SSLError, "tls_error"),
    (TimeoutError, "timeout"),
    (OSError, "unreachable"),
    (BadMessage, "bad_response"),
]
_CHALLENGE_HEADERS = {401: "WWW-Authenticate", 407: "Proxy-Authenticate"}


class OwnResponse(NamedTuple):
    """A plain-text answer that no cache keeps."""

    status: int
    body: bytes
    headers: dict[str, str]

    async def send(self, client: Stream, request: Request) -> None:
        fields = {
            "Proxy-Status": "ucap",
            "Content-Type": "text/plain; charset=utf-8",
            "Content-Length": str(len(self.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            **self.headers,
        }
        headers = [(name.encode(), value.encode()) for name, value in fields.items()]
        reason = HTTPStatus(self.status).phrase.encode()
        body = b"" if request.method == b"HEAD" else self.body
        client.write_response(request, self.status, reason, headers, len(body))
        await client.write_body(body, is_last=True)


class Refusal(Exception):
    """The proxy answers a request itself, for one of the `REASONS`."""

    def __init__(self, reason: str, detail: str, retry_after: float = RETRY_SECONDS) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail[:MAX_DETAIL_LENGTH].encode("unicode_escape").decode()
        self.retry_after = retry_after

    @classmethod
    def from_error(cls, error: Exception) -> "Refusal":
        """Return the answer for an error from the crawler or from a site."""
        if isinstance(error, Refusal):
            return error
        for kind, reason in _REASONS_BY_ERROR:
            if isinstance(error, kind):
                retry_after = error.retry_after if isinstance(error, (HostPaused, NoTurn)) else RETRY_SECONDS
                return cls(reason, str(error) or "The site did not answer.", retry_after)
        return cls("internal_error", "The proxy failed. See its log.")

    def build_response(self) -> OwnResponse:
        status, error_type = REASONS[self.reason]
        parameters = f"error={error_type};reason={self.reason};details={http_sf.ser(self.detail)}"
        headers = {"Proxy-Status": f"ucap;{parameters}"}
        if status == 503:
            headers["Retry-After"] = str(max(1, math.ceil(self.retry_after)))
        if status in _CHALLENGE_HEADERS:
            headers[_CHALLENGE_HEADERS[status]] = 'Basic realm="ucap proxy", charset="UTF-8"'
        body = f"This answer is from ucap proxy, not from the site. {self.detail}\n".encode()
        return OwnResponse(status, body, headers)
