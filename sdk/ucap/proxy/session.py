"""Serves one client's connection: reads each request, and answers it or has it sent."""

import asyncio
import logging
import ssl
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import h11

from ucap.crawler.hop import Hop
from ucap.proxy import endpoints, headers, targets, websocket
from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.exchange import Sender, SiteHungUp
from ucap.proxy.headers import Fields
from ucap.proxy.refusals import Refusal

if TYPE_CHECKING:
    from ucap.proxy.server import Proxy

FIRST_REQUEST_SECONDS = 30.0  # A connection that has shown no password yet gets only this long.
LINGER_SECONDS = 2.0

logger = logging.getLogger("ucap.proxy")


class Session:
    def __init__(self, proxy: "Proxy", client: Connection) -> None:
        self.client = client
        self.is_idle = True  # Whether closing now would cut no request short.
        self._proxy = proxy
        self._sender = Sender(proxy.dialer, client, proxy.refuse_if_stopping)
        self._tunnel: targets.Origin | None = None
        self._job: str | None = None

    async def serve(self) -> None:
        """Answer requests until the connection ends. It is cancelled if the client leaves."""
        try:
            with suppress(OSError, h11.RemoteProtocolError):
                timeout = FIRST_REQUEST_SECONDS
                while await self._serve_request(timeout) and not self._proxy.is_stopping:
                    timeout = SILENCE_SECONDS
                self._sender.close()
                await self._close()
        except Exception:
            logger.exception("A connection failed.")
        finally:
            self._sender.close()
            self.client.abort()

    async def _serve_request(self, timeout: float) -> bool:
        """Answer one request, and return whether another may follow."""
        http, request = self.client.http, None
        try:
            if not (request := await self._receive_head(timeout)):
                return False
            self.is_idle = False
            await self._dispatch(request)
        except SiteHungUp:
            return False  # Clients know this of kept connections, and retry if it is safe.
        except Exception as error:
            self._sender.close()
            if http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
                raise  # Cutting the connection is the only way left to say that the response is not whole.
            self._refuse(request, error)
        if http is not self.client.http:  # A tunnel has opened.
            return True
        await self.client.drain()
        if http.our_state is not h11.DONE or http.their_state is not h11.DONE:
            return False
        http.start_next_cycle()
        self.is_idle = True
        return True

    async def _receive_head(self, timeout: float) -> h11.Request | None:
        try:
            async with asyncio.timeout(timeout):  # For the whole head, however slowly it comes.
                event = await self.client.receive(None)
        except h11.RemoteProtocolError as error:
            # h11's message may quote a header, and so a secret.
            raise Refusal(
                "bad_request", f"This is not valid HTTP/1.1: {str(error).partition(':')[0]}."
            ) from None
        except OSError:
            return None
        return event if isinstance(event, h11.Request) else None

    async def _dispatch(self, request: h11.Request) -> None:
        fields = headers.index_headers(request.headers.raw_items())
        headers.check_framing(request, fields)
        if not headers.has_body(fields):
            self.client.http.next_event()  # The end of the message.
        self._proxy.refuse_if_full()
        if not self._tunnel:
            if request.target.startswith(b"/"):
                self._respond(request, *endpoints.build_page(self._proxy, request, fields))
                return
            self._job = headers.read_job(fields.get(b"proxy-authorization"), self._proxy.password)
            if request.method == b"CONNECT":
                await self._open_tunnel(request, fields)
                return
        await self._forward(request, fields)

    async def _open_tunnel(self, request: h11.Request, fields: Fields) -> None:
        """Accept a CONNECT. Nothing is sent to the site until a request has been read from the tunnel."""
        origin = targets.parse_connect_target(request.target)
        if headers.has_body(fields) or self.client.has_unread_data:
            raise Refusal("bad_request", "Wait for the answer to CONNECT before sending more.")
        self.client.send(h11.Response(status_code=200, reason="Connection established", headers=[]))
        self.is_idle = True
        if await self.client.peek_for_tls():
            try:
                await self.client.start_tls(self._proxy.authority.get_context(origin.host))
            except ssl.SSLError as error:
                path = self._proxy.authority.certificate_path
                logger.warning(
                    "A client's TLS for %s failed (%s). Does it trust %s?", origin.host, error.reason, path
                )
                raise
        else:  # Browsers tunnel ws://, and Node tunnels http:// too.
            origin = targets.parse_connect_target(request.target, "http")
        self.client.restart_http()
        self._tunnel = origin

    async def _forward(self, request: h11.Request, fields: Fields) -> None:
        self._proxy.has_had_requests = True
        method = targets.parse_method(request.method)
        origin, url = targets.parse_request_url(request.target, fields.get(b"host"), self._tunnel)
        hop = Hop(
            self._proxy.crawler, method, str(url), header=partial(headers.get_text, fields), job=self._job
        )
        response, response_fields = await self._sender.send(hop, origin, request, fields)
        self._proxy.metrics.responses.labels(f"{response.status_code // 100}xx").inc()
        if response.status_code != 101:
            await self._sender.relay_response(self.client, response, response_fields)
            return
        websocket.accept_upgrade(self.client, fields, response, response_fields)
        await websocket.relay(
            self.client,
            self._sender.connection,
            lambda: not self._proxy.is_stopping and hop.is_allowed(),
        )

    def _refuse(self, request: h11.Request | None, error: Exception) -> None:
        refusal = Refusal.from_error(error)
        if refusal.reason == "internal_error":
            logger.error("A request failed.", exc_info=error)
        elif refusal.reason != "wrong_password":  # Browsers always try without one first.
            logger.info("Refused (%s): %s", refusal.reason, refusal.detail)
        self._proxy.metrics.refusals.labels(refusal.reason).inc()
        self._respond(request, *refusal.build_response())

    def _respond(self, request: h11.Request | None, response: h11.Response, body: bytes) -> None:
        """Send one of the proxy's own answers."""
        if (
            self.client.http.their_state in (h11.SEND_BODY, h11.ERROR)
            or self._proxy.is_stopping
            or self._proxy.is_full
        ):
            closing = [*response.headers.raw_items(), (b"Connection", b"close")]
            response = h11.Response(status_code=response.status_code, reason=response.reason, headers=closing)
        is_head = request is not None and request.method == b"HEAD"
        self.client.send(response, h11.Data(b"" if is_head else body), h11.EndOfMessage())

    async def _close(self) -> None:
        if self.client.http.their_state in (h11.SEND_BODY, h11.ERROR):
            # Closing while the client still sends would reset the connection, and could lose our answer.
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while await self.client.read():
                        pass
        await self.client.close()
