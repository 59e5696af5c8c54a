"""Sends one client's request to its site, and streams the response back."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, closing

from ucap.crawler.hop import Hop
from ucap.crawler.robots import FETCH_SECONDS, RobotsResponse
from ucap.crawler.sending import build_robots_headers, read_robots_async, send_async
from ucap.proxy import headers
from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.messages import BadMessage, Headers, Request, Response
from ucap.proxy.pool import Pool, PooledConnection
from ucap.proxy.refusals import Refusal
from ucap.proxy.streams import NoAnswer, Stream
from ucap.proxy.targets import Origin, parse_origin

MAX_INTERIM_RESPONSES = 100

_HOST_ERRORS = (OSError, BadMessage)


class SiteHungUp(ConnectionError):
    """The site closed a connection that it had kept open, just as a request was sent on it."""


class CutShort(ConnectionError):
    """The response failed after the client had been sent its head."""


class Exchange:
    """One request and its response, in whichever version of HTTP each side speaks."""

    def __init__(
        self, pool: Pool, client: Stream | None, request: Request, before_sleep: Callable[[], None]
    ) -> None:
        """Without a `client`, the request has no body and interim responses are dropped."""
        self._pool = pool
        self._client = client
        self._request = request
        self._before_sleep = before_sleep
        self._acquired: tuple[PooledConnection, Stream] | None = None
        self._upload: asyncio.Task[None] | None = None
        self._upload_error: Refusal | None = None

    @property
    def connection(self) -> Connection:
        """The connection that the response came on."""
        assert self._acquired  # noqa: S101
        return self._acquired[0].site.connection

    @property
    def _site(self) -> Stream:
        assert self._acquired  # noqa: S101
        return self._acquired[1]

    async def send(self, hop: Hop, origin: Origin) -> Response:
        """Check, pace, sign and send the request, and return the head of its response."""
        if not self._pool.is_connected(origin) and hop.is_allowed():
            # Otherwise a private or unknown host would be reported as a failure of its robots.txt.
            await self._pool.dialer.find_addresses(origin)
        return await send_async(
            hop, lambda: self._transmit(hop, origin), self._fetch_robots, _HOST_ERRORS, self._before_sleep
        )

    async def relay_response(self, client: Stream, response: Response, added: Headers) -> None:
        """Pass a response to the client as it arrives, no faster than the client takes it."""
        site, kept = self._site, headers.build_response_headers(response) + added
        data = site.take_body()
        client.write_response(self._request, response.status, response.reason, kept, response.length)
        try:
            while site.is_in_body:
                await client.write_body(data, is_last=False)
                data = await site.read_body()
            await client.write_body(data, is_last=True)
        except _HOST_ERRORS as error:
            raise CutShort from error

    def close(self) -> None:
        """End any upload, and give the site's connection back to the pool."""
        acquired, upload, self._acquired, self._upload = self._acquired, self._upload, None, None
        if upload:
            upload.cancel()
        if acquired:
            self._pool.release(*acquired)

    async def _transmit(self, hop: Hop, origin: Origin) -> Response:
        pooled, stream = self._acquired = await self._pool.acquire(origin)
        site, request, is_reused = pooled.site, self._request, pooled.is_reused
        hop.local_address = site.public_address
        target, own_headers = hop.connect_url.request_target, {"Host": origin.authority}
        if site.forwarder:
            target, own_headers = str(hop.connect_url), own_headers | site.forwarder.headers
        try:
            own_headers |= hop.sign()
        except Exception:
            self.close()  # The request may now wait for another turn, and others need the connection.
            raise
        # Nothing is awaited between the final check, in `sign`, and the write.
        stream.write_request(request, target, headers.build_request_headers(request, own_headers))
        if self._client and request.length != 0:
            self._upload = asyncio.create_task(self._send_body(self._client, stream))
        response = await self._receive_head(stream, is_reused)
        hop.record_response(response.status, response.get("Retry-After"))
        if response.status == 407:  # A client would answer it with this proxy's password.
            raise Refusal("bad_response", "The site or the upstream proxy asked for proxy credentials.")
        return response

    async def _send_body(self, client: Stream, site: Stream) -> None:
        """Pass on a request's body. This is a task, because a site may answer before it has read it all."""
        try:
            is_last = False
            while not is_last:
                data = await client.read_body()
                await site.write_body(data, is_last=(is_last := not client.is_in_body))
        except BadMessage as error:
            self._upload_error = Refusal("bad_request", str(error))
            site.close()
        except OSError:
            if not site.is_closed:  # Otherwise what it has sent of its response is still to be read.
                site.close()

    async def _receive_head(self, site: Stream, is_reused: bool) -> Response:
        """Return the final response or a 101, after passing on any other interim ones."""
        request, timeout = self._request, SILENCE_SECONDS if self._client else FETCH_SECONDS
        interim_count = 0
        while True:
            try:
                response = await site.read_response(request.method, timeout)
            except OSError as error:
                is_uploading = self._upload is not None and not self._upload.done()
                if not site.is_closed and isinstance(error, TimeoutError) and is_uploading:
                    continue  # A site may be silent for as long as it is being sent the body.
                if self._upload_error:
                    raise self._upload_error from None
                if is_reused and isinstance(error, NoAnswer):
                    raise SiteHungUp(str(error)) from error
                raise
            if response.status >= 200 or response.status == 101:
                return response
            if (interim_count := interim_count + 1) > MAX_INTERIM_RESPONSES:
                raise BadMessage("The site sent too many interim responses.")
            if self._client and request.version == "1.1":
                kept = headers.build_response_headers(response)
                self._client.write_response(request, response.status, response.reason, kept, 0)
                await self._client.write_body(b"", is_last=False)

    async def _fetch_robots(self, hop: Hop) -> RobotsResponse:
        """Fetch robots.txt on a connection of its own, with none of the client's headers."""
        origin, request = parse_origin(hop.connect_url.scheme, hop.connect_url.authority), Request()
        for name, value in build_robots_headers(hop).items():
            request.on_header(name.encode(), value.encode())
        with (
            closing(Pool(self._pool.dialer)) as pool,
            closing(Exchange(pool, None, request, self._before_sleep)) as exchange,
        ):
            response = await exchange.send(hop, origin)
            async with asyncio.timeout(FETCH_SECONDS), aclosing(exchange._site.iterate_body()) as parts:
                return RobotsResponse(response.status, response.get, await read_robots_async(parts))
