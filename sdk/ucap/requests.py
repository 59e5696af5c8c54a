"""A requests session and adapter that check, record and sign each request."""

import copy
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import requests
from requests.adapters import BaseAdapter, HTTPAdapter
from requests.structures import CaseInsensitiveDict
from urllib3 import HTTPConnectionPool, Timeout
from urllib3.connection import HTTPConnection
from urllib3.exceptions import HTTPError

from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import TurnTimeout, Unsignable
from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots, send
from ucap.crawler.unsigned import PLACEHOLDER, require_signature
from ucap.urls import InvalidURL

_SOCKS_CONNECTIONS: tuple[type, ...] = ()
if find_spec("socks"):  # PySocks is optional, and urllib3 warns of an import without it.
    from urllib3.contrib.socks import SOCKSConnection

    _SOCKS_CONNECTIONS = (SOCKSConnection,)


class Session(requests.Session):
    """A `requests.Session` that signs. It takes the options of `HTTPAdapter`, such as `max_retries`."""

    def __init__(self, crawler: Crawler, **options: Any) -> None:
        super().__init__()
        for prefix in ("http://", "https://"):
            self.mount(prefix, Adapter(crawler, **options))

    def get_adapter(self, url: str) -> BaseAdapter:
        adapter = super().get_adapter(url)
        if not isinstance(adapter, Adapter):
            raise Unsignable(f"{type(adapter).__name__} does not sign. Mount a ucap.requests.Adapter.")
        return adapter


class Adapter(HTTPAdapter):
    """An `HTTPAdapter` that checks, records and signs each request.

    urllib3 retries below `send`, so the work is done in subclasses of its pool and connection.
    """

    def __init__(self, crawler: Crawler, **options: Any) -> None:
        self._crawler = crawler
        super().__init__(**options)

    def send(self, request: requests.PreparedRequest, *arguments: Any, **options: Any) -> requests.Response:
        def get_header(name: str) -> str | None:
            value = request.headers.get(name)
            return value.decode("latin-1") if isinstance(value, bytes) else value

        names = ("stream", "timeout", "verify", "cert", "proxies")
        options |= dict(zip(names, arguments, strict=False))
        timeout = _get_connect_timeout(options.get("timeout"))
        try:
            hop = Hop(
                self._crawler,
                request.method or "",
                request.url or "",
                get_header("Host"),
                get_header,
                timeout=timeout,
            )
        except InvalidURL as error:
            raise requests.exceptions.InvalidURL(str(error), request=request) from error
        try:
            return self._send(hop, request, options)
        except TurnTimeout as error:
            raise requests.ConnectTimeout(str(error), request=request) from error

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        # Every pool passes through here, including a proxy's and that of a subclass with its own settings.
        pool.__class__ = _make_signing_pool_class(pool.__class__)
        return pool

    def _send(
        self, hop: Hop, request: requests.PreparedRequest, options: dict[str, Any]
    ) -> requests.Response:
        outgoing = copy.copy(request)
        outgoing.headers = request.headers.copy()
        outgoing.headers.update(PLACEHOLDER)
        token = _current.set(_Call(hop, partial(self._fetch_robots, options)))
        try:
            with require_signature(hop, "requests or urllib3"):
                response = super().send(outgoing, **options)
        except requests.RequestException as error:
            error.request = request
            raise
        finally:
            _current.reset(token)
        response.request = request
        vars(response).update(request_uuid=hop.request_uuid, usage=hop.get_usage(response.headers.get))
        return response

    def _fetch_robots(self, options: dict[str, Any], hop: Hop) -> RobotsResponse:
        request = requests.Request("GET", str(hop.connect_url), build_robots_headers(hop)).prepare()
        with self._send(hop, request, options | {"timeout": FETCH_SECONDS}) as response:
            body = read_robots(response.raw.stream(decode_content=False))
            return RobotsResponse(response.status_code, response.headers.get, body)


class _Call(NamedTuple):
    hop: Hop
    fetch_robots: Callable[[Hop], RobotsResponse]


_current: ContextVar[_Call] = ContextVar("ucap_call")


class _Pool(HTTPConnectionPool):
    def urlopen(self, *arguments: Any, **options: Any) -> Any:
        """Wait until the request may be sent, and send it. urllib3 calls this again for each retry."""
        hop, fetch_robots = _current.get()
        return send(hop, partial(super().urlopen, *arguments, **options), fetch_robots, (HTTPError,))


class _Connection(HTTPConnection):
    """Signs each request just before it is written, and records the response."""

    def request(  # type: ignore[override]
        self,
        method: str,
        url: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        hop = _current.get().hop
        if self.sock is None:
            self.connect()  # Plain HTTP would connect only after the final check.
        is_direct = self.proxy is None and not isinstance(self, _SOCKS_CONNECTIONS)
        hop.local_address = self.sock.getsockname()[0] if self.sock and is_direct else None
        signed = CaseInsensitiveDict({"Host": hop.host})
        signed.update(headers or {})
        signed.update(hop.sign(url))
        super().request(method, url, body, signed, **options)

    def getresponse(self) -> Any:
        response = super().getresponse()
        _current.get().hop.record_response(response.status, response.headers.get("Retry-After"))
        return response


def _get_connect_timeout(timeout: Any) -> float | None:
    """Return the seconds to connect in, from any form of timeout that requests takes."""
    if isinstance(timeout, Timeout):
        timeout = timeout.connect_timeout
    elif isinstance(timeout, tuple) and timeout:
        timeout = timeout[0]
    return timeout if isinstance(timeout, int | float) else None


@cache
def _make_signing_pool_class(pool: type[Any]) -> type[Any]:
    if issubclass(pool, _Pool):
        return pool
    connection = _make_subclass(_Connection, pool.ConnectionCls)
    return _make_subclass(_Pool, pool, ConnectionCls=connection)


def _make_subclass(mixin: type, base: type, **attributes: object) -> type:
    """Return a subclass with the mixin. It keeps the base's name, which urllib3 puts in its messages."""
    return type(base.__name__, (mixin, base), attributes)
