"""Turns a log's bytes, as they arrive, into blocks of whole lines."""

import io
import zlib
from collections.abc import Iterator

import webencodings  # type: ignore[import-untyped]

from ucap.logs.arrays import ArraySplitter
from ucap.logs.entry import LogError

MAX_LINE_LENGTH = 1024 * 1024  # A firewall's line may hold a request's body.
BLOCK_BYTES = 256 * 1024
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_ONLY = 16 + zlib.MAX_WBITS
_DAMAGED = "The gzip file is damaged or cut short."
# Logs shrink about tenfold, and one line repeated about 300-fold. A gzip bomb shrinks 1,000-fold.
MAX_RATIO = 400


class BlockSplitter:
    """Decompresses and decodes a log into blocks that end with a line break.

    Of a line that is too long, it keeps only enough to show that it is.
    """

    def __init__(self, max_length: int | None) -> None:
        self._max_length = max_length
        self._length = self._input_bytes = 0
        self._decompressor = _Decompressor()
        # UTF-8, unless a byte order mark says UTF-16, which is what PowerShell writes.
        self._decoder = io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder("utf-8"), translate=True)
        self._array = ArraySplitter(MAX_LINE_LENGTH)
        self._unfinished = ""

    def feed(self, data: bytes) -> Iterator[str]:
        """Yield the blocks that these bytes complete. Feed `b""` to end."""
        self._input_bytes += len(data)
        for plain in self._decompressor.feed(data):
            yield from self._whole_lines(plain, final=False)
        if not data:
            yield from self._whole_lines(b"", final=True)
            if self._unfinished:
                yield f"{self._unfinished}\n"

    def _whole_lines(self, plain: bytes, *, final: bool) -> Iterator[str]:
        text = self._array.feed(self._decoder.decode(plain, final), final=final)
        self._length += len(text)
        if self._max_length is not None and self._length > self._max_length:
            raise LogError(f"The log is longer than {self._max_length:,} characters. Split it.")
        if self._max_length is not None and self._length > MAX_RATIO * max(self._input_bytes, 2**16):
            raise LogError("The file unpacks to far more than any log would. Send it uncompressed.")
        if end := text.rfind("\n") + 1:
            yield self._unfinished + text[:end]
            self._unfinished = ""
        if len(self._unfinished) <= MAX_LINE_LENGTH:
            self._unfinished += text[end:]


class _Decompressor:
    """Decompresses gzip in pieces of limited size, and passes other data through."""

    def __init__(self) -> None:
        self._start: bytes | None = b""
        self._is_gzip = False
        self._gzip = zlib.decompressobj(_GZIP_ONLY)

    def feed(self, data: bytes) -> Iterator[bytes]:
        if not data and self._is_gzip and not self._gzip.eof:
            raise LogError(_DAMAGED)
        if self._start is not None:
            self._start += data
            if data and len(self._start) < len(_GZIP_MAGIC):
                return
            data, self._start = self._start, None
            self._is_gzip = data.startswith(_GZIP_MAGIC)
        if not self._is_gzip:
            yield from (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))
            return
        while data:
            # Rotated logs are often joined with `cat`, and some tools pad a file with zeros.
            if self._gzip.eof:
                if not (data := data.lstrip(b"\0")):
                    return
                self._gzip = zlib.decompressobj(_GZIP_ONLY)
            try:
                yield self._gzip.decompress(data, BLOCK_BYTES)
            except zlib.error:
                raise LogError(_DAMAGED) from None
            data = self._gzip.unused_data if self._gzip.eof else self._gzip.unconsumed_tail
