"""The connections to a site that one client's connection has to itself.

Clients never share a site connection, so none can be given a response that was meant for another. Nor do
sites, even at one address and under one certificate.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from ucap.proxy.dialer import Dialer, SiteConnection
from ucap.proxy.http1 import Http1Stream
from ucap.proxy.http2 import Http2Connection, Http2Stream
from ucap.proxy.streams import Stream
from ucap.proxy.targets import Origin

HTTP1_CONNECTIONS = 6  # As many as a browser opens.
STALL_SECONDS = 1.0  # When no request has ended for this long, a waiting one gets a further connection.

logger = logging.getLogger("ucap.proxy")


class PooledConnection:
    def __init__(self, site: SiteConnection, on_change: Callable[[], None]) -> None:
        self.site = site
        self.open_streams = 0
        self.is_reused = False
        self.http2 = Http2Connection(site.connection) if site.connection.is_http2 else None
        self._receiving = asyncio.create_task(self._receive(self.http2, on_change)) if self.http2 else None

    @property
    def takes_requests(self) -> bool:
        connection = self.site.connection
        if connection.is_closed:
            return False
        if self.http2:
            return self.http2.takes_requests
        # Bytes that came with no request outstanding would be taken for the next response.
        return self.open_streams > 0 or not connection.has_unread_data

    @property
    def has_room(self) -> bool:
        # Behind unsent data, a request could leave long after its final check.
        if self.site.connection.is_write_paused:
            return False
        return self.open_streams < (self.http2.max_streams if self.http2 else 1)

    def open_stream(self) -> Stream:
        self.open_streams += 1
        return Http2Stream(self.http2) if self.http2 else Http1Stream(self.site.connection)

    def close(self) -> None:
        if self.http2:
            self.http2.end()
        self.site.connection.abort()

    async def _receive(self, http2: Http2Connection, on_change: Callable[[], None]) -> None:
        try:
            with suppress(OSError):
                while await http2.receive():
                    on_change()
        except Exception:
            logger.exception("A connection to a site failed.")
        finally:
            self.close()
            on_change()


class Pool:
    """Holds connections to one site at a time."""

    def __init__(self, dialer: Dialer) -> None:
        self.dialer = dialer
        self.offers_http2 = False
        self._connections: list[PooledConnection] = []
        self._opening = 0
        self._has_met_http1 = False
        self._failure: Exception | None = None
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    def is_connected(self, origin: Origin) -> bool:
        return any(each.site.origin == origin and each.takes_requests for each in self._connections)

    async def acquire(self, origin: Origin) -> tuple[PooledConnection, Stream]:
        """Return a stream, and its connection. Its request must be written before anything is awaited."""
        earlier_failure = self._failure
        async with self._queue:
            if self._failure and self._failure is not earlier_failure:
                raise self._failure  # Otherwise each waiting request would time out in its turn.
            pooled = self._find_room(origin) or await self._wait_for_room(origin)
            if not pooled and not self._has_met_http1:  # The queue waits, since one connection may serve all.
                try:
                    pooled = await self._open(origin)
                except Exception as error:
                    self._failure = error
                    raise
        pooled = pooled or await self._open(origin)
        return pooled, pooled.open_stream()

    def release(self, pooled: PooledConnection, stream: Stream) -> None:
        stream.close()
        pooled.open_streams -= 1
        pooled.is_reused = True
        self._changed.set()

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _find_room(self, origin: Origin) -> PooledConnection | None:
        """Return a connection that can take a request now, after closing those that are of no more use."""
        for pooled in list(self._connections):
            if pooled.site.origin == origin and pooled.takes_requests:
                if pooled.has_room:
                    return pooled
            elif not pooled.open_streams:
                self._connections.remove(pooled)
                pooled.close()
        return None

    async def _wait_for_room(self, origin: Origin) -> PooledConnection | None:
        """Return a connection with room, or None once another should be opened."""
        with suppress(TimeoutError):
            async with asyncio.timeout(STALL_SECONDS):
                while not self._find_room(origin) and self._has_enough_connections():
                    self._changed.clear()
                    await self._changed.wait()
        return self._find_room(origin)

    def _has_enough_connections(self) -> bool:
        usable = [each for each in self._connections if each.takes_requests]
        return any(each.http2 for each in usable) or len(usable) + self._opening >= HTTP1_CONNECTIONS

    async def _open(self, origin: Origin) -> PooledConnection:
        self._opening += 1
        try:
            site = await self.dialer.open(origin, offers_http2=self.offers_http2)
        finally:
            self._opening -= 1
            self._changed.set()
        self._connections.append(pooled := PooledConnection(site, self._changed.set))
        self._has_met_http1 = not pooled.http2
        return pooled
