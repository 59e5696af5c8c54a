"""Keeps the crawler's lines of a log that is passing through, and nothing else."""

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
    position: int
    entry: Entry
    notes: list[str]


def decode_batch(content: bytes) -> list[CrawlerLine]:
    return msgspec.msgpack.decode(zlib.decompress(content), type=list[CrawlerLine])


def list_crawler_names() -> list[str]:
    """Each class's User-Agent contains its own."""
    return sorted(set(CrawlerClass.objects.values_list("robots_token", flat=True)))


class CrawlerLineFilter:
    """Holds its lines in memory, so that however slowly a log arrives the database is not kept waiting."""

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
        """The first of the crawler's lines for which there was no room."""
        self.error = ""
        self._behind_proxy = behind_proxy
        self._length = 0
        self._ids: set[str] = set()
        # Lines with an id are checked first, so that no weaker match takes one of their records.
        self._with_id, self._without_id = _BatchBuilder(), _BatchBuilder()
        self._cpu_deadline = time.thread_time() + limits.MAX_CPU_SECONDS

    def feed(self, data: bytes) -> None:
        """No bytes mean the end. After an error or the last line that fits, the rest is let go by."""
        if self.error or self.stopped_before:
            return
        try:
            self._mind_the_time()
            for entries in self.parser.feed(data):
                if not all(map(self._keep, entries)):
                    return
                self._mind_the_time()
        except LogError as error:
            self.error = str(error).replace(" (--id-field)", "")

    def batches(self) -> list[bytes]:
        return self._with_id.closed() + self._without_id.closed()

    def _mind_the_time(self) -> None:
        if time.thread_time() > self._cpu_deadline:
            raise LogError(_TOO_SLOW)

    def _keep(self, entry: Entry) -> bool:
        """False once there is no more room."""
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
        (self._with_id if entry.request_uuid else self._without_id).add(CrawlerLine(self.kept, entry, notes))
        self.kept += 1
        return True


class _BatchBuilder:
    def __init__(self) -> None:
        self._open: list[CrawlerLine] = []
        self._packed: list[bytes] = []

    def add(self, line: CrawlerLine) -> None:
        self._open.append(line)
        if len(self._open) == limits.BATCH_LINES:
            self.closed()

    def closed(self) -> list[bytes]:
        if self._open:
            self._packed.append(zlib.compress(msgspec.msgpack.encode(self._open), 1))
            self._open = []
        return self._packed
