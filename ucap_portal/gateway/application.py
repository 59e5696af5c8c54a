"""Takes each request through its steps: receive the body, run Django in a thread, and send the response."""

import asyncio
import io
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any
from wsgiref.types import WSGIApplication

from django.core.handlers.wsgi import WSGIRequest
from granian.rsgi.types import RSGIProtocolClosed

from apps.core.http.errors import error_response
from apps.core.http.middleware import add_response_headers, forwarded_client
from apps.core.problems import Busy
from apps.core.rate_limits import address_key
from ucap_portal.gateway.environ import build_environ
from ucap_portal.gateway.pools import Pool, PoolBusyError, choose_pool
from ucap_portal.gateway.request_body import BUFFERED_BYTES, RequestBody
from ucap_portal.metrics import calls as metrics

# A response is produced, and sent, about this much at a time.
CHUNK_BYTES = 64 * 1024
# The sockets' buffers hold megabytes, so a client that reads slowly can seem to read nothing for minutes.
MAX_STALL_SECONDS = 300


class Gateway:
    """The RSGI application."""

    def __init__(self, application: WSGIApplication, on_shutdown: Callable[[], None] | None = None) -> None:
        self._application, self._on_shutdown = application, on_shutdown

    def __rsgi_del__(self, *args: Any) -> None:
        """Run `on_shutdown`. Granian calls this once it has stopped serving."""
        if self._on_shutdown:
            self._on_shutdown()

    async def __call__(self, scope: Any, protocol: Any) -> None:
        environ = build_environ(scope)
        body_has_arrived = await _attach_body(environ, protocol)
        pool = choose_pool(scope.path, body_has_arrived=body_has_arrived)
        client = address_key(forwarded_client(environ))
        environ[metrics.QUEUED_AT] = perf_counter()
        call = _Call(self._application, environ)
        try:
            chunk = await pool.run(client, call.start)
        except PoolBusyError:
            _send_busy_response(environ, protocol, pool)
            return
        finally:
            environ["wsgi.input"].close()
        if call.is_closed:
            protocol.write_bytes(call.status, call.headers, chunk)
        else:
            await _stream(call, chunk, protocol.writer(call.status, call.headers), pool, client)


class _Call:
    """One call of a WSGI application. Its methods run in a pool, not always in the same thread."""

    status: int
    headers: list[tuple[str, str]]
    _response: Iterable[bytes]

    def __init__(self, application: WSGIApplication, environ: dict[str, Any]) -> None:
        self._application, self._environ = application, environ
        self.is_closed = False

    def start(self) -> bytes:
        """Run the view, and return the first chunk of its response."""
        self._response = self._application(self._environ, self._start_response)
        self._parts = iter(self._response)
        if getattr(self._response, "streaming", True):
            return self.read()
        content = b"".join(self._parts)
        self.close()
        return content

    def read(self) -> bytes:
        """Return the next chunk, and close the call after the last one or an error."""
        chunk, has_more = b"", False
        try:
            for part in self._parts:
                chunk += part
                if has_more := len(chunk) >= CHUNK_BYTES:
                    break
        finally:
            if not has_more:
                self.close()
        return chunk

    def close(self) -> None:
        self.is_closed = True
        if close := getattr(self._response, "close", None):
            close()

    def _start_response(self, status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
        self.status, self.headers = int(status[:3]), headers


async def _attach_body(environ: dict[str, Any], protocol: Any) -> bool:
    """Set `wsgi.input`, and return whether it can be read without waiting for the client."""
    declared = int(environ.get("CONTENT_LENGTH") or 0)
    # Only in HTTP/2 can a body come with neither header.
    if not declared and "HTTP_TRANSFER_ENCODING" not in environ and environ["SERVER_PROTOCOL"] != "HTTP/2":
        environ["wsgi.input"] = io.BytesIO()
        return True
    body = RequestBody(protocol.reader())
    environ["wsgi.input"] = io.BufferedReader(body)
    # A view may refuse a larger one unread.
    if declared <= BUFFERED_BYTES:
        await body.fill_buffer()
    return body.has_ended


async def _stream(call: _Call, chunk: bytes, writer: Any, pool: Pool, client: str) -> None:
    """Send a long response, with no thread held while the client reads."""
    try:
        while True:
            for start in range(0, len(chunk), CHUNK_BYTES):
                async with asyncio.timeout(MAX_STALL_SECONDS):
                    await writer.write_bytes(chunk[start : start + CHUNK_BYTES])
            if call.is_closed:
                return
            chunk = await pool.run(client, call.read, may_refuse=False)
    except Exception as error:
        # Abort the connection, or the client would take a partial file for a complete one.
        writer.abort()
        if not isinstance(error, TimeoutError | RSGIProtocolClosed):
            raise
    finally:
        if not call.is_closed:
            await pool.run(client, call.close, may_refuse=False)


def _send_busy_response(environ: dict[str, Any], protocol: Any, pool: Pool) -> None:
    request = WSGIRequest(environ)
    response = add_response_headers(lambda request: error_response(request, Busy(retry_after=5)))(request)
    metrics.count_busy(request, pool.name)
    protocol.write_bytes(response.status_code, list(response.items()), response.content)
