"""An HTTP/2 connection, to a client or to a site, and the streams that share it."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from h2 import events
from h2.connection import ConnectionState
from h2.errors import ErrorCodes
from h2.exceptions import DenialOfServiceError, ProtocolError

from ucap.crawler.clock import uptime
from ucap.proxy import http2_messages
from ucap.proxy.connection import BUFFER_BYTES, SILENCE_SECONDS, Connection
from ucap.proxy.http2_state import MAX_STREAMS, Http2State
from ucap.proxy.messages import BadMessage, Headers, Request, Response
from ucap.proxy.streams import Declined, NoAnswer, Stream

MAX_CONTROL_FRAMES = 1000  # Resets, pings and settings in a second. Each costs work, and carries nothing.
MAX_UNSENT_BYTES = 4 * 1024 * 1024  # Past this, a peer that does not read is not read from.
MAX_WAITING_INTERIM_RESPONSES = 4
MAX_STREAM_ID = 2**31 - 1

_CONTROL_EVENTS = (events.StreamReset, events.PingReceived, events.RemoteSettingsChanged)
_DECLINING_CODES = (ErrorCodes.REFUSED_STREAM, ErrorCodes.HTTP_1_1_REQUIRED)


class Http2Connection:
    """With `on_request`, the peer is a client, and otherwise a site. One task must keep calling `receive`."""

    def __init__(
        self, connection: Connection, on_request: Callable[["Http2Stream"], None] | None = None
    ) -> None:
        self.connection = connection
        self.state = Http2State(is_client=on_request is None)
        self.streams: dict[int, Http2Stream] = {}
        self._on_request = on_request
        self._is_ending = False
        self._has_settings = False
        self._control_second = self._control_frames = 0
        self.flush()

    @property
    def takes_requests(self) -> bool:
        return not self._is_ending and self.state.highest_outbound_stream_id < MAX_STREAM_ID

    @property
    def max_streams(self) -> int:
        """How many requests the site takes at once. Until it has said, only one is sure to be taken."""
        return min(
            self.state.remote_settings.max_concurrent_streams, MAX_STREAMS if self._has_settings else 1
        )

    async def receive(self, timeout: float | None = None) -> bool:
        """Hand the next frames to their streams, and return whether more can come."""
        if self.connection.unsent_bytes > MAX_UNSENT_BYTES:
            await self.connection.drain()
        if not (data := await self.connection.read(timeout)):
            return False
        try:
            received = self.state.receive_data(data)
            self._count_control_frames(received)
            for event in received:
                self._handle(event)
        except ProtocolError as error:
            self.end(BadMessage(f"This is not valid HTTP/2: {error}"), error.error_code)
            return False
        self.flush()
        return True

    def flush(self) -> None:
        with suppress(ConnectionError):  # `receive` finds out, and its caller ends the streams.
            self.connection.write(self.state.data_to_send())

    def end(self, error: Exception | None = None, error_code: int = ErrorCodes.NO_ERROR) -> None:
        """Say GOAWAY, and fail the streams that are still open."""
        self._is_ending = True
        if self.state.state_machine.state is not ConnectionState.CLOSED:
            self.state.close_connection(error_code)
        self.flush()
        for stream in list(self.streams.values()):
            stream.fail(error or NoAnswer())

    def _count_control_frames(self, received: list[events.Event]) -> None:
        if (second := int(uptime())) != self._control_second:
            self._control_second, self._control_frames = second, 0
        self._control_frames += sum(isinstance(event, _CONTROL_EVENTS) for event in received)
        if self._control_frames > MAX_CONTROL_FRAMES:
            raise DenialOfServiceError("Too many resets, pings or settings.")

    def _handle(self, event: events.Event) -> None:
        if stream := self.streams.get(getattr(event, "stream_id", 0)):
            stream.handle(event)
        elif isinstance(event, events.RequestReceived):
            if not self._on_request:
                raise ProtocolError("The site sent a request.")
            stream = self.streams[event.stream_id] = Http2Stream(self, event.stream_id)
            stream.handle(event)
            self._on_request(stream)
        elif isinstance(event, events.DataReceived):
            self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, (events.WindowUpdated, events.RemoteSettingsChanged)):
            self._has_settings = True  # They are a peer's first frame.
            for stream in self.streams.values():
                stream.wake()
        elif isinstance(event, events.ConnectionTerminated) and not self._on_request:
            self._is_ending = True
            for stream in list(self.streams.values()):
                if stream.id > (event.last_stream_id or 0):
                    stream.fail(Declined(ErrorCodes.REFUSED_STREAM))


class Http2Stream(Stream):
    def __init__(self, http2: Http2Connection, stream_id: int = 0) -> None:
        """A stream to a site gets its id when its request is written, because ids must be used in order."""
        self.id = stream_id
        self.on_failure: Callable[[], object] | None = None
        self._http2 = http2
        self._state = http2.state
        self._heads: deque[Headers] = deque()
        self._body = bytearray()
        self._left: int | None = None  # Of the length that the peer's head gave.
        self._expects_body = True
        self._has_final_head = self._has_peer_ended = self._has_ended = False
        self._error: Exception | None = None
        self._changed = asyncio.Event()

    @property
    def is_closed(self) -> bool:
        return self._error is not None

    @property
    def is_in_body(self) -> bool:
        return self._expects_body and bool(self._body or self._left or not self._has_peer_ended)

    def write_request(self, request: Request, target: str, headers: Headers) -> None:
        fields = http2_messages.build_request_fields(request.method, target, headers)
        self.id = self._state.get_next_available_stream_id()
        self._http2.streams[self.id] = self
        self._write_head(fields, is_last=request.length == 0)
        self._http2.flush()

    def write_response(
        self, request: Request, status: int, reason: bytes, headers: Headers, length: int | None
    ) -> None:
        fields = http2_messages.build_response_fields(status, headers)
        self._write_head(fields, is_last=length == 0 and status >= 200)

    async def write_body(self, data: bytes, *, is_last: bool) -> None:
        start = 0
        while start < len(data):
            self._check_writable()
            size = min(self._state.local_flow_control_window(self.id), self._state.max_outbound_frame_size)
            if self._http2.connection.is_write_paused:
                await self._http2.connection.drain()
            elif size <= 0:
                self._http2.flush()
                await self._wait(SILENCE_SECONDS)
            else:
                self._has_ended = is_last and start + size >= len(data)
                self._state.send_data(self.id, data[start : start + size], end_stream=self._has_ended)
                start += size
        if is_last and not self._has_ended:
            self._check_writable()
            self._state.end_stream(self.id)
            self._has_ended = True
        self._http2.flush()

    def read_request(self) -> Request:
        request = http2_messages.parse_request(self._heads.popleft(), has_body=self.is_in_body)
        self._left, self._expects_body = request.length, request.length != 0
        return request

    async def read_response(self, method: bytes, timeout: float) -> Response:
        deadline = uptime() + timeout
        while not self._heads:
            await self._wait(deadline - uptime())
        response = http2_messages.parse_response(self._heads.popleft(), method)
        self._left, self._expects_body = response.length, response.length != 0
        return response

    def take_body(self) -> bytes:
        if not self._expects_body or not self._body:
            return b""
        data = bytes(self._body[:BUFFER_BYTES])
        del self._body[:BUFFER_BYTES]
        if self._left is not None:
            self._left -= len(data)
            if self._left < 0:
                raise BadMessage("The body is longer than its Content-Length.")
        self._state.acknowledge_received_data(len(data), self.id)
        self._http2.flush()
        return data

    async def read_body(self) -> bytes:
        while not (data := self.take_body()) and self.is_in_body:
            if self._has_peer_ended:
                raise BadMessage("The body is shorter than its Content-Length.")
            await self._wait(SILENCE_SECONDS)
        return data

    def close(self, error_code: int = ErrorCodes.CANCEL) -> None:
        if self._http2.streams.pop(self.id, None):
            with suppress(ProtocolError):  # The stream or its connection has already ended.
                if not (self._has_ended and self._has_peer_ended):
                    # A whole response stands, though the client is to stop sending its request.
                    is_answered = self._has_ended and not self._state.config.client_side
                    self._state.reset_stream(self.id, ErrorCodes.NO_ERROR if is_answered else error_code)
            self._state.acknowledge_received_data(len(self._body), self.id)
            self._http2.flush()
        self.fail(ConnectionResetError("The stream is closed."))

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.DataReceived):
            self._body += event.data
            if padding := event.flow_controlled_length - len(event.data):
                self._state.acknowledge_received_data(padding, self.id)
        elif isinstance(event, (events.RequestReceived, events.ResponseReceived)):
            self._heads.append(event.headers)
            self._has_final_head = True
        elif isinstance(event, events.InformationalResponseReceived):
            if len(self._heads) < MAX_WAITING_INTERIM_RESPONSES:
                self._heads.append(event.headers)
        elif isinstance(event, events.StreamEnded):
            self._has_peer_ended = True
        elif isinstance(event, events.StreamReset):
            is_declined = event.error_code in _DECLINING_CODES
            self.fail(Declined(event.error_code) if is_declined else _build_reset_error())
        elif not isinstance(event, events.WindowUpdated):
            return
        self.wake()

    def fail(self, error: Exception) -> None:
        """Note that nothing more can come or be sent. What has come can still be read."""
        if not self._error:
            self._error = _build_reset_error() if self._has_final_head else error
            self.wake()
            if self.on_failure:
                self.on_failure()

    def wake(self) -> None:
        self._changed.set()

    def _write_head(self, fields: Headers, *, is_last: bool) -> None:
        self._check_writable()
        self._state.send_headers(self.id, fields, end_stream=is_last)
        self._has_ended = is_last

    def _check_writable(self) -> None:
        if self._error or self._http2.connection.is_closed:
            raise _build_reset_error()

    async def _wait(self, timeout: float) -> None:
        if self._error:
            raise self._error
        self._changed.clear()
        async with asyncio.timeout(timeout):
            await self._changed.wait()


def _build_reset_error() -> ConnectionResetError:
    return ConnectionResetError("The stream was reset.")
