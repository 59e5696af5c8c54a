"""A Scrapy add-on that checks, records and signs each download."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, Self

import scrapy.crawler
from scrapy import Request, exceptions, signals
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.core.engine import EngineState
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import Settings
from scrapy.utils.misc import load_object
from twisted.internet.error import ConnectError
from twisted.web.client import RequestGenerationFailed

from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import (
    CrawlerError,
    Disallowed,
    Excluded,
    HostPaused,
    NoLease,
    RobotsUnavailable,
    SpoolError,
    Unsignable,
    UseRefused,
)
from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, MAX_BYTES, RobotsResponse
from ucap.crawler.scrapy_queue import (
    DOWNLOADER_WAIT,
    INNER_QUEUE_SETTING,
    PauseMiddleware,
    Postponed,
    PriorityQueue,
    get_origin,
)
from ucap.crawler.sending import build_robots_headers, send_async
from ucap.crawler.sleep import LONGEST_SLEEP
from ucap.crawler.twisted_pool import sign_requests
from ucap.crawler.unsigned import require_signature
from ucap.urls import InvalidURL

_OVERRIDE_PRIORITY = 100
_PAUSE_MIDDLEWARE_ORDER = 990
_OFFLINE_SCHEMES = ("data", "file")
_ROUTE_KEYS = ("proxy", "proxy_headers", "bindaddress")
_HOST_ERRORS = (
    exceptions.CannotResolveHostError,
    exceptions.DownloadConnectionRefusedError,
    exceptions.DownloadFailedError,
    exceptions.DownloadTimeoutError,
    ConnectError,
)
_STATS = {
    Excluded: "excluded",
    UseRefused: "use_refused",
    Disallowed: "disallowed",
    RobotsUnavailable: "robots_unavailable",
    HostPaused: "host_paused",
    NoLease: "no_lease",
    SpoolError: "spool_full",
}

_current: ContextVar[tuple[Hop, bool]] = ContextVar("ucap_download")

logger = logging.getLogger("ucap")


class Addon:
    """Runs a `Crawler` while the spider is open, and puts every download through it."""

    crawler: Crawler

    def __init__(self, scrapy_crawler: scrapy.crawler.Crawler) -> None:
        scrapy_crawler.signals.connect(self._open, signals.spider_opened)
        scrapy_crawler.signals.connect(self._close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, scrapy_crawler: scrapy.crawler.Crawler) -> Self:
        return cls(scrapy_crawler)

    def update_settings(self, settings: Settings) -> None:
        for name in ("UCAP_PORTAL_URL", "UCAP_FLEET_TOKEN", "UCAP_SPOOL_DIR"):
            if not settings[name]:
                raise ValueError(f"The UCAP add-on needs the setting {name}.")
        is_asyncio = "asyncio" in (settings["TWISTED_REACTOR"] or "")
        if not (is_asyncio and settings.getbool("TWISTED_REACTOR_ENABLED", True)):
            raise ValueError("The UCAP add-on needs Scrapy's default, Twisted's asyncio reactor.")
        self.crawler = Crawler(
            settings["UCAP_PORTAL_URL"],
            settings["UCAP_FLEET_TOKEN"],
            spool_dir=settings["UCAP_SPOOL_DIR"],
            **settings.getdict("UCAP_OPTIONS"),
        )
        for name in ("DOWNLOAD_HANDLERS", "DOWNLOAD_HANDLERS_BY_NAME"):
            handlers = {**settings.getdict(f"{name}_BASE"), **settings.getdict(name)}
            safe = {key: _choose_handler(key, handler) for key, handler in handlers.items()}
            settings.set(name, safe, _OVERRIDE_PRIORITY)
        if (queue := settings["SCHEDULER_PRIORITY_QUEUE"]) is not PriorityQueue:
            settings.set(INNER_QUEUE_SETTING, queue, _OVERRIDE_PRIORITY)
            settings.set("SCHEDULER_PRIORITY_QUEUE", PriorityQueue, _OVERRIDE_PRIORITY)
        settings.set_in_component_priority_dict(
            "DOWNLOADER_MIDDLEWARES", PauseMiddleware, _PAUSE_MIDDLEWARE_ORDER
        )

    async def _open(self) -> None:
        try:
            await self.crawler.__aenter__()
        except (CrawlerError, ValueError) as error:
            logger.error("The crawl cannot start. %s", error)
            stop = CloseSpider("ucap_failed")
            stop.error = True
            raise stop from error

    async def _close(self) -> None:
        await self.crawler.__aexit__()


class DownloadHandler(HTTP11DownloadHandler):
    """Checks, records and signs each download.

    A downloader middleware would be too early, because Scrapy queues requests after those have run.
    """

    def __init__(self, crawler: scrapy.crawler.Crawler) -> None:
        super().__init__(crawler)
        if (addon := crawler.get_addon(Addon)) is None:
            raise ValueError("Put ucap.scrapy.Addon in the ADDONS setting.")
        self._ucap = addon.crawler
        self._closing: asyncio.Task[None] | None = None
        sign_requests(self._pool, _current.get)  # Scrapy does not expose its pool. A new name raises.

    async def download_request(self, request: Request) -> Response:
        try:
            if self._is_scheduled(request):
                return await self._download_scheduled(request)
            return await self._send(self._create_hop(request, self._get_own_timeout(request)), request)
        except _Closing:
            raise _count_and_build_ignore(
                self.crawler, "interrupted", "The spider closed while it waited."
            ) from None
        except (CrawlerError, InvalidURL) as refusal:
            raise _count_and_build_ignore(self.crawler, _get_stat_name(refusal), str(refusal)) from refusal

    @cached_property
    def _pauses(self) -> PauseMiddleware:
        return PauseMiddleware.get_installed(self.crawler)

    def _is_scheduled(self, request: Request) -> bool:
        """Return whether the request came from the scheduler, and so can be put back there.

        A download that a pipeline or a callback awaits cannot.
        """
        if self._pauses.has_queue:
            return request in self._pauses.dequeued
        return request.callback is not NO_CALLBACK

    def _get_own_timeout(self, request: Request) -> float | None:
        """Return the request's `download_timeout`, unless that is only the project's default."""
        timeout: float | None = request.meta.get("download_timeout")
        return None if timeout == self.crawler.settings.getfloat("DOWNLOAD_TIMEOUT") else timeout

    def _create_hop(self, request: Request, timeout: float | None = None) -> Hop:
        return Hop(
            self._ucap,
            request.method,
            request.url,
            _get_header(request, "Host"),
            partial(_join_header, request),
            timeout=timeout,
        )

    async def _download_scheduled(self, request: Request) -> Response:
        """Download a request, or hand it back to the scheduler if it cannot be sent for now."""
        try:
            return await self._send_when_unpaused(request)
        except (NoLease, SpoolError) as refusal:
            # No other request can be sent either, so going on would only empty the queue.
            if not (isinstance(refusal, _Closing) or self._closing):
                logger.error("The crawl cannot go on. %s", refusal)
                close = self.crawler.engine.close_spider_async(
                    reason=f"ucap_{_get_stat_name(refusal)}", error=True
                )
                self._closing = asyncio.create_task(close)
            if self._pauses.has_queue:
                raise self._count_postponed(refusal) from refusal
            self.crawler.engine.crawl(request.replace(dont_filter=True))
            raise

    async def _send_when_unpaused(self, request: Request) -> Response:
        origin = get_origin(request)
        while True:
            hop = self._create_hop(request)
            hop.max_host_wait, hop.returns_later = DOWNLOADER_WAIT, True
            try:
                response = await self._send(hop, request)
            except HostPaused as refusal:
                if not self._pauses.pause(origin, refusal):
                    raise
                if self._pauses.has_queue:
                    raise self._count_postponed(refusal) from refusal
            else:
                self._pauses.record_response(origin, response.status)
                return response
            while self._pauses.is_paused(origin):
                self._stop_if_closing()
                await asyncio.sleep(LONGEST_SLEEP)

    def _count_postponed(self, refusal: CrawlerError) -> Postponed:
        self.crawler.stats.inc_value("ucap/postponed")
        return Postponed(str(refusal))

    async def _send(self, hop: Hop, request: Request) -> Response:
        download = super().download_request

        async def transmit() -> Response:
            token = _current.set((hop, not request.meta.get("proxy")))
            try:
                with require_signature(hop, "Scrapy", _is_unwritable), _duplicate_host_header(request, hop):
                    response = await download(request)
                request.meta["ucap_usage"] = hop.get_usage(partial(_join_header, response))
                return response
            finally:
                _current.reset(token)
                request.meta["ucap_request_uuid"] = hop.request_uuid

        fetch_robots = partial(self._fetch_robots, request)
        return await send_async(hop, transmit, fetch_robots, _HOST_ERRORS, self._stop_if_closing)

    async def _fetch_robots(self, cause: Request, hop: Hop) -> RobotsResponse:
        meta = {key: cause.meta[key] for key in _ROUTE_KEYS if key in cause.meta}
        meta |= {"download_timeout": FETCH_SECONDS, "download_maxsize": 32 * MAX_BYTES}
        request = Request(str(hop.connect_url), headers=build_robots_headers(hop), meta=meta)
        if meta.get("proxy") and (credentials := cause.headers.get("Proxy-Authorization")):
            request.headers["Proxy-Authorization"] = credentials
        response = await self._send(hop, request)
        return RobotsResponse(response.status, partial(_get_header, response), response.body)

    def _stop_if_closing(self) -> None:
        """Raise `_Closing` if the spider is closing, or Scrapy could wait hours for its downloads."""
        if self.crawler.engine.state is EngineState.SPIDER_CLOSING:
            raise _Closing


class Blocked(BaseDownloadHandler):
    """Replaces each download handler that would use the network without signing."""

    async def download_request(self, request: Request) -> Response:
        refusal = Unsignable("Only ucap.scrapy.DownloadHandler can sign a download.")
        raise _count_and_build_ignore(self.crawler, "unsignable", str(refusal)) from refusal


class _Closing(NoLease):
    """The spider closed while the request was waiting."""


def _choose_handler(key: str, handler: Any) -> Any:
    """Return the handler to use in place of a configured one, so that nothing is sent unsigned."""
    if handler is None or key in _OFFLINE_SCHEMES:
        return handler
    if key in ("ftp", "ftps", "s3"):  # Loading these needs optional packages.
        return Blocked
    if (loaded := load_object(handler)) is HTTP11DownloadHandler:
        return DownloadHandler
    if isinstance(loaded, type) and issubclass(loaded, DownloadHandler):
        return loaded
    if key in ("http", "https"):
        raise ValueError(
            f"{handler} does not sign. Remove it, or derive it from ucap.scrapy.DownloadHandler."
        )
    return Blocked


@contextmanager
def _duplicate_host_header(request: Request, hop: Hop) -> Iterator[None]:
    """Give the request two Host headers, so that Twisted refuses to send it unless it is signed.

    Signing removes one. The other adapters' placeholder would not work, since Twisted cleans up bad values.
    """
    given = request.headers.get("Host")
    request.headers["Host"] = [given or hop.host] * 2
    try:
        yield
    finally:
        del request.headers["Host"]
        if given:
            request.headers["Host"] = given


def _is_unwritable(error: Exception) -> bool:
    return isinstance(error, RequestGenerationFailed)


def _get_stat_name(refusal: Exception) -> str:
    return next((name for error, name in _STATS.items() if isinstance(refusal, error)), "unsignable")


def _get_header(message: Request | Response, name: str) -> str | None:
    value = message.headers.get(name)
    return value.decode("latin-1") if value else None


def _join_header(message: Request | Response, name: str) -> str | None:
    return b", ".join(message.headers.getlist(name)).decode("latin-1") if name in message.headers else None


def _count_and_build_ignore(crawler: scrapy.crawler.Crawler, kind: str, message: str) -> IgnoreRequest:
    """Count a refused request in the crawl's stats, and return the exception to raise for it."""
    crawler.stats.inc_value(f"ucap/{kind}")
    logger.debug("Not sent: %s", message)
    return IgnoreRequest(message)
