"""Writes a ZIP as a stream of chunks, without holding it in memory or on disk."""

import io
from collections.abc import Iterable, Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.utils import timezone


class _Buffer(io.RawIOBase):
    """Holds `ZipFile`'s output until it is sent. It cannot seek, so each size is written after its file."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def drain(self) -> Iterator[bytes]:
        if self._written:
            yield bytes(self._written)
            self._written.clear()


def stream_zip(files: Iterable[tuple[str, Iterator[bytes]]]) -> Iterator[bytes]:
    """Yield the chunks of a ZIP of `files`, each a name and the chunks of its content."""
    buffer = _Buffer()
    with ZipFile(buffer, "w") as archive:
        for name, chunks in files:
            entry = ZipInfo(name, timezone.now().timetuple()[:6])
            entry.compress_type = ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as file:
                for chunk in chunks:
                    file.write(chunk)
                    yield from buffer.drain()
    yield from buffer.drain()
