"""Streams through a log, and parses only the lines that hold a UUID."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from ucap.logs import combined, fields, values
from ucap.logs.entry import BadLine, Entry, LogError

MAX_LINE_LENGTH = 1024 * 1024  # A firewall's line may hold a request's body.
MAX_NOTES = 20
_BLOCK_LENGTH = 256 * 1024
_SAMPLE_LINES = 50
_GZIP_MAGIC = b"\x1f\x8b"
_W3C_HEADING = "#Fields:"
# A JSON object, perhaps behind the prefix that syslog or a container runtime gave it.
_JSON_START = re.compile(r'[^"{]*+(?=\{\s*+")')
_UNKNOWN = (
    "This is in no known log format: the combined format of nginx or Apache, one JSON object a line, or "
    "W3C with its #Fields line. It must be UTF-8 (not UTF-16), either plain or gzipped."
)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Skipped(NamedTuple):
    line: int
    reason: str


class LogReader:
    """Iterate over it once for the `Entry` of each line with a request id. Memory stays flat.

    The format is told line by line. `id_field` names the id's key or column where its name does not give
    it away. `max_length` limits the characters after decompression. A `LogError` can come at any point.
    """

    def __init__(
        self, stream: Readable, *, id_field: str | None = None, max_length: int | None = None
    ) -> None:
        self._source = _Source(stream)
        self._id_field = id_field
        self._max_length = max_length
        self._combined = combined.Combined(id_field)
        self._columns: list[str] | None = None
        self._is_log = False
        self.lines = 0
        self.skipped = 0
        """How many lines may have been a crawler's but could not be used."""
        self.notes: list[Skipped] = []
        """The first few of them."""

    @property
    def bytes_read(self) -> int:
        return self._source.position

    def __iter__(self) -> Iterator[Entry]:
        for entries in self.blocks():
            yield from entries

    def blocks(self) -> Iterator[list[Entry]]:
        """The same entries, a stretch of the file at a time. A stretch without any is an empty list."""
        has_text = False
        for block in self._text():
            has_text = has_text or not block.isspace()
            entries = list(self._scan(block))
            self._is_log = self._is_log or bool(entries or self._columns) or _looks_like_log(block)
            yield entries
        if (has_text or self.skipped) and not self._is_log:
            raise LogError(_UNKNOWN)

    def _text(self) -> Iterator[str]:
        """Blocks of whole lines."""
        length = 0

        def counted(part: str) -> str:
            nonlocal length
            length += len(part)
            if self._max_length is not None and length > self._max_length:
                raise LogError(f"The log is longer than {self._max_length:,} characters. Split it.")
            return part

        binary: Any = io.BufferedReader(self._source)
        if binary.peek(2).startswith(_GZIP_MAGIC):
            binary = gzip.GzipFile(fileobj=binary)
        try:
            with io.TextIOWrapper(binary, encoding="utf-8-sig", errors="replace") as text:
                while block := counted(text.read(_BLOCK_LENGTH)):
                    start = block.rfind("\n") + 1
                    room = MAX_LINE_LENGTH + 1 - (len(block) - start)
                    end = counted(text.readline(room))
                    if len(end) < room or end.endswith("\n"):
                        yield block + end
                        continue
                    while (end := counted(text.readline(_BLOCK_LENGTH))) and not end.endswith("\n"):
                        pass
                    yield block[:start] + "\n"
                    self._skip(self.lines, f"it is longer than {MAX_LINE_LENGTH:,} characters")
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise LogError(f"The gzip data is damaged or cut short, after line {self.lines}.") from None

    def _scan(self, block: str) -> Iterator[Entry]:
        if not block.endswith("\n"):
            block += "\n"
        position = 0
        while position < len(block):
            heading = block.find(_W3C_HEADING, position)
            stop = len(block) if heading < 0 else block.find("\n", heading) + 1
            while mark := values.ID_MARK.search(block, position, stop):
                start = block.rfind("\n", 0, mark.start()) + 1
                self.lines += block.count("\n", position, start) + 1
                position = block.find("\n", mark.end()) + 1
                try:
                    if entry := self._parse(block[start : position - 1].strip()):
                        yield entry
                except BadLine as fault:
                    self._skip(self.lines, str(fault))
            self.lines += block.count("\n", position, stop)
            # Anywhere but at the start of a line, it is something that a visitor wrote.
            if heading >= 0 and not block[block.rfind("\n", 0, heading) + 1 : heading].strip(" \t\ufeff"):
                self._columns = [fields.plain_name(name) for name in block[heading:stop].split()[1:]]
            position = stop

    def _parse(self, line: str) -> Entry | None:
        if line.startswith("#"):
            return None
        if self._columns and line[0] != "{" and not combined.LINE.match(line):
            return fields.read_entry(fields.w3c_fields(self._columns, line), self.lines, self._id_field)
        if "{" in line and (prefix := _JSON_START.match(line)):
            if not (self._id_field or fields.may_name_an_id(line)):
                return None
            return fields.read_entry(fields.json_fields(line[prefix.end() :]), self.lines, self._id_field)
        return self._combined.read(line, self.lines)

    def _skip(self, line: int, reason: str) -> None:
        self.skipped += 1
        if len(self.notes) < MAX_NOTES:
            self.notes.append(Skipped(line, reason))


def _looks_like_log(block: str) -> bool:
    for line in block.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]:
        if combined.LINE.match(line):
            return True
        if prefix := _JSON_START.match(line):
            with suppress(BadLine):
                fields.json_fields(line[prefix.end() :])
                return True
    return False


class _Source(io.RawIOBase):
    """Adapts anything with `read`, counts its bytes, and leaves it open."""

    def __init__(self, stream: Readable) -> None:
        self._stream = stream
        self.position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)
