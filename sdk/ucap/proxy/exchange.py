"""Sends one client's request to its site, and streams the response back."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing

from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots_async, send_async
from ucap.proxy import headers
from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.dialer import Dialer, SiteConnection
from ucap.proxy.messages import (
    CHUNKED,
    CLOSE,
    LAST_CHUNK,
    BadMessage,
    Headers,
    Request,
    Response,
    encode_chunk,
    encode_request,
    encode_response,
)
from ucap.proxy.refusals import Refusal
from ucap.proxy.targets import Origin, parse_origin

MAX_INTERIM_RESPONSES = 100

_HOST_ERRORS = (OSError, BadMessage)
_NO_ANSWER = "The site closed the connection without answering."


class SiteHungUp(ConnectionError):
    """The site closed a connection that it had kept open, just as a request was sent on it."""


class CutShort(ConnectionError):
    """The response failed after the client had been sent its head."""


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
        self._upload_error: Refusal | None = None

    @property
    def connection(self) -> Connection:
        """The connection that the last response came on."""
        assert self._site  # noqa: S101
        return self._site.connection

    async def send(self, hop: Hop, origin: Origin, request: Request) -> Response:
        """Check, pace, sign and send a request, and return the head of its response."""
        if not self._is_connected(origin) and hop.is_allowed():
            # Otherwise a private or unknown host would be reported as a failure of its robots.txt.
            await self._dialer.find_addresses(origin)
        return await send_async(
            hop,
            lambda: self._transmit(hop, origin, request),
            self._fetch_robots,
            _HOST_ERRORS,
            self._before_sleep,
        )

    async def relay_response(
        self, client: Connection, request: Request, response: Response, added: Headers
    ) -> None:
        """Pass a response to the client as it arrives, no faster than the client takes it."""
        site, kept = self.connection, headers.build_response_headers(response) + added
        if is_chunked := response.length is None and request.version == "1.1":
            kept.append(CHUNKED)
        if not request.keeps_alive:
            kept.append(CLOSE)
        encode = encode_chunk if is_chunked else bytes
        data = encode_response(response.status, response.reason, kept) + encode(site.reader.take_body())
        try:
            while site.reader.is_in_body:
                client.write(data)
                await client.drain()
                data = encode(await site.read_body())
            client.write(data + LAST_CHUNK if is_chunked else data)
        except _HOST_ERRORS as error:
            raise CutShort from error
        if not response.keeps_alive or self._is_uploading() or headers.must_close_after(request):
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

    async def _transmit(self, hop: Hop, origin: Origin, request: Request) -> Response:
        if not (is_reused := self._is_connected(origin)) or not (site := self._site):
            self.close()
            site = self._site = await self._dialer.open(origin)
        hop.local_address = site.public_address
        target, own_headers = hop.connect_url.request_target, {"Host": origin.authority}
        if site.forwarder:
            target, own_headers = str(hop.connect_url), own_headers | site.forwarder.headers
        # Nothing is awaited between the final check, in `sign`, and the write.
        fields = headers.build_request_headers(request, own_headers | hop.sign())
        site.connection.write(encode_request(request.method, target, fields))
        if self._client and request.length != 0:
            self._upload = asyncio.create_task(self._send_body(self._client, site.connection, request))
        response = await self._receive_head(site.connection, request, is_reused)
        hop.record_response(response.status, response.get("Retry-After"))
        if response.status == 407:  # A client would answer it with this proxy's password.
            raise Refusal("bad_response", "The site or the upstream proxy asked for proxy credentials.")
        return response

    async def _send_body(self, client: Connection, site: Connection, request: Request) -> None:
        """Pass on a request's body. This is a task, because a site may answer before it has read it all."""
        encode = encode_chunk if request.is_chunked else bytes
        try:
            async with aclosing(client.iterate_body()) as parts:
                async for data in parts:
                    site.write(encode(data))
                    await site.drain()
            site.write(LAST_CHUNK if request.is_chunked else b"")
        except BadMessage as error:
            self._upload_error = Refusal("bad_request", str(error))
            site.abort()
        except OSError:
            site.abort()

    async def _receive_head(self, site: Connection, request: Request, is_reused: bool) -> Response:
        """Return the final response or a 101, after passing on any other interim ones."""
        timeout, interim_count = SILENCE_SECONDS if self._client else FETCH_SECONDS, 0
        while True:
            try:
                response = await site.read_response(request.method, timeout)
            except OSError as error:
                if not site.is_closed and isinstance(error, TimeoutError) and self._is_uploading():
                    continue  # A site may be silent for as long as it is being sent the body.
                if self._upload_error:
                    raise self._upload_error from None
                if site.is_closed and not site.has_unread_data:
                    raise (SiteHungUp if is_reused else ConnectionError)(_NO_ANSWER) from error
                raise
            if response.status >= 200 or response.status == 101:
                return response
            if (interim_count := interim_count + 1) > MAX_INTERIM_RESPONSES:
                raise BadMessage("The site sent too many interim responses.")
            if self._client and request.version == "1.1":
                kept = headers.build_response_headers(response)
                self._client.write(encode_response(response.status, response.reason, kept))
                await self._client.drain()

    async def _fetch_robots(self, hop: Hop) -> RobotsResponse:
        """Fetch robots.txt on a connection of its own, with none of the client's headers."""
        origin, request = parse_origin(hop.connect_url.scheme, hop.connect_url.authority), Request()
        for name, value in build_robots_headers(hop).items():
            request.on_header(name.encode(), value.encode())
        sender = Sender(self._dialer, None, self._before_sleep)
        try:
            response = await sender.send(hop, origin, request)
            async with asyncio.timeout(FETCH_SECONDS), aclosing(sender.connection.iterate_body()) as parts:
                return RobotsResponse(response.status, response.get, await read_robots_async(parts))
        finally:
            sender.close()
