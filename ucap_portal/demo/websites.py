"""The demo's two HTTPS websites: the one that gets crawled, and the operator's own."""

import ssl
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

import httpx
import trustme

from ucap import Verifier
from ucap.documents import DIRECTORY_PATH, METADATA_PATH

Answer = tuple[int, dict[str, str], bytes]

GALLERY = b'<h1>Gallery</h1><img src="/photos/shop.png"><img src="/private/staff.png">'


class Website(ThreadingHTTPServer):
    """Listens on loopback, with a certificate for `host`."""

    def __init__(self, authority: trustme.CA, host: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(host).configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.host = host
        self.origin = f"https://{host}:{self.server_port}"

    def answer(self, path: str, headers: list[tuple[str, str]]) -> Answer:
        raise NotImplementedError

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is not worth a traceback."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class Visit(NamedTuple):
    at: datetime
    path: str
    headers: dict[str, str]
    outcome: str
    operator: str | None
    request_uuid: str


class Shop(Website):
    """Verifies each request's signature, and keeps a log."""

    def __init__(self, authority: trustme.CA, host: str, verifier: Verifier) -> None:
        super().__init__(authority, host)
        self.verifier = verifier
        self.log: list[Visit] = []

    def answer(self, path: str, headers: list[tuple[str, str]]) -> Answer:
        result = self.verifier.verify("GET", self.origin + path, headers)
        fields = {name.lower(): value for name, value in headers}
        self.log.append(
            Visit(datetime.now(UTC), path, fields, result.outcome, result.operator, str(result.request_uuid))
        )
        if path == "/gallery":
            return 200, {"Content-Type": "text/html"}, GALLERY
        body = b"User-agent: *\nDisallow: /basket\n" if path == "/robots.txt" else b"A page.\n"
        return 200, {"Content-Type": "text/plain"}, body


class OperatorWebsite(Website):
    """Proxies just the two well-known paths to the portal."""

    def __init__(self, authority: trustme.CA, host: str, portal_url: str) -> None:
        super().__init__(authority, host)
        self.portal_url = portal_url

    def answer(self, path: str, headers: list[tuple[str, str]]) -> Answer:
        if path not in (DIRECTORY_PATH, METADATA_PATH):
            return 404, {}, b""
        reply = httpx.get(self.portal_url + path, trust_env=False)
        own = ("content-length", "date", "server")
        return reply.status_code, {k: v for k, v in reply.headers.items() if k not in own}, reply.content


class LoopbackTransport(httpx.HTTPTransport):
    """Dials loopback whatever the host, since the system's resolver does not know the demo's names."""

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        local = httpx.Request(
            request.method,
            request.url.copy_with(host="127.0.0.1"),
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.host},
        )
        local.headers = request.headers
        return super().handle_request(local)


class _Handler(BaseHTTPRequestHandler):
    server: Website

    def do_GET(self) -> None:
        status, headers, body = self.server.answer(self.path, self.headers.items())
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        pass
