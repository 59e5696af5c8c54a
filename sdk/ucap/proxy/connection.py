"""One connection, to a client or to a site: bytes and HTTP/1.1 heads on a transport, with back-pressure."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from typing import cast

from ucap.proxy.messages import Reader, Request, Response

BUFFER_BYTES = 64 * 1024  # Reading pauses when this much is waiting to be passed on.
HANDSHAKE_SECONDS = 30.0
SILENCE_SECONDS = 300.0  # The longest that a peer may send or accept nothing.

_TLS_HANDSHAKE = b"\x16"


class Connection(asyncio.Protocol):
    """One task may read while others write."""

    _transport: asyncio.Transport
    _tcp: asyncio.Transport  # The same as `_transport` until TLS starts.

    def __init__(self) -> None:
        self.reader = Reader()
        self.is_closed = False
        self.is_write_paused = False
        self.on_close: Callable[[], object] | None = None
        self._loop = asyncio.get_running_loop()
        self._error: Exception | None = None
        self._chunks: list[bytes] = []
        self._buffered = 0
        self._readable: asyncio.Future[None] | None = None
        self._writable = asyncio.Event()

    @property
    def local_address(self) -> str:
        return str(self._tcp.get_extra_info("sockname")[0])

    @property
    def is_http2(self) -> bool:
        tls = self._transport.get_extra_info("ssl_object")
        return tls is not None and tls.selected_alpn_protocol() == "h2"

    @property
    def unsent_bytes(self) -> int:
        return self._transport.get_write_buffer_size() if self.is_write_paused and not self.is_closed else 0

    @property
    def has_unread_data(self) -> bool:
        return bool(self._chunks or self.reader.unread or self.reader.has_lost_data)

    async def read_request(self, timeout: float) -> Request:
        request = Request.parse(await self._read_head(timeout))
        self.reader.start_body(request)
        return request

    async def read_response(self, method: bytes, timeout: float = SILENCE_SECONDS) -> Response:
        response = Response.parse(await self._read_head(timeout), method)
        self.reader.start_body(response)
        return response

    async def read(self, timeout: float | None = SILENCE_SECONDS) -> bytes:
        """Return the bytes that have arrived, or none at the end of the stream."""
        if not self._chunks and not self.is_closed:
            self._readable = self._loop.create_future()
            await self._wait(self._readable, timeout)
        if not self._chunks and self._error:
            raise self._error
        data, was_paused = b"".join(self._chunks), self._buffered > BUFFER_BYTES
        self._chunks, self._buffered = [], 0
        if was_paused and not self._tcp.is_closing():
            self._tcp.resume_reading()
        return data

    def write(self, data: bytes) -> None:
        if self.is_closed or self._transport.is_closing():
            raise ConnectionResetError("The connection is closed.")
        if data:
            self._transport.write(data)

    async def drain(self) -> None:
        """Wait until the peer has taken most of what was written."""
        while self.is_write_paused and not self.is_closed:
            self._writable.clear()
            async with asyncio.timeout(SILENCE_SECONDS):
                await self._writable.wait()

    async def peek_for_tls(self) -> bool:
        """Return whether the peer's next byte starts a TLS handshake, leaving it for TLS to read."""
        self._tcp.pause_reading()
        # The loop lets only the transport watch its own descriptor, so this watches a copy.
        with socket.socket(fileno=os.dup(self._tcp.get_extra_info("socket").fileno())) as copy:
            readable = self._loop.create_future()
            self._loop.add_reader(copy.fileno(), _wake, readable)
            try:
                await self._wait(readable, SILENCE_SECONDS)
            finally:
                self._loop.remove_reader(copy.fileno())
            is_tls = copy.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
        if not is_tls:
            self._tcp.resume_reading()
        return is_tls

    async def start_tls(self, context: ssl.SSLContext, server_hostname: str | None = None) -> None:
        """Start TLS: as the client if there is a `server_hostname`, and otherwise as the server."""
        if self.has_unread_data:
            raise ConnectionError("Plain text came before the TLS handshake.")
        try:
            transport = await self._loop.start_tls(
                self._transport,
                self,
                context,
                server_side=server_hostname is None,
                server_hostname=server_hostname,
                ssl_handshake_timeout=HANDSHAKE_SECONDS,
                ssl_shutdown_timeout=SILENCE_SECONDS,
            )
            if self._tcp.is_closing():  # uvloop takes that for a handshake that succeeded.
                raise ConnectionResetError("The connection closed during the TLS handshake.")
        except BaseException:
            self.connection_lost(None)  # The loop does not report the end of a failed handshake.
            raise
        self._transport = cast(asyncio.Transport, transport)

    def start_closing(self) -> None:
        """Have the connection closed once the peer has all that was written."""
        if not self.is_closed:
            is_flushed = not self._transport.get_write_buffer_size()
            self._transport.close()
            if is_flushed:  # TLS would wait for the peer's goodbye, which an idle client never sends.
                self._tcp.close()

    async def close(self) -> None:
        """Start closing, and wait for the end. Anything that the peer sends meanwhile is dropped."""
        try:
            self.start_closing()
            async with asyncio.timeout(SILENCE_SECONDS):
                while await self.read(None):
                    pass
        finally:
            self.abort()

    def abort(self) -> None:
        """Close the connection now, and drop what has not been sent."""
        self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = self._tcp = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._chunks.append(data)
        self._buffered += len(data)
        if self._buffered > BUFFER_BYTES:
            # Pausing TLS instead would lose what it had not decrypted when the peer closes.
            self._tcp.pause_reading()
        _wake(self._readable)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.is_closed:
            self.is_closed, self._error = True, exc
            _wake(self._readable)
            self._writable.set()
            if self.on_close:
                self.on_close()

    def pause_writing(self) -> None:
        self.is_write_paused = True

    def resume_writing(self) -> None:
        self.is_write_paused = False
        self._writable.set()

    async def _read_head(self, timeout: float) -> bytes:
        deadline = self._loop.time() + timeout  # For the whole head, however slowly it comes.
        while not (head := self.reader.take_head()):
            if (left := deadline - self._loop.time()) <= 0:
                raise TimeoutError("The headers took too long.")
            if not (data := await self.read(left)):
                raise ConnectionResetError("The connection closed before the end of the headers.")
            self.reader.unread += data
        return head

    async def _wait(self, future: asyncio.Future[None], timeout: float | None) -> None:
        timer = self._loop.call_later(timeout, _time_out, future) if timeout else None
        try:
            await future
        finally:
            if timer:
                timer.cancel()


def _wake(future: asyncio.Future[None] | None) -> None:
    if future and not future.done():
        future.set_result(None)


def _time_out(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_exception(TimeoutError("The peer has been silent for too long."))
