"""Filters a log as it is uploaded, keeping only the crawler's lines."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import tzinfo
from functools import partial

import msgspec
from django.conf import settings
from msgspec import structs

from apps.crawlers.access import list_crawler_names
from apps.logchecks import limits
from apps.logchecks.models import Note
from ucap.logs import Entry, LogError, LogReader
from ucap.logs.compression import UnpackingError

_TOO_SLOW = "This log takes too long to read. Split it, or check it with the ucap command."


class CrawlerLine(msgspec.Struct, array_like=True):
    """A line that the filter kept. `position` counts kept lines from zero."""

    position: int
    entry: Entry
    notes: list[str]


def decode_batch(content: bytes) -> list[CrawlerLine]:
    """Return the lines in a `Batch.content`."""
    return msgspec.msgpack.decode(zlib.decompress(content), type=list[CrawlerLine])


class CrawlerLineFilter:
    """Parses a log's files and collects the crawler's lines in batches.

    The lines stay in memory, so that a slow upload never holds a database transaction open.
    """

    def __init__(
        self,
        *,
        id_field: str = "",
        log_format: str = "",
        zone: tzinfo | None = None,
        day_first: bool | None = None,
        behind_proxy: bool = False,
    ) -> None:
        self._make_reader = partial(
            LogReader,
            id_field=id_field or None,
            log_format=log_format or None,
            user_agents=list_crawler_names(),
            zone=zone,
            day_first=day_first,
            max_length=limits.MAX_UNPACKED_LENGTH,
            spare_visitors=True,
        )
        self.reader = LogReader(())
        self.kept = self.of_other_operators = 0
        self.stopped_before: int | None = None
        """The number of the first crawler line that was past the limits, if any was."""
        self.error = ""
        self._behind_proxy = behind_proxy
        self._length = 0
        self._ids: set[str] = set()
        # Lines with an id are checked first, so that no weaker match takes one of their records.
        self._batches_with_id, self._batches_without_id = _BatchBuilder(), _BatchBuilder()
        self._cpu_deadline = 0.0

    def read(self, files: Iterable[tuple[str, Iterator[bytes]]]) -> None:
        """Parse each `(name, chunks)` in turn, up to the first error or limit. Call it once."""
        if self.error:
            return
        self._cpu_deadline = time.thread_time() + limits.MAX_CPU_SECONDS
        streams = ((name, _ChunkStream(chunks, self._check_cpu_deadline)) for name, chunks in files)
        self.reader = self._make_reader(streams)
        try:
            with closing(self.reader.blocks()) as blocks:
                for entries in blocks:
                    if not all(map(self._keep, entries)):
                        return
                    self._check_cpu_deadline()
        except LogError as error:
            self.error = str(error).replace(" (--id-field)", "")

    @property
    def lines_read(self) -> int:
        if not self.stopped_before:
            return self.reader.lines
        return self.reader.lines - self.reader.files[-1].lines + self.stopped_before - 1

    def describe_last_place(self) -> str:
        """Return where reading stopped, if it stopped early and a line's number does not say where."""
        if not self.stopped_before or len(self.reader.files) == 1:
            return ""
        return f"line {self.stopped_before - 1:,} of {self.reader.files[-1].name}"

    def list_unreadable_lines(self) -> list[tuple[int, str]]:
        """Return the first unreadable lines, as numbers and reasons. A reason names one of several files."""
        files = self.reader.files
        return [
            (number, f"{reason} (in {file.name})" if len(files) > 1 else reason)
            for file in files
            for number, reason in file.notes
        ]

    def get_batches(self) -> list[bytes]:
        """Return the kept lines as values for `Batch.content`."""
        return self._batches_with_id.flush() + self._batches_without_id.flush()

    def _check_cpu_deadline(self) -> None:
        if time.thread_time() > self._cpu_deadline:
            raise UnpackingError(_TOO_SLOW)

    def _keep(self, entry: Entry) -> bool:
        """Keep a line unless it is another operator's. Return False once a limit is reached."""
        is_named = self.reader.parser.matcher.is_crawler_agent(entry.user_agent)
        if entry.agents and settings.UCAP_OPERATOR_URL not in entry.agents and not is_named:
            self.of_other_operators += 1
            return True
        self._length += len(entry.target or "") + len(entry.file or "")
        if self.kept >= limits.MAX_KEPT_LINES or self._length > limits.MAX_KEPT_LENGTH:
            self.stopped_before = entry.line
            return False
        notes: list[str] = [Note.OTHER_NAME.value] if entry.user_agent and not is_named else []
        if entry.request_uuid in self._ids:
            notes.append(Note.REPEATED.value)
        elif entry.request_uuid:
            self._ids.add(entry.request_uuid)
        entry = structs.replace(
            entry, user_agent=None, agents=(), proxied=entry.proxied or self._behind_proxy
        )
        (self._batches_with_id if entry.request_uuid else self._batches_without_id).add(
            CrawlerLine(self.kept, entry, notes)
        )
        self.kept += 1
        return True


class _ChunkStream:
    """Presents chunks as a stream. It calls `before_read`, since unpacking may read long without a result."""

    def __init__(self, chunks: Iterator[bytes], before_read: Callable[[], None]) -> None:
        self._chunks, self._before_read = chunks, before_read

    def read(self, size: int) -> bytes:
        self._before_read()
        return next(self._chunks, b"")


class _BatchBuilder:
    """Collects lines, and compresses them in batches of `BATCH_LINES`."""

    def __init__(self) -> None:
        self._pending: list[CrawlerLine] = []
        self._packed: list[bytes] = []

    def add(self, line: CrawlerLine) -> None:
        self._pending.append(line)
        if len(self._pending) == limits.BATCH_LINES:
            self.flush()

    def flush(self) -> list[bytes]:
        """Compress the pending lines as a batch, and return all batches so far."""
        if self._pending:
            self._packed.append(zlib.compress(msgspec.msgpack.encode(self._pending), 1))
            self._pending = []
        return self._packed
