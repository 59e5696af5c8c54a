"""Streams through a log, and parses only the lines that may be a crawler's or look out of place."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo
from functools import partial
from itertools import accumulate, chain, compress, count
from operator import add, not_
from typing import NamedTuple

from ucap.logs import journald
from ucap.logs.entry import BadLine, Entry, LogError
from ucap.logs.formats import LineParser
from ucap.logs.log_format import parse_log_format
from ucap.logs.matcher import CrawlerMatcher
from ucap.logs.text import MAX_LINE_LENGTH, BlockSplitter
from ucap.logs.times import TimeParser

MAX_NOTES = 20
SAMPLE_LENGTH = 200
# A file that starts with so many unreadable lines is no log, and need not be read to its end.
_MOST_LINES_BEFORE_A_LOG = 10_000
_FIRST_LINES_LENGTH = 4000
_SAMPLE_LINES = 20  # These are parsed whatever they hold, to learn what the log records.
_NO_HEADERS = (
    "This log records neither user agents nor request ids, so nothing in it tells a crawler from a visitor. "
    "Have the server log the User-Agent header."
)
_UNKNOWN = (
    "This is in no known log format. Those that are known include the usual ones of web servers, proxies and "
    "CDNs, JSON, W3C with its #Fields line, CSV with its column names, and a list of request ids. "
    "If nginx or Apache wrote it, give its log_format or LogFormat line as the log format."
)
_NOT_AS_DESCRIBED = "No line fits the log format that you gave. Check that it is the one that this log uses."


class Skipped(NamedTuple):
    """A line that could not be read, and why."""

    line: int
    reason: str


def _find_line_indexes(lines: Sequence[str], positions: Iterable[int]) -> set[int]:
    """Return the indexes of the lines that hold these positions of their block."""
    ends = list(map(add, accumulate(map(len, lines)), count()))
    return set(map(partial(bisect_left, ends), positions))


class LogParser:
    """Finds an `Entry` for each line with a request id, in bytes that are fed to it. Memory stays flat.

    It also finds lines without an id whose User-Agent has one of the names in `user_agents`. `id_field`
    names the id's key or column if that is not one of the usual ones. `zone` and `day_first` resolve times
    that are unclear. `max_length` limits the characters after decompression. `spare_visitors` is for a
    caller that stores entries: it takes an unlabelled UUID beside a browser's name for a trace id.
    `log_format` is nginx's `log_format` or Apache's `LogFormat` line. An unusable one raises `LogError`.
    """

    def __init__(
        self,
        *,
        id_field: str | None = None,
        user_agents: Iterable[str] = (),
        zone: tzinfo | None = None,
        day_first: bool | None = None,
        max_length: int | None = None,
        spare_visitors: bool = False,
        log_format: str | None = None,
    ) -> None:
        self.times = TimeParser(zone, day_first)
        self.matcher = CrawlerMatcher(id_field, user_agents, self.times, spare_visitors=spare_visitors)
        self._blocks = BlockSplitter(max_length)
        own_layout = parse_log_format(log_format, id_field) if log_format else None
        self._line_parser = LineParser(self.matcher, own_layout)
        self._unknown = _NOT_AS_DESCRIBED if own_layout else _UNKNOWN
        self._has_entries = False
        self.bytes_read = 0
        self.lines = 0
        self.skipped = 0
        """How many lines could not be read."""
        self.notes: list[Skipped] = []
        """The first few of them."""
        self.samples: dict[int, str] = {}
        """How each of those starts, by its number. It may be any visitor's line."""

    def feed(self, data: bytes) -> Iterator[list[Entry]]:
        """Yield lists of the entries that these bytes complete. Feed `b""` to end. May raise `LogError`."""
        self.bytes_read += len(data)
        for block in self._blocks.feed(data):
            # The first lines show the format, which lets most of the others pass without being parsed.
            end = 0 if self.lines else block.find("\n", _FIRST_LINES_LENGTH) + 1
            yield self._scan(block[:end]) + self._scan(block[end:]) if end else self._scan(block)
            if self.skipped > _MOST_LINES_BEFORE_A_LOG and not self._line_parser.recognised:
                raise LogError(self._unknown)
        if not data:
            self._drop_truncated_record(None, self.lines + 1)
            if self.skipped and not self._line_parser.recognised:
                raise LogError(self._unknown)
            if self._line_parser.lacks_headers and not self._has_entries:
                raise LogError(_NO_HEADERS)

    def _scan(self, block: str) -> list[Entry]:
        """Return a block's entries, parsing only the candidate lines and those of an unusual shape."""
        parser, lines = self._line_parser, block.split("\n")[:-1]
        by_uuid = parser.may_have_unlabelled_ids
        candidates = _find_line_indexes(lines, self.matcher.find_candidate_positions(block, by_uuid=by_uuid))
        candidates.update(journald.find_hidden_messages(lines))
        unusual: Iterable[int] = compress(count(), map(not_, parser.test_ordinary(lines)))
        if self.lines < _SAMPLE_LINES:
            unusual = chain(unusual, range(min(len(lines), _SAMPLE_LINES)))
        entries: list[Entry] = []
        position = 0
        for index in (*sorted(candidates.union(unusual)), len(lines)):
            while position < index and parser.has_unfinished_record:
                entries += self._read(lines[position], is_candidate=False)
                position += 1
            # These lines are empty, or well-formed and not a crawler's.
            self.lines += index - position
            parser.recognised = parser.recognised or any(lines[position:index])
            if index < len(lines):
                is_candidate = index in candidates or (
                    not by_uuid and self.matcher.is_candidate(lines[index])
                )
                entries += self._read(lines[index], is_candidate=is_candidate)
            position = index + 1
        self._has_entries = self._has_entries or bool(entries)
        return entries

    def _read(self, line: str, *, is_candidate: bool) -> list[Entry]:
        self.lines += 1
        was_log = self._line_parser.recognised
        self._drop_truncated_record(line, self.lines)
        try:
            if len(line) > MAX_LINE_LENGTH:
                raise BadLine(f"it is longer than {MAX_LINE_LENGTH:,} characters")
            entries = self._line_parser.read(line, self.lines, is_candidate=is_candidate)
        except BadLine as error:
            self._skip(self.lines, str(error), line)
            return []
        if self._line_parser.table and not was_log:
            # What stood above the first heading was a title.
            self.skipped, self.notes, self.samples = 0, [], {}
        return entries

    def _drop_truncated_record(self, next_line: str | None, next_number: int) -> None:
        if truncated := self._line_parser.drop_truncated_record(next_line, next_number):
            self._skip(truncated[0], "it is cut short", truncated[1])

    def _skip(self, number: int, reason: str, line: str) -> None:
        self.skipped += 1
        if len(self.notes) < MAX_NOTES:
            self.notes.append(Skipped(number, reason))
            self.samples[number] = line[:SAMPLE_LENGTH]
