"""Reads HTTP/1.1 messages with llhttp, and writes them. No I/O.

No message is passed on as it came: its head is written anew, and its body is framed anew.
"""

import re
from contextlib import suppress
from itertools import chain

import httptools

MAX_HEAD_BYTES = 128 * 1024  # Some sites send tens of kilobytes of cookies and security policy.
CHUNKED = (b"Transfer-Encoding", b"chunked")
CLOSE = (b"Connection", b"close")
LAST_CHUNK = b"0\r\n\r\n"  # Without trailers, which could hold a second signature or a Proxy-Status.

TOKEN = rb"[!#$%&'*+.^`|~\w-]+"

Headers = list[tuple[bytes, bytes]]

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_HEADER_LINE = re.compile(rb"\n(%b)[ \t]*:[ \t]*([^\r\n]*)" % TOKEN)
_PARSER_ERRORS = (httptools.HttpParserError, httptools.HttpParserInvalidURLError)


class BadMessage(Exception):
    """The peer did not send valid HTTP, or stopped in the middle of a message."""


class Head:
    """A message's first line and headers. The `on_` methods are llhttp's callbacks."""

    version = "1.1"
    keeps_alive = False
    _ends = 0
    length: int | None = 0  # Of the body. None if it is chunked, or ends with the connection.

    def __init__(self) -> None:
        self.headers: Headers = []
        self.fields: dict[bytes, bytes] = {}  # By lower-case name, with a repeated one's values joined.

    @property
    def is_chunked(self) -> bool:
        return self.length is None and b"transfer-encoding" in self.fields

    def get(self, name: str) -> str | None:
        value = self.fields.get(name.lower().encode())
        return None if value is None else value.decode("latin-1")

    def on_header(self, name: bytes, value: bytes) -> None:
        value = value.strip(b" \t")
        self.headers.append((name, value))
        key = name.lower()
        self.fields[key] = self.fields[key] + b", " + value if key in self.fields else value

    def on_headers_complete(self) -> None:
        self._ends += 1

    def _parse(self, parser: httptools.HttpRequestParser | httptools.HttpResponseParser, data: bytes) -> None:
        try:
            parser.feed_data(data)
        except httptools.HttpParserUpgrade:
            pass
        except _PARSER_ERRORS as error:
            raise BadMessage(f"This is not valid HTTP/1.1: {error}.") from None
        self.version = parser.get_http_version()
        if self.version not in ("1.0", "1.1") or self._ends != 1:
            raise BadMessage("This is not HTTP/1.1.")
        options = self.fields.get(b"connection", b"").lower()
        self.keeps_alive = self.version == "1.1" and b"close" not in options

    def _read_length(self, default: int | None) -> int | None:
        if (coding := self.fields.get(b"transfer-encoding")) is not None:
            if coding.lower() != b"chunked":
                raise BadMessage("The only Transfer-Encoding that can be used is chunked.")
            return None
        if (length := self.fields.get(b"content-length")) is None:
            return default
        if not length.isdigit() or len(length) > 20:
            raise BadMessage("Content-Length is not a number.")
        return int(length)


class Request(Head):
    method = b"GET"
    target = b""

    @classmethod
    def parse(cls, data: bytes) -> "Request":
        request = cls()
        request._parse(parser := httptools.HttpRequestParser(request), data)
        request.method, request.length = parser.get_method(), request._read_length(0)
        # Two programs could disagree on where such a request ends.
        if request.is_chunked and (b"content-length" in request.fields or request.version == "1.0"):
            raise BadMessage("Transfer-Encoding cannot be used with Content-Length or in HTTP/1.0.")
        return request

    def on_url(self, part: bytes) -> None:
        self.target += part


class Response(Head):
    status = 0
    reason = b""

    @classmethod
    def parse(cls, data: bytes, method: bytes) -> "Response":
        """Parse the head of the response to a request with this method."""
        try:
            return cls._parse_exactly(data, method)
        except BadMessage:
            response = cls._parse_exactly(_mend_head(data), method)
            response.keeps_alive = False
            return response

    @classmethod
    def _parse_exactly(cls, data: bytes, method: bytes) -> "Response":
        response = cls()
        parser = httptools.HttpResponseParser(response)
        # Browsers accept these faults, so sites have them. None of them reaches the client.
        parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )
        response._parse(parser, data)
        response.status = status = parser.get_status_code()
        if status < 100:
            raise BadMessage(f"{status} is not an HTTP status.")
        is_tunnel = method == b"CONNECT" and status < 300
        if not (method == b"HEAD" or status < 200 or status in (204, 304) or is_tunnel):
            response.length = response._read_length(None)
        if response.length is None and (not response.is_chunked or b"content-length" in response.fields):
            response.keeps_alive = False
        return response

    def on_status(self, part: bytes) -> None:
        self.reason += part


class Reader:
    """Splits the bytes from one peer into heads and bodies."""

    def __init__(self) -> None:
        self.unread = b""
        self.is_in_body = False
        self.has_lost_data = False  # If so, no further message can be read.
        self._searched = 0
        self._left: int | None = None
        self._chunks: _ChunkDecoder | None = None

    def take_head(self) -> bytes | None:
        """Return the next head, if all of it has come."""
        if not self._searched:
            self.unread = self.unread.lstrip(b"\r\n")
            if self.unread and not self.unread[:1].isalpha():
                raise BadMessage("This is not HTTP.")
        if end := _END_OF_HEAD.search(self.unread, max(0, self._searched - 2), MAX_HEAD_BYTES):
            head, self.unread, self._searched = self.unread[: end.end()], self.unread[end.end() :], 0
            return head
        if (searched := len(self.unread)) >= MAX_HEAD_BYTES:
            raise BadMessage(f"The headers are longer than {MAX_HEAD_BYTES} bytes.")
        self._searched = searched
        return None

    def start_body(self, head: Head) -> None:
        self.is_in_body, self._left = head.length != 0, head.length
        self._chunks = _ChunkDecoder() if head.is_chunked else None

    def take_body(self) -> bytes:
        """Return as much of the body as has come. `is_in_body` turns false at its end."""
        if not self.is_in_body:
            return b""
        data, self.unread = self.unread, b""
        if self._chunks:
            data = self._chunks.decode(data)
            self.is_in_body, self.has_lost_data = not self._chunks.is_done, self._chunks.has_surplus
        elif self._left is not None:
            data, self.unread = data[: self._left], data[self._left :]
            self._left -= len(data)
            self.is_in_body = self._left > 0
        return data

    def end_body(self) -> None:
        """Note that the peer has closed, and raise `BadMessage` if that cuts the body short."""
        if self._chunks or self._left:
            raise BadMessage("The connection closed before the end of the body.")
        self.is_in_body = False


class _ChunkDecoder:
    """Has llhttp decode one chunked body. It does not say where that ended, so bytes after it are lost."""

    def __init__(self) -> None:
        self.is_done = self.has_surplus = False
        self._parts: list[bytes] = []
        self._overhead = 0
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(lenient_spaces_after_chunk_size=True)
        self._parser.feed_data(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")

    def decode(self, data: bytes) -> bytes:
        try:
            with suppress(httptools.HttpParserCallbackError):
                self._parser.feed_data(data)
        except (*_PARSER_ERRORS, httptools.HttpParserUpgrade) as error:
            raise BadMessage(f"The chunked body is malformed: {error}.") from None
        body, self._parts = b"".join(self._parts), []
        self._overhead = 0 if body else self._overhead + len(data)
        if self._overhead > MAX_HEAD_BYTES:
            raise BadMessage("The chunked body's extensions or trailers are too long.")
        return body

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        self.is_done = True

    def on_message_begin(self) -> None:
        if self.is_done:
            self.has_surplus = True
            raise BadMessage  # This only stops the parser.


def encode_request(method: bytes, target: str, headers: Headers) -> bytes:
    return _encode_head(b"%b %b HTTP/1.1" % (method, target.encode()), headers)


def encode_response(status: int, reason: bytes, headers: Headers) -> bytes:
    return _encode_head(b"HTTP/1.1 %d %b" % (status, reason), headers)


def encode_chunk(data: bytes) -> bytes:
    return b"%x\r\n%b\r\n" % (len(data), data) if data else b""


def check_headers(headers: Headers) -> None:
    _check_text(b"".join(chain.from_iterable(headers)))


def _mend_head(data: bytes) -> bytes:
    """Read a response's head as browsers do: without spaces before colons, repeats and stray lines."""
    headers = dict.fromkeys((name.lower(), value) for name, value in _HEADER_LINE.findall(data))
    return _encode_head(data.splitlines()[0], list(headers))


def _encode_head(first_line: bytes, headers: Headers) -> bytes:
    lines = [first_line, *map(b": ".join, headers), b"", b""]
    _check_text(b"".join(lines))
    return b"\r\n".join(lines)


def _check_text(text: bytes) -> None:
    if any(map(text.__contains__, b"\r\n\v\f\0")):
        raise BadMessage("A header holds a line break or a NUL.")
