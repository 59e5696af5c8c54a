"""httpx clients and transports that check, record and sign each request."""

from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from typing import Any, cast

import httpx

from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import TurnTimeout
from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots, read_robots_async, send, send_async
from ucap.crawler.unsigned import PLACEHOLDER, make_missed_hook_error, require_signature
from ucap.urls import InvalidURL

_HOST_ERRORS = (httpx.NetworkError, httpx.ConnectTimeout, httpx.ReadTimeout, httpx.RemoteProtocolError)
# The `pool` timeout bounds the wait for a turn. httpx's default, not being the caller's, bounds nothing.
_HTTPX_TIMEOUT = httpx.Timeout(5.0).as_dict()
_TIMEOUT = httpx.Timeout(5.0, pool=None)


class Client(httpx.Client):
    """An `httpx.Client` that signs through every transport, those of proxies and mounts included."""

    def __init__(self, crawler: Crawler, **options: Any) -> None:
        super().__init__(**{"timeout": _TIMEOUT, **options})
        _wrap_transports(self, Transport, crawler)

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        return _require_request_uuid(super().send(request, **options))


class AsyncClient(httpx.AsyncClient):
    """The asynchronous counterpart of `Client`."""

    def __init__(self, crawler: Crawler, **options: Any) -> None:
        super().__init__(**{"timeout": _TIMEOUT, **options})
        _wrap_transports(self, AsyncTransport, crawler)

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        return _require_request_uuid(await super().send(request, **options))


class Transport(httpx.BaseTransport):
    """Wraps another transport, and checks, records and signs each request that it sends."""

    ignored_timeout: object = _HTTPX_TIMEOUT

    def __init__(self, crawler: Crawler, transport: httpx.BaseTransport | None = None) -> None:
        self._crawler = crawler
        self._inner = httpx.HTTPTransport() if transport is None else transport
        self._route = _Route(type(self._inner).handle_request is httpx.HTTPTransport.handle_request)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        with _raise_pool_timeout(request):
            return self._send(_create_hop(self._crawler, request, self.ignored_timeout), request)

    def close(self) -> None:
        self._inner.close()

    def _send(self, hop: Hop, request: httpx.Request) -> httpx.Response:
        def trace(event: str, info: dict[str, Any]) -> None:
            if callers_trace := request.extensions.get("trace"):
                callers_trace(event, info)
            if tracer.handle_event(event, info):
                _set_headers(info["request"], send(hop, hop.sign, fetch_robots, ()))

        def transmit() -> httpx.Response:
            with require_signature(hop, "httpcore"):
                response = self._inner.handle_request(tracer.build_request(trace))
            return tracer.record_response(response)

        def fetch_robots(robots_hop: Hop) -> RobotsResponse:
            with closing(self._send(robots_hop, _build_robots_request(robots_hop, request))) as response:
                body = read_robots(cast(httpx.SyncByteStream, response.stream))
                return RobotsResponse(response.status_code, response.headers.get, body)

        tracer = _RequestTracer(hop, self._route, request)
        return send(hop, transmit, fetch_robots, _HOST_ERRORS)


class AsyncTransport(httpx.AsyncBaseTransport):
    """The asynchronous counterpart of `Transport`."""

    ignored_timeout: object = _HTTPX_TIMEOUT

    def __init__(self, crawler: Crawler, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._crawler = crawler
        self._inner = httpx.AsyncHTTPTransport() if transport is None else transport
        own_handler = httpx.AsyncHTTPTransport.handle_async_request
        self._route = _Route(type(self._inner).handle_async_request is own_handler)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        with _raise_pool_timeout(request):
            return await self._send(_create_hop(self._crawler, request, self.ignored_timeout), request)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _send(self, hop: Hop, request: httpx.Request) -> httpx.Response:
        async def trace(event: str, info: dict[str, Any]) -> None:
            if callers_trace := request.extensions.get("trace"):
                await callers_trace(event, info)
            if tracer.handle_event(event, info):
                _set_headers(info["request"], await send_async(hop, sign, fetch_robots, ()))

        async def sign() -> dict[str, str]:
            return hop.sign()

        async def transmit() -> httpx.Response:
            with require_signature(hop, "httpcore"):
                response = await self._inner.handle_async_request(tracer.build_request(trace))
            return tracer.record_response(response)

        async def fetch_robots(robots_hop: Hop) -> RobotsResponse:
            async with aclosing(
                await self._send(robots_hop, _build_robots_request(robots_hop, request))
            ) as reply:
                body = await read_robots_async(cast(httpx.AsyncByteStream, reply.stream))
                return RobotsResponse(reply.status_code, reply.headers.get, body)

        tracer = _RequestTracer(hop, self._route, request)
        return await send_async(hop, transmit, fetch_robots, _HOST_ERRORS)


class _Route:
    """Tracks whether a transport connects directly or through a proxy, which httpx does not expose."""

    def __init__(self, is_traced: bool) -> None:
        self.is_traced = is_traced
        self._direct: set[bool] = set()

    def record_connection(self, url: httpx.URL, host: str, port: int) -> None:
        default_port = 443 if url.scheme == "https" else 80
        self._direct.add((host, port) == (url.raw_host.decode(), url.port or default_port))

    def local_address(self, response: httpx.Response) -> str | None:
        """Return the address that the site saw, or None if the connection may be through a proxy."""
        if self._direct == {True} and (stream := response.extensions.get("network_stream")):
            with suppress(OSError):  # already closed
                if address := stream.get_extra_info("client_addr"):
                    return str(address[0])
        return None


class _RequestTracer:
    """Follows one request through the inner transport, by httpcore's `trace` extension."""

    def __init__(self, hop: Hop, route: _Route, request: httpx.Request) -> None:
        self._hop = hop
        self._route = route
        self._request = request
        self._was_written = self._tunnelling = False
        self._response_head: tuple[Any, ...] = ()

    def build_request(self, trace: object) -> httpx.Request:
        """Return a copy of the request to send, so that a redirect does not inherit its signature."""
        request, extensions = self._request, {**self._request.extensions, "trace": trace}
        copy = httpx.Request(
            request.method, request.url, headers=request.headers, stream=request.stream, extensions=extensions
        )
        # Another transport may send no event, so its request is signed now.
        copy.headers.update(PLACEHOLDER if self._route.is_traced else self._hop.sign())
        return copy

    def handle_event(self, event: str, info: dict[str, Any]) -> bool:
        """Handle a trace event, and return whether httpcore is about to send the request again.

        The first transmission is signed here. For a retry, the caller must wait for a new slot and sign it.
        """
        if event.endswith(".connect_tcp.started"):
            self._route.record_connection(self._request.url, info["host"], info["port"])
        elif event.endswith(".receive_response_headers.complete") and not self._tunnelling:
            self._response_head = info["return_value"]
        elif event.endswith(".send_request_headers.started"):
            self._tunnelling = info["request"].method == b"CONNECT" and self._request.method != "CONNECT"
            if self._tunnelling:
                return False
            if self._was_written:
                self._record_earlier_response()
                return True
            _set_headers(info["request"], self._hop.sign() if self._route.is_traced else self._hop.recheck())
            self._was_written = True
        return False

    def record_response(self, response: httpx.Response) -> httpx.Response:
        self._hop.local_address = self._route.local_address(response)
        self._hop.record_response(response.status_code, response.headers.get("Retry-After"))
        response.extensions["request_uuid"] = self._hop.request_uuid
        response.extensions["usage"] = self._hop.get_usage(response.headers.get)
        return response

    def _record_earlier_response(self) -> None:
        head, self._response_head = self._response_head, ()
        if head:  # HTTP/1.1 and HTTP/2 give its parts in different places.
            status = next(part for part in head if isinstance(part, int))
            headers = next(part for part in head if isinstance(part, list))
            self._hop.record_response(status, httpx.Headers(headers).get("Retry-After"))


def _wrap_transports(client: Any, signing_class: type[Transport | AsyncTransport], crawler: Crawler) -> None:
    def wrap(inner: Any) -> Any:
        # A second wrapper would record a request that never leaves.
        if inner is None or isinstance(inner, signing_class):
            return inner
        transport = signing_class(crawler, inner)
        transport.ignored_timeout = (
            None  # These clients have another default, so any timeout is the caller's.
        )
        return transport

    # httpx does not expose the transports that it makes for proxies. If these names change, this raises.
    client._transport = wrap(client._transport)
    client._mounts = {where: wrap(inner) for where, inner in client._mounts.items()}


def _require_request_uuid(response: httpx.Response) -> httpx.Response:
    if "request_uuid" not in response.extensions:
        raise make_missed_hook_error("httpx")
    return response


@contextmanager
def _raise_pool_timeout(request: httpx.Request) -> Iterator[None]:
    try:
        yield
    except TurnTimeout as error:
        raise httpx.PoolTimeout(str(error), request=request) from error


def _create_hop(crawler: Crawler, request: httpx.Request, ignored_timeout: object) -> Hop:
    timeouts = request.extensions.get("timeout", {})
    timeout = None if timeouts == ignored_timeout else timeouts.get("pool")
    url, target = request.url, request.extensions.get("target", request.url.raw_path)
    target = target.decode("latin-1") if isinstance(target, bytes) else target
    try:
        connect_url = f"{url.scheme}://{url.netloc.decode()}{target}"
        return Hop(
            crawler,
            request.method,
            connect_url,
            request.headers.get("Host"),
            request.headers.get,
            timeout=timeout,
        )
    except InvalidURL as error:
        # A redirect can lead anywhere, so this is raised as httpx would raise it.
        kind = httpx.LocalProtocolError if url.scheme in ("http", "https") else httpx.UnsupportedProtocol
        raise kind(str(error), request=request) from error


def _build_robots_request(hop: Hop, cause: httpx.Request) -> httpx.Request:
    url = httpx.URL(str(hop.connect_url))
    extensions = {"timeout": httpx.Timeout(FETCH_SECONDS, pool=None).as_dict()}
    if url.host == cause.url.host and "sni_hostname" in cause.extensions:
        extensions["sni_hostname"] = cause.extensions["sni_hostname"]
    return httpx.Request("GET", url, headers=build_robots_headers(hop), extensions=extensions)


def _set_headers(outgoing: Any, headers: dict[str, str]) -> None:
    names = {name.lower().encode() for name in headers}
    kept = [field for field in outgoing.headers if field[0].lower() not in names]
    outgoing.headers = kept + [(name.encode(), value.encode()) for name, value in headers.items()]
