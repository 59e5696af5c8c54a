"""Transports that check, record and sign each request of an httpx client."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

import httpx

from ucap.addresses import is_public
from ucap.crawler.attempt import Attempt
from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import CrawlerError, StaleAttempt
from ucap.urls import InvalidURL


class Transport(httpx.BaseTransport):
    def __init__(self, crawler: Crawler, transport: httpx.BaseTransport | None = None) -> None:
        self._crawler = crawler
        self._inner = httpx.HTTPTransport() if transport is None else transport
        self._route = _Route()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        def trace(event: str, info: dict[str, Any]) -> None:
            if callers_trace := request.extensions.get("trace"):
                callers_trace(event, info)
            hop.observe(event, info)

        hop = _Hop(self._crawler, self._route, request, trace)
        with hop.guarded():
            return hop.answered(self._inner.handle_request(hop.request))

    def close(self) -> None:
        self._inner.close()


class AsyncTransport(httpx.AsyncBaseTransport):
    def __init__(self, crawler: Crawler, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._crawler = crawler
        self._inner = httpx.AsyncHTTPTransport() if transport is None else transport
        self._route = _Route()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        async def trace(event: str, info: dict[str, Any]) -> None:
            if callers_trace := request.extensions.get("trace"):
                await callers_trace(event, info)
            hop.observe(event, info)

        hop = _Hop(self._crawler, self._route, request, trace)
        with hop.guarded():
            return hop.answered(await self._inner.handle_async_request(hop.request))

    async def aclose(self) -> None:
        await self._inner.aclose()


class _Route:
    """Whether a transport connects straight to sites. httpx does not say, so its connections are watched."""

    def __init__(self) -> None:
        self._direct: set[bool] = set()

    def connecting(self, url: httpx.URL, host: str, port: int) -> None:
        default_port = 443 if url.scheme == "https" else 80
        self._direct.add((host, port) == (url.raw_host.decode(), url.port or default_port))

    def source_ip(self, response: httpx.Response) -> str | None:
        """The address that the site saw, if the socket can tell."""
        if self._direct == {True} and (stream := response.extensions.get("network_stream")):
            with suppress(OSError):  # already closed
                if address := stream.get_extra_info("client_addr"):
                    return _if_public(address[0])
        return None


class _Hop:
    """One request, followed through the inner transport by httpcore's `trace` extension."""

    _attempt: Attempt
    _status: int | None

    def __init__(self, crawler: Crawler, route: _Route, request: httpx.Request, trace: object) -> None:
        self._crawler = crawler
        self._route = route
        # A copy, or httpx would pass this hop's id and signature on to a redirect.
        self.request = httpx.Request(
            request.method,
            request.url,
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "trace": trace},
        )
        # The caller may send another host or target than the URL's. The site sees those.
        url, target = request.url, request.extensions.get("target", request.url.raw_path)
        target = target.decode("latin-1") if isinstance(target, bytes) else target
        self._dialled_url = f"{url.scheme}://{url.netloc.decode()}{target}"
        self._url = f"{url.scheme}://{request.headers.get('Host', url.netloc.decode())}{target}"
        try:
            self._check_dialled_url()
            self._prepare()
        except InvalidURL as error:
            # A redirect can lead anywhere, so this is raised as httpx would raise it.
            kind = httpx.LocalProtocolError if url.scheme in ("http", "https") else httpx.UnsupportedProtocol
            raise kind(str(error), request=request) from error

    def observe(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(".connect_tcp.started"):
            self._route.connecting(self.request.url, info["host"], info["port"])
        elif event.endswith(".send_request_headers.started"):
            self._tunnelling = info["request"].method == b"CONNECT"
            if not self._tunnelling:
                self._before_transmission(info["request"])
        elif event.endswith(".receive_response_headers.complete") and not self._tunnelling:
            self._status = next(part for part in info["return_value"] if isinstance(part, int))

    def answered(self, response: httpx.Response) -> httpx.Response:
        status = response.status_code if 100 <= response.status_code <= 999 else None
        self._attempt.finish(status, source_ip=self._route.source_ip(response))
        response.extensions["request_uuid"] = self._attempt.request_uuid
        return response

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, CrawlerError):
                self._end_attempt()
            else:
                self._attempt.finish()
            raise

    def _prepare(self) -> None:
        self._attempt = self._crawler.prepare(self.request.method, self._url, verbatim=True)
        self.request.headers.update(self._attempt.headers)
        self._sent = self._tunnelling = False
        self._status = None

    def _before_transmission(self, outgoing: Any) -> None:
        """The final check: the request has its connection, and nothing of it has been written."""
        self._check_dialled_url()
        if self._sent or self._is_stale():  # A retry beneath us, or a long wait for the pool.
            self._end_attempt()
            self._prepare()
            fresh = {name.lower().encode(): value.encode() for name, value in self._attempt.headers.items()}
            outgoing.headers = [(name, fresh.get(name.lower(), value)) for name, value in outgoing.headers]
        self._sent = True

    def _is_stale(self) -> bool:
        try:
            self._attempt.check()
        except StaleAttempt:
            return True
        return False

    def _check_dialled_url(self) -> None:
        if self._dialled_url != self._url:
            self._crawler.check(self._dialled_url)

    def _end_attempt(self) -> None:
        if self._sent:
            self._attempt.finish(self._status)
        else:
            self._attempt.cancel()


@lru_cache(maxsize=256)
def _if_public(address: str) -> str | None:
    return address if is_public(ip_address(address)) else None
