"""Serves one client's connection: reads each request, and answers it or has it sent."""

import asyncio
import logging
import ssl
from contextlib import suppress
from typing import TYPE_CHECKING

from ucap.crawler.hop import Hop
from ucap.proxy import chromium, endpoints, headers, targets, websocket
from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.exchange import CutShort, Sender, SiteHungUp
from ucap.proxy.messages import BadMessage, Request, encode_response
from ucap.proxy.refusals import OwnResponse, Refusal

if TYPE_CHECKING:
    from ucap.proxy.server import Proxy

STRANGER_SECONDS = 30.0  # The wait for a request on a connection that has shown no password yet.
LINGER_SECONDS = 2.0
# Not logged: browsers always try without a password first, and keep repeating their background requests.
_ROUTINE_REASONS = ("wrong_password", "browser_background")

logger = logging.getLogger("ucap.proxy")


class Session:
    def __init__(self, proxy: "Proxy", client: Connection) -> None:
        self.client = client
        self.is_idle = True  # Whether closing now would cut no request short.
        self._proxy = proxy
        self._sender = Sender(proxy.dialer, client, proxy.refuse_if_stopping)
        self._tunnel: targets.Origin | None = None
        self._job: str | None = None
        self._may_continue = True
        self._idle_seconds = STRANGER_SECONDS

    async def serve(self) -> None:
        """Answer requests until the connection ends. It is cancelled if the client leaves."""
        try:
            with suppress(OSError):
                await self._serve_request()
                while self._may_continue and not self._proxy.is_stopping:
                    await self._serve_request()
                self._sender.close()
                await self._close()
        except Exception:
            logger.exception("A connection failed.")
        finally:
            self._sender.close()
            self.client.abort()

    async def _serve_request(self) -> None:
        self.is_idle = True
        try:
            request = await self.client.read_request(self._idle_seconds)
        except BadMessage as error:
            self._refuse(None, Refusal("bad_request", str(error)))
            return
        self.is_idle = False
        try:
            await self._dispatch(request)
        except (SiteHungUp, CutShort):
            raise  # The client sees its connection end, as it would have without a proxy.
        except Exception as error:
            self._sender.close()
            self._refuse(request, error)
        self._may_continue = self._may_continue and self._can_read_after(request)
        await self.client.drain()

    def _can_read_after(self, request: Request) -> bool:
        """Return whether the next bytes from the client are the start of another request."""
        reader = self.client.reader
        return request.keeps_alive and not reader.is_in_body and not reader.has_lost_data

    async def _dispatch(self, request: Request) -> None:
        self._proxy.refuse_if_full()
        if not self._tunnel:
            if request.target.startswith(b"/"):
                self._respond(request, endpoints.build_page(self._proxy, request))
                return
            self._job = headers.read_job(request.fields.get(b"proxy-authorization"), self._proxy.password)
            self._idle_seconds = SILENCE_SECONDS
            if request.method == b"CONNECT":
                await self._open_tunnel(request)
                return
        await self._forward(request)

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

    async def _forward(self, request: Request) -> None:
        if chromium.is_background_request(request):
            raise Refusal("browser_background", "The browser made this request for itself, not for a page.")
        self._proxy.has_had_requests = True
        method = targets.parse_method(request.method)
        origin, url = targets.parse_request_url(request.target, request.fields.get(b"host"), self._tunnel)
        headers.remove_password(request, self._proxy.password)
        crawler = self._proxy.crawler
        hop = Hop(crawler, method, str(url), header=request.get, timeout=crawler.max_host_wait, job=self._job)
        response = await self._sender.send(hop, origin, request)
        self._proxy.metrics.count_response(response.status)
        if response.status != 101:
            request.keeps_alive = self._can_read_after(request) and not self._proxy.is_stopping
            usage = headers.build_usage_headers(hop.get_usage(response.get))
            await self._sender.relay_response(self.client, request, response, usage)
            return
        websocket.accept_upgrade(self.client, request, response)
        self._may_continue = False
        await websocket.relay(
            self.client, self._sender.connection, lambda: not self._proxy.is_stopping and hop.is_allowed()
        )

    def _refuse(self, request: Request | None, error: Exception) -> None:
        refusal = Refusal.from_error(error)
        if refusal.reason == "internal_error":
            logger.error("A request failed.", exc_info=error)
        elif refusal.reason not in _ROUTINE_REASONS:
            logger.info("Refused (%s): %s", refusal.reason, refusal.detail)
        self._proxy.metrics.refusals.labels(refusal.reason).inc()
        self._respond(request, refusal.build_response())

    def _respond(self, request: Request | None, response: OwnResponse) -> None:
        is_busy = self._proxy.is_stopping or self._proxy.is_full
        self._may_continue = request is not None and self._can_read_after(request) and not is_busy
        is_head = request is not None and request.method == b"HEAD"
        self.client.write(response.encode(with_body=not is_head, is_last=not self._may_continue))

    async def _close(self) -> None:
        if self.client.reader.is_in_body or self.client.has_unread_data:
            # Closing while the client still sends would reset the connection, and could lose our answer.
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while await self.client.read():
                        pass
        await self.client.close()
