"""An aiohttp session that checks, records and signs each request."""

from collections.abc import Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from aiohttp.connector import Connection
from yarl import URL

from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import Unsignable
from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots_async, send_async
from ucap.crawler.unsigned import PLACEHOLDER, require_signature
from ucap.urls import InvalidURL

if not hasattr(ClientRequest, "send"):
    raise ImportError(f"ucap cannot sign the requests of aiohttp {aiohttp.__version__}.")

# aiohttp's own default has a total of 5 minutes, which would end a wait for the portal or for pacing.
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=300)
_ROBOTS_TIMEOUT = aiohttp.ClientTimeout(sock_connect=FETCH_SECONDS, sock_read=FETCH_SECONDS)
_HOST_ERRORS = (aiohttp.ClientConnectionError, aiohttp.ClientResponseError, TimeoutError)

# The hop that `middleware` has checked, and its request's method, URL and host at that time.
_checked: ContextVar[list[tuple[Hop, object]]] = ContextVar("ucap_checked")


def client_session(
    crawler: Crawler,
    *,
    middlewares: Sequence[ClientMiddlewareType] = (),
    request_class: type[ClientRequest] = ClientRequest,
    **options: Any,
) -> aiohttp.ClientSession:
    """Return a session that signs each request. It takes the options of `aiohttp.ClientSession`."""
    signing_class = type(request_class.__name__, (_Request, request_class), {"crawler": crawler})
    return aiohttp.ClientSession(
        middlewares=(*middlewares, middleware),
        request_class=signing_class,
        **{"timeout": _TIMEOUT, **options},
    )


async def middleware(request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
    """Check, pace and send one request.

    A request's own `middlewares=` replaces the session's, so that list must end with this function.
    """
    if not isinstance(request, _Request):
        raise Unsignable("This middleware works only in a session from ucap.aiohttp.client_session.")
    scheme = "https" if request.is_ssl() else "http"  # also for a WebSocket's handshake
    url = f"{scheme}://{request.url.host_port_subcomponent}{request.url.raw_path_qs}"
    try:
        hop = Hop(
            request.crawler, request.method, url, request.headers.get("Host"), partial(_join_header, request)
        )
    except InvalidURL as error:
        raise aiohttp.InvalidURL(request.url, str(error)) from error
    return await _send(hop, request, handler)


class _Request(ClientRequest):
    crawler: Crawler

    async def send(self, conn: Connection) -> ClientResponse:
        """Sign the request. aiohttp calls this once it has a connection, after every middleware."""
        checked = _checked.get([])
        hop, destination = checked.pop() if checked else (None, None)
        if hop is None or destination != _get_destination(self):
            raise Unsignable("A request's own `middlewares=` must end with ucap.aiohttp.middleware.")
        address = conn.transport.get_extra_info("sockname") if conn.transport else None
        # A subclass of the connector may hide a proxy, as those for SOCKS do.
        is_direct = not self.proxy and type(self.session.connector) is aiohttp.TCPConnector
        hop.local_address = address[0] if address and is_direct else None
        self.headers.update(hop.sign())
        return await super().send(conn)


async def _send(hop: Hop, request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
    async def transmit() -> ClientResponse:
        token = _checked.set([(hop, _get_destination(request))])
        request.headers.update(PLACEHOLDER)
        try:
            # aiohttp refuses the placeholder with a plain ValueError that does not quote it.
            with require_signature(hop, "aiohttp", lambda error: type(error) is ValueError):
                response = await handler(request)
        finally:
            _checked.reset(token)
        hop.record_response(response.status, response.headers.get("Retry-After"))
        vars(response)["usage"] = hop.get_usage(partial(_join_header, response))
        return response

    async def fetch_robots(robots_hop: Hop) -> RobotsResponse:
        url = URL(str(robots_hop.connect_url), encoded=True)
        async with request.session.get(
            url,
            headers=build_robots_headers(robots_hop),
            middlewares=[lambda fetch, handler: _send(robots_hop, _remove_credentials(fetch), handler)],
            allow_redirects=False,
            auto_decompress=False,
            raise_for_status=False,
            timeout=_ROBOTS_TIMEOUT,
            proxy=request.proxy,
            proxy_headers=_get_proxy_headers(request),
            ssl=request.ssl,
            server_hostname=request.server_hostname if url.host == request.url.host else None,
        ) as response:
            body = await read_robots_async(response.content.iter_any())
            return RobotsResponse(response.status, response.headers.get, body)

    return await send_async(hop, transmit, fetch_robots, _HOST_ERRORS)


def _join_header(message: ClientRequest | ClientResponse, name: str) -> str | None:
    return ", ".join(message.headers.getall(name)) if name in message.headers else None


def _get_destination(request: ClientRequest) -> object:
    return request.method, request.url, request.headers.get("Host")


def _remove_credentials(request: ClientRequest) -> ClientRequest:
    """Remove all but the basic headers from a request for robots.txt.

    The session adds its credentials to every request, and robots.txt may redirect to another site.
    """
    for name in set(request.headers):
        if name.lower() not in ("host", "accept", "accept-encoding", "user-agent"):
            request.headers.popall(name, None)
    return request


def _get_proxy_headers(request: ClientRequest) -> dict[str, str]:
    credentials = {"Proxy-Authorization": request.proxy_auth.encode()} if request.proxy_auth else {}
    return {**(request.proxy_headers or {}), **credentials}
