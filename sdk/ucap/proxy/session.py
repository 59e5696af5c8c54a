"""Serves one client's connection: reads each request, and answers it or has it sent."""

import asyncio
import logging
import ssl
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ucap.crawler.hop import Hop
from ucap.proxy import chromium, endpoints, headers, targets, websocket
from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.exchange import CutShort, Exchange, SiteHungUp
from ucap.proxy.http1 import Http1Stream
from ucap.proxy.http2_server import Http2Server
from ucap.proxy.messages import BadMessage, Request, encode_response
from ucap.proxy.pool import Pool
from ucap.proxy.refusals import OwnResponse, Refusal
from ucap.proxy.streams import Declined, Stream

if TYPE_CHECKING:
    from ucap.proxy.server import Proxy

STRANGER_SECONDS = 30.0  # The wait for a request on a connection that has shown no password yet.
LINGER_SECONDS = 2.0
# A site declines the requests that are on their way when it retires a connection, as nginx does after 1,000.
DECLINED_RETRIES = 3
# Not logged: browsers always try without a password first, and keep repeating their background requests.
_ROUTINE_REASONS = ("wrong_password", "browser_background")

logger = logging.getLogger("ucap.proxy")


class Session:
    def __init__(self, proxy: "Proxy", client: Connection) -> None:
        self.client = client
        self.is_idle = True  # Whether closing now would cut no request short.
        self._proxy = proxy
        self._pool = Pool(proxy.dialer)
        self._http2: Http2Server | None = None
        self._tunnel: targets.Origin | None = None
        self._job: str | None = None
        self._idle_seconds = STRANGER_SECONDS

    async def serve(self) -> None:
        """Answer requests until the connection ends. It is cancelled if the client leaves."""
        try:
            with suppress(OSError):
                while await self._serve_request() and not self._proxy.is_stopping:
                    if self._http2:
                        self.is_idle = False
                        await self._http2.serve()
                        break
                self._pool.close()
                await self._close()
        except Exception:
            logger.exception("A connection failed.")
        finally:
            self._pool.close()
            self.client.abort()

    def stop(self) -> None:
        """Have the connection closed as soon as that would cut no request short."""
        if self._http2:
            self._http2.stop()
        elif self.is_idle:
            self.client.start_closing()

    async def _serve_request(self) -> bool:
        """Answer one HTTP/1.1 request, and return whether the connection can be used further."""
        self.is_idle, stream = True, Http1Stream(self.client)
        try:
            request = await self.client.read_request(self._idle_seconds)
        except BadMessage as error:
            await self._refuse(stream, Request(), Refusal("bad_request", str(error)))
            return False
        self.is_idle = False
        await self._answer(stream, request)
        return stream.can_read_after(request)

    async def _answer(self, stream: Stream, request: Request) -> None:
        try:
            await self._dispatch(stream, request)
        except (SiteHungUp, CutShort, Declined):
            raise  # The client sees its connection or stream end, as it would have without a proxy.
        except Exception as error:
            await self._refuse(stream, request, error)

    async def _dispatch(self, stream: Stream, request: Request) -> None:
        self._proxy.refuse_if_full()
        if not self._tunnel:
            if request.target.startswith(b"/"):
                await self._respond(stream, request, endpoints.build_page(self._proxy, request))
                return
            self._job = headers.read_job(request.fields.get(b"proxy-authorization"), self._proxy.password)
            self._idle_seconds = SILENCE_SECONDS
            if request.method == b"CONNECT":
                await self._open_tunnel(request)
                return
        await self._forward(stream, request)

    async def _open_tunnel(self, request: Request) -> None:
        """Accept a CONNECT. Nothing is sent to the site until a request has been read from the tunnel."""
        origin = targets.parse_connect_target(request.target)
        request.keeps_alive = request.length == 0 and not self.client.has_unread_data
        if not request.keeps_alive:
            raise Refusal("bad_request", "Wait for the answer to CONNECT before sending more.")
        self.client.write(encode_response(200, b"Connection established", []))
        self.is_idle = True
        try:
            if await self.client.peek_for_tls():
                await self.client.start_tls(self._proxy.authority.get_context(origin.host))
            else:  # Browsers tunnel ws://, and Node tunnels http:// too.
                origin = targets.parse_connect_target(request.target, "http")
        except OSError as error:
            if isinstance(error, ssl.SSLError):
                message = "A client's TLS for %s failed (%s). Does it trust %s?"
                logger.warning(message, origin.host, error.reason, self._proxy.authority.certificate_path)
            raise CutShort from error
        self._tunnel = origin
        if self.client.is_http2:
            self._http2 = Http2Server(self.client, self._answer, self._refuse)
            # For a client that sends one request at a time, HTTP/2 to the site would only cost more.
            self._pool.offers_http2 = True

    async def _forward(self, stream: Stream, request: Request) -> None:
        self._proxy.refuse_if_stopping()
        if chromium.is_background_request(request):
            raise Refusal("browser_background", "The browser made this request for itself, not for a page.")
        self._proxy.has_had_requests = True
        method = targets.parse_method(request.method)
        origin, url = targets.parse_request_url(request.target, request.fields.get(b"host"), self._tunnel)
        headers.remove_password(request, self._proxy.password)
        for retries_left in reversed(range(1 + DECLINED_RETRIES)):
            try:
                await self._exchange(stream, request, method, origin, str(url))
                return
            except Declined as declined:
                # A body has been passed on as it came, so only the client can send it again.
                if not (retries_left and declined.is_temporary and request.length == 0):
                    raise

    async def _exchange(
        self, stream: Stream, request: Request, method: str, origin: targets.Origin, url: str
    ) -> None:
        crawler = self._proxy.crawler
        hop = Hop(crawler, method, url, header=request.get, timeout=crawler.max_host_wait, job=self._job)
        with closing(Exchange(self._pool, stream, request, self._proxy.refuse_if_stopping)) as exchange:
            response = await exchange.send(hop, origin)
            self._proxy.metrics.count_response(response.status)
            if response.status != 101:
                request.keeps_alive = request.keeps_alive and not self._proxy.is_stopping
                usage = headers.build_usage_headers(hop.get_usage(response.get))
                await exchange.relay_response(stream, response, usage)
                return
            # No HTTP/2 request can be a handshake, so past this check both connections are HTTP/1.1.
            websocket.accept_upgrade(self.client, request, response)
            request.keeps_alive = False
            await websocket.relay(
                self.client, exchange.connection, lambda: not self._proxy.is_stopping and hop.is_allowed()
            )

    async def _refuse(self, stream: Stream, request: Request, error: Exception) -> None:
        refusal = Refusal.from_error(error)
        if refusal.reason == "internal_error":
            logger.error("A request failed.", exc_info=error)
        elif refusal.reason not in _ROUTINE_REASONS:
            logger.info("Refused (%s): %s", refusal.reason, refusal.detail)
        if refusal.reason == "wrong_password":
            self._proxy.has_refused_password = True
        self._proxy.metrics.refusals.labels(refusal.reason).inc()
        await self._respond(stream, request, refusal.build_response())

    async def _respond(self, stream: Stream, request: Request, response: OwnResponse) -> None:
        if self._proxy.is_stopping or self._proxy.is_full:
            request.keeps_alive = False
        await response.send(stream, request)

    async def _close(self) -> None:
        if self._http2 or self.client.reader.is_in_body or self.client.has_unread_data:
            # Closing while the client still sends would reset the connection, and could lose our answer.
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while await self.client.read():
                        pass
        await self.client.close()
