"""A stream in HTTP/1.1, which has its connection to itself."""

from ucap.proxy.connection import Connection
from ucap.proxy.messages import (
    CHUNKED,
    CLOSE,
    LAST_CHUNK,
    Headers,
    Request,
    Response,
    encode_chunk,
    encode_request,
    encode_response,
)
from ucap.proxy.streams import NoAnswer, Stream


class Http1Stream(Stream):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reader = connection.reader
        self._head = b""  # Held back, to be written together with the start of the body.
        self._is_chunked = False
        self._is_writing = False
        self._is_awaiting_response = False
        self._keeps_alive = True

    @property
    def is_closed(self) -> bool:
        return self._connection.is_closed

    @property
    def is_in_body(self) -> bool:
        return self._reader.is_in_body

    def can_read_after(self, request: Request) -> bool:
        """Return whether the next bytes from the client are the start of another request."""
        return request.keeps_alive and not self._reader.is_in_body and not self._reader.has_lost_data

    def write_request(self, request: Request, target: str, headers: Headers) -> None:
        self._is_chunked, self._is_writing = request.is_chunked, request.length != 0
        self._is_awaiting_response, self._keeps_alive = True, CLOSE not in headers
        self._connection.write(encode_request(request.method, target, headers))

    def write_response(
        self, request: Request, status: int, reason: bytes, headers: Headers, length: int | None
    ) -> None:
        self._is_chunked = length is None and request.version == "1.1"
        if self._is_chunked:
            headers = [*headers, CHUNKED]
        if status >= 200 and not self.can_read_after(request):
            headers, request.keeps_alive = [*headers, CLOSE], False
        self._head = encode_response(status, reason, headers)

    async def write_body(self, data: bytes, *, is_last: bool) -> None:
        if self._is_chunked:
            data = encode_chunk(data) + LAST_CHUNK if is_last else encode_chunk(data)
        self._connection.write(self._head + data)
        self._head, self._is_writing = b"", not is_last
        await self._connection.drain()

    async def read_response(self, method: bytes, timeout: float) -> Response:
        try:
            response = await self._connection.read_response(method, timeout)
        except OSError as error:
            if self.is_closed and not self._connection.has_unread_data:
                raise NoAnswer from error
            raise
        if response.status >= 200:
            self._is_awaiting_response = False
            self._keeps_alive = self._keeps_alive and response.keeps_alive
        return response

    def take_body(self) -> bytes:
        return self._reader.take_body()

    async def read_body(self) -> bytes:
        while not (data := self._reader.take_body()) and self._reader.is_in_body:
            self._reader.unread = await self._connection.read()
            if not self._reader.unread:
                self._reader.end_body()
        return data

    def close(self) -> None:
        if self._is_writing or self._is_awaiting_response or self.is_in_body or not self._keeps_alive:
            self._connection.abort()
