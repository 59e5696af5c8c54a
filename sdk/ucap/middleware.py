"""WSGI and ASGI middleware that verify, annotate and log each request, and can ask for a signature."""

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ucap.origin.results import Outcome, Reason, Verification, VerificationError
from ucap.origin.verifier import UNSIGNED, Verifier
from ucap.signatures import REQUEST_ID_FIELD, TAG

KEY = "ucap.verification"
ACCEPT_SIGNATURE = (
    f'sig1=("@method" "@authority" "@target-uri" "signature-agent";key="sig1");created;expires;tag="{TAG}"'
)
MAX_THREADS = 32  # More than the verifier's fetches at once, so that slow ones cannot use them all.

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Any]]
Send = Callable[[Any], Awaitable[None]]
ASGIApplication = Callable[[Scope, Receive, Send], Awaitable[None]]

_CRAWLER_FIELDS = ("signature-input", "signature-agent", REQUEST_ID_FIELD)
_CRAWLER_VARIABLES = frozenset(f"HTTP_{name.upper().replace('-', '_')}" for name in _CRAWLER_FIELDS)
_CRAWLER_NAMES = frozenset(name.encode() for name in _CRAWLER_FIELDS)
_PLAIN_PATH = re.compile(r"[A-Za-z0-9._~/-]*")
_ORIGIN_OF_TARGET = re.compile(r"\Ahttps?://[^/?#]*/?", re.IGNORECASE)
_PATH_CHARACTERS = "/!$&'()*+,;=:@"
_TARGET_LOST = VerificationError(
    Reason.TARGET_UNKNOWN, "This server decodes the path, so the target that was signed cannot be rebuilt."
).result

logger = logging.getLogger("ucap.requests")


class _Request(NamedTuple):
    method: str
    scheme: str
    raw_target: str | None
    is_split: bool
    """True if the server gave the path and query apart, which loses the "?" of an empty query."""
    decoded_path: bytes
    query: str
    headers: list[tuple[str, str]]
    peer: str | None


class WSGIMiddleware:
    """Puts a `Verification` in `environ["ucap.verification"]`.

    A request for which `require(environ)` is true is asked for a signature unless it is verified.
    """

    def __init__(
        self,
        app: WSGIApplication,
        verifier: Verifier | None = None,
        *,
        require: Callable[[WSGIEnvironment], bool] | None = None,
    ) -> None:
        self._app, self._verifier, self._require = app, verifier or Verifier(), require

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        is_unsigned = environ.keys().isdisjoint(_CRAWLER_VARIABLES)
        result = environ[KEY] = UNSIGNED if is_unsigned else _verify(self._verifier, _from_wsgi(environ))
        if result.outcome is not Outcome.VERIFIED and self._require and self._require(environ):
            status, headers, body = _build_challenge(result)
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]
        return self._app(environ, start_response)


class ASGIMiddleware:
    """Puts a `Verification` in `scope["ucap.verification"]`, without blocking the event loop.

    A request for which `require(scope)` is true is asked for a signature unless it is verified.
    """

    def __init__(
        self,
        app: ASGIApplication,
        verifier: Verifier | None = None,
        *,
        require: Callable[[Scope], bool] | None = None,
    ) -> None:
        self._app, self._verifier, self._require = app, verifier or Verifier(), require
        # A separate pool, so that a slow key directory cannot use up the event loop's default one.
        self._threads = ThreadPoolExecutor(MAX_THREADS, "ucap-verify")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        result = UNSIGNED
        if any(name.lower() in _CRAWLER_NAMES for name, _ in scope["headers"]):
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(self._threads, _verify, self._verifier, _from_asgi(scope))
        scope = {**scope, KEY: result}
        if result.outcome is Outcome.VERIFIED or not (self._require and self._require(scope)):
            return await self._app(scope, receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        status, headers, body = _build_challenge(result)
        raw_headers = [(name.lower().encode(), value.encode()) for name, value in headers]
        await send({"type": "http.response.start", "status": status.value, "headers": raw_headers})
        return await send({"type": "http.response.body", "body": body})


def _from_wsgi(environ: WSGIEnvironment) -> _Request:
    headers = [
        (name.removeprefix("HTTP_").replace("_", "-").lower(), value)
        for name, value in environ.items()
        if name.startswith("HTTP_")
        or (name in ("CONTENT_TYPE", "CONTENT_LENGTH") and value and f"HTTP_{name}" not in environ)
    ]
    raw_target = environ.get("RAW_URI") or environ.get("REQUEST_URI")
    return _Request(
        environ["REQUEST_METHOD"],
        environ["wsgi.url_scheme"],
        raw_target,
        not raw_target,
        (environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", "")).encode("latin-1", "replace"),
        environ.get("QUERY_STRING", ""),
        headers,
        environ.get("REMOTE_ADDR"),
    )


def _from_asgi(scope: Scope) -> _Request:
    query = scope.get("query_string", b"").decode("latin-1")
    # Some servers leave the query in raw_path.
    raw_path = (scope.get("raw_path") or b"").decode("latin-1")
    return _Request(
        scope.get("method", "GET"),
        scope.get("scheme", "http").replace("ws", "http"),
        f"{raw_path}?{query}" if raw_path and query and "?" not in raw_path else raw_path,
        "?" not in raw_path,
        scope["path"].encode(errors="replace"),
        query,
        [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in scope["headers"]],
        (scope.get("client") or [None])[0],
    )


def _verify(verifier: Verifier, request: _Request) -> Verification:
    """Rebuild the URL that was signed, verify the request, and log the result."""

    def field(wanted: str) -> str:
        return ", ".join(value for name, value in request.headers if name == wanted)

    def check(target: str) -> Verification:
        url = f"{request.scheme}://{host}{target}" if target.startswith("/") else target
        return verifier.verify(request.method, url, request.headers, peer=request.peer)

    path = quote(request.decoded_path, _PATH_CHARACTERS)
    is_rebuilt = not request.raw_target and not _PLAIN_PATH.fullmatch(path)
    target = request.raw_target or (f"{path}?{request.query}" if request.query else path)
    # Neither a path in the Host nor a "#" may make the application see another target than was signed.
    host, target = quote(field("host"), ":[]"), target.replace("#", "%23")
    # The application routes by the Host header, so the host of an absolute target must be ignored.
    target = _ORIGIN_OF_TARGET.sub("/", target)
    result = check(target)
    if result.reason is Reason.BAD_SIGNATURE and request.is_split and not request.query:
        result = check(f"{target}?")
        target += "" if result.reason is Reason.BAD_SIGNATURE else "?"
    if is_rebuilt and result.reason is Reason.BAD_SIGNATURE:
        result = _TARGET_LOST
    if logger.isEnabledFor(logging.INFO):
        line = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "remote_addr": request.peer,
            "method": request.method,
            "host": host,
            "request_uri" if request.raw_target else "uri": target,
            "crawler_request_id": field(REQUEST_ID_FIELD),
            "signature_agent": field("signature-agent"),
            "x_forwarded_for": field("x-forwarded-for"),
            "outcome": result.outcome,
            "reason": result.reason,
            "operator": result.operator,
        }
        logger.info("%s", json.dumps(line), extra={"verification": result})
    return result


def _build_challenge(result: Verification) -> tuple[HTTPStatus, list[tuple[str, str]], bytes]:
    """Return the status, headers and body of a response that asks for a signature."""
    status = HTTPStatus.TOO_MANY_REQUESTS if result.reason is Reason.REPLAYED else HTTPStatus.FORBIDDEN
    # The detail is left out, since it would reveal what this server's own fetches returned.
    body = f"This request needs a valid Web Bot Auth signature ({result.reason}).\n".encode()
    headers = {
        "Accept-Signature": ACCEPT_SIGNATURE,
        "Cache-Control": "no-store",
        "Content-Type": "text/plain",
        "Content-Length": str(len(body)),
    }
    return status, list(headers.items()), body
