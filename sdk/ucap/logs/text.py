"""Turns a log's bytes, as they arrive, into blocks of whole lines."""

import io
import re
from collections.abc import Iterator

import webencodings  # type: ignore[import-untyped]

from ucap.logs.arrays import ArraySplitter
from ucap.logs.compression import Decompressor, SizeLimit

MAX_LINE_LENGTH = 1024 * 1024  # A firewall's line may hold a request's body.
# A server that goes on writing to a log that `copytruncate` has emptied leaves its former length in NULs.
_NULS_AFTER_LINE = re.compile(r"\n\0+")


class BlockSplitter:
    """Decompresses and decodes a log into blocks that end with a line break.

    Of a line that is too long, it keeps only enough to show that it is.
    """

    def __init__(self, max_length: int | None) -> None:
        self._size_limit = SizeLimit(max_length)
        self._length = self._input_bytes = 0
        self._decompressor = Decompressor(limits_memory=max_length is not None)
        # UTF-8, unless a byte order mark says UTF-16, which is what PowerShell writes.
        self._decoder = io.IncrementalNewlineDecoder(webencodings.IncrementalDecoder("utf-8"), translate=True)
        self._array = ArraySplitter(MAX_LINE_LENGTH)
        self._unfinished = ""

    def feed(self, data: bytes) -> Iterator[str]:
        """Yield the blocks that these bytes complete. Feed `b""` to end."""
        self._input_bytes += len(data)
        for plain in self._decompressor.feed(data):
            self._length += len(plain)
            self._size_limit.enforce(self._input_bytes, self._length)
            yield from self._whole_lines(plain, final=False)
        if not data:
            yield from self._whole_lines(b"", final=True)
            if self._unfinished:
                yield f"{self._unfinished}\n"

    def _whole_lines(self, plain: bytes, *, final: bool) -> Iterator[str]:
        text = self._decoder.decode(plain, final)
        if "\0" in text:
            text = _NULS_AFTER_LINE.sub("\n", text if self._unfinished else text.lstrip("\0"))
        text = self._array.feed(text, final=final)
        if end := text.rfind("\n") + 1:
            yield self._unfinished + text[:end]
            self._unfinished = ""
        if len(self._unfinished) <= MAX_LINE_LENGTH:
            self._unfinished += text[end:]
