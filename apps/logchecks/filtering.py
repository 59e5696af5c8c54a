"""Filters a log as it is uploaded, keeping only the crawler's lines."""

import time
import zlib
from datetime import tzinfo

import msgspec
from django.conf import settings
from msgspec import structs

from apps.crawlers.models import CrawlerClass
from apps.logchecks import limits
from apps.logchecks.models import Note
from ucap.logs import Entry, LogError, LogParser

_TOO_SLOW = "This log takes too long to read. Split it, or check it with the ucap command."


class CrawlerLine(msgspec.Struct, array_like=True):
    """A line that the filter kept. `position` counts kept lines from zero."""

    position: int
    entry: Entry
    notes: list[str]


def decode_batch(content: bytes) -> list[CrawlerLine]:
    """Return the lines in a `Batch.content`."""
    return msgspec.msgpack.decode(zlib.decompress(content), type=list[CrawlerLine])


def list_crawler_names() -> list[str]:
    """Return the crawler classes' robots.txt tokens. Each class's User-Agent contains its token."""
    return sorted(set(CrawlerClass.objects.values_list("robots_token", flat=True)))


class CrawlerLineFilter:
    """Parses a log in chunks and collects the crawler's lines in batches.

    The lines stay in memory, so that a slow upload never holds a database transaction open.
    """

    def __init__(
        self,
        *,
        id_field: str = "",
        zone: tzinfo | None = None,
        day_first: bool | None = None,
        behind_proxy: bool = False,
    ) -> None:
        self.parser = LogParser(
            id_field=id_field or None,
            user_agents=list_crawler_names(),
            zone=zone,
            day_first=day_first,
            max_length=limits.MAX_UNPACKED_LENGTH,
            spare_visitors=True,
        )
        self.kept = self.of_other_operators = 0
        self.stopped_before: int | None = None
        """The number of the first crawler line that was past the limits, if any was."""
        self.error = ""
        self._behind_proxy = behind_proxy
        self._length = 0
        self._ids: set[str] = set()
        # Lines with an id are checked first, so that no weaker match takes one of their records.
        self._batches_with_id, self._batches_without_id = _BatchBuilder(), _BatchBuilder()
        self._cpu_deadline = time.thread_time() + limits.MAX_CPU_SECONDS

    def feed(self, data: bytes) -> None:
        """Parse the next chunk, where empty bytes mean the end.

        Input after an error or a limit is ignored.
        """
        if self.error or self.stopped_before:
            return
        try:
            self._check_cpu_deadline()
            for entries in self.parser.feed(data):
                if not all(map(self._keep, entries)):
                    return
                self._check_cpu_deadline()
        except LogError as error:
            self.error = str(error).replace(" (--id-field)", "")

    def get_batches(self) -> list[bytes]:
        """Return the kept lines as values for `Batch.content`."""
        return self._batches_with_id.flush() + self._batches_without_id.flush()

    def _check_cpu_deadline(self) -> None:
        if time.thread_time() > self._cpu_deadline:
            raise LogError(_TOO_SLOW)

    def _keep(self, entry: Entry) -> bool:
        """Keep a line unless it is another operator's. Return False once a limit is reached."""
        is_named = self.parser.matcher.is_crawler_agent(entry.user_agent)
        if entry.agents and settings.UCAP_OPERATOR_URL not in entry.agents and not is_named:
            self.of_other_operators += 1
            return True
        self._length += len(entry.target or "")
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
