"""Sends one client's request to its site, and streams the response back."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import h11

from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots_async, send_async
from ucap.proxy import headers
from ucap.proxy.connection import Connection
from ucap.proxy.dialer import Dialer, SiteConnection
from ucap.proxy.headers import Fields
from ucap.proxy.refusals import Refusal
from ucap.proxy.targets import Origin, parse_origin

Response = h11.Response | h11.InformationalResponse

_HOST_ERRORS = (OSError, h11.RemoteProtocolError)
_END = h11.EndOfMessage()
_NO_ANSWER = "The site closed the connection without answering."


class SiteHungUp(ConnectionError):
    """The site closed a connection that it had kept open, just as a request was sent on it."""


class Sender:
    """Sends the requests of one client connection, over one site connection at a time.

    Clients never share a site connection, so none can be given a response that was meant for another.
    """

    def __init__(self, dialer: Dialer, client: Connection | None, before_sleep: Callable[[], None]) -> None:
        """Without a `client`, requests have no body and interim responses are dropped."""
        self._dialer = dialer
        self._client = client
        self._before_sleep = before_sleep
        self._site: SiteConnection | None = None
        self._upload: asyncio.Task[None] | None = None

    @property
    def connection(self) -> Connection:
        """The connection that the last response came on."""
        assert self._site  # noqa: S101
        return self._site.connection

    async def send(
        self, hop: Hop, origin: Origin, request: h11.Request, fields: Fields
    ) -> tuple[Response, Fields]:
        """Check, pace, sign and send a request, and return the head of its response."""
        if not self._is_connected(origin) and hop.is_allowed():
            # Otherwise a private or unknown host would be reported as a failure of its robots.txt.
            await self._dialer.find_addresses(origin)
        return await send_async(
            hop,
            lambda: self._transmit(hop, origin, request, fields),
            self._fetch_robots,
            _HOST_ERRORS,
            self._before_sleep,
        )

    async def relay_response(self, client: Connection, response: Response, fields: Fields) -> None:
        """Pass a response to the client as it arrives, no faster than the client takes it."""
        site = self.connection
        fields_for_client = headers.build_response_headers(response, fields)
        events: list[h11.Event] = [
            h11.Response(status_code=response.status_code, reason=response.reason, headers=fields_for_client)
        ]
        while not isinstance(event := site.http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Data):
                events.append(event)
            else:
                client.send(*events)
                events = []
                await client.drain()
                site.http.receive_data(await site.read())
        client.send(*events, _END)  # Without trailers, which could hold a Proxy-Status.
        if site.http.our_state is h11.DONE and site.http.their_state is h11.DONE:
            site.http.start_next_cycle()
        else:
            self.close()

    def close(self) -> None:
        """Drop the site connection, and any upload to it."""
        site, upload, self._site, self._upload = self._site, self._upload, None, None
        if upload:
            upload.cancel()
        if site:
            site.connection.abort()

    def _is_uploading(self) -> bool:
        return self._upload is not None and not self._upload.done()

    def _is_connected(self, origin: Origin) -> bool:
        if not (site := self._site) or site.origin != origin:
            return False
        # Bytes that came with no request outstanding would be taken for the next response.
        return not site.connection.is_closed and not site.connection.has_unread_data

    async def _transmit(
        self, hop: Hop, origin: Origin, request: h11.Request, fields: Fields
    ) -> tuple[Response, Fields]:
        if not (is_reused := self._is_connected(origin)) or not (site := self._site):
            self.close()
            site = self._site = await self._dialer.open(origin)
        hop.local_address = site.local_address
        target, own_headers = hop.connect_url.request_target, {"Host": origin.authority}
        if site.forwarder:
            target, own_headers = str(hop.connect_url), own_headers | site.forwarder.headers
        # Nothing is awaited between the final check, in `sign`, and the write.
        fields_for_site = headers.build_request_headers(request, fields, own_headers | hop.sign())
        head = h11.Request(method=request.method, target=target, headers=fields_for_site)
        if self._client and headers.has_body(fields):
            site.connection.send(head)
            self._upload = asyncio.create_task(_upload(self._client, site.connection))
        else:
            site.connection.send(head, _END)
        response = await self._receive_head(site.connection, is_reused)
        response_fields = headers.index_headers(response.headers.raw_items())
        hop.record_response(response.status_code, headers.get_text(response_fields, "Retry-After"))
        if response.status_code == 407:  # A client would answer it with this proxy's password.
            raise Refusal("bad_response", "The site or the upstream proxy asked for proxy credentials.")
        return response, response_fields

    async def _receive_head(self, site: Connection, is_reused: bool) -> Response:
        """Return the final response or a 101, after passing on any other interim ones."""
        while True:
            try:
                response: Response = await site.receive()
            except _HOST_ERRORS as error:
                if not site.is_closed and isinstance(error, TimeoutError) and self._is_uploading():
                    continue  # A site may be silent for as long as it is being sent the body.
                if self._client and self._client.http.their_state is h11.ERROR:
                    raise Refusal("bad_request", "The request's body is malformed.") from error
                if site.is_closed and not site.has_unread_data:
                    raise (SiteHungUp if is_reused else ConnectionError)(_NO_ANSWER) from error
                raise
            if response.status_code >= 200 or response.status_code == 101:
                return response
            if self._client and self._client.http.their_http_version == b"1.1":
                kept = headers.build_response_headers(response, {})
                self._client.send(h11.InformationalResponse(status_code=response.status_code, headers=kept))
                await self._client.drain()

    async def _fetch_robots(self, hop: Hop) -> RobotsResponse:
        """Fetch robots.txt on a connection of its own, with none of the client's headers."""
        origin = parse_origin(hop.connect_url.scheme, hop.connect_url.authority)
        request = h11.Request(method="GET", target="/", headers=list(build_robots_headers(hop).items()))
        sender = Sender(self._dialer, None, self._before_sleep)
        try:
            response, fields = await sender.send(hop, origin, request, {})
            async with asyncio.timeout(FETCH_SECONDS), aclosing(_read_body(sender.connection)) as chunks:
                body = await read_robots_async(chunks)
        finally:
            sender.close()
        return RobotsResponse(response.status_code, lambda name: headers.get_text(fields, name), body)


async def _read_body(connection: Connection) -> AsyncGenerator[bytes, None]:
    while isinstance(event := await connection.receive(), h11.Data):
        yield event.data


async def _upload(client: Connection, site: Connection) -> None:
    """Pass a request's body to the site. It is a task, because a site may answer before it has read all."""
    try:
        while isinstance(event := await client.receive(), h11.Data):
            site.send(event)
            await site.drain()
        site.send(_END)  # Without trailers, which could hold a second id or signature.
    except (OSError, h11.ProtocolError):
        site.abort()
