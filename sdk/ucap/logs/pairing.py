"""Pairs lines that have no id with the records that they fit."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from msgspec import structs

from ucap.logs.comparison import TIME_TOLERANCE, Recorded, compare, parse_logged_target
from ucap.logs.entry import Entry
from ucap.urls import Target

_SAME_MOMENT = timedelta(seconds=2)
_MAX_GAP = timedelta(hours=1)
# Three times what a crawler sends to one path within the tolerance, at one request a second.
_MAX_CANDIDATES = 2000

R = TypeVar("R")


class LineWithoutId(NamedTuple):
    """A line without an id, but with the time and path needed to search for its record."""

    entry: Entry
    at: datetime
    target: Target


class TimeWindow(NamedTuple):
    """Lines that are close in time, and the period in which to search for their records."""

    lines: list[LineWithoutId]
    since: datetime
    until: datetime


def group_by_time(entries: Iterable[Entry]) -> Iterator[TimeWindow]:
    """Group the entries that have a time and a path into windows, each needing one search of records."""
    # Many logs drop the query, so only one that is there has to agree.
    lines = [
        LineWithoutId(structs.replace(entry, may_lack_query=True), entry.timestamp, target)
        for entry in entries
        if entry.timestamp
        for target in _list_possible_targets(entry)
    ]
    lines.sort(key=lambda line: line.at)
    start = 0
    for end, line in enumerate(lines, start=1):
        if end == len(lines) or lines[end].at - line.at > _MAX_GAP:
            yield TimeWindow(lines[start:end], lines[start].at - TIME_TOLERANCE, line.at + TIME_TOLERANCE)
            start = end


def _list_possible_targets(entry: Entry) -> list[Target]:
    """Return the entry's target and, as IIS logs a space as "+", that other reading of a decoded path."""
    readings = [entry]
    path, mark, query = (entry.target or "").partition("?")
    if "+" in path and not entry.exact_target:
        readings.append(structs.replace(entry, target=path.replace("+", "%20") + mark + query))
    return [target for reading in readings if (target := parse_logged_target(reading))]


class Candidate(NamedTuple, Generic[R]):
    """A record that a line without an id may match."""

    at: datetime
    recorded: Recorded
    record: R


class CandidatePool(Generic[R]):
    """The records that some lines may match."""

    def __init__(self, records: Iterable[tuple[Recorded, R]]) -> None:
        self._by_path: dict[str, list[Candidate[R]]] = defaultdict(list)
        for recorded, record in records:
            if recorded.target and recorded.timestamp and not recorded.redacted:
                self._by_path[recorded.target.path].append(Candidate(recorded.timestamp, recorded, record))
        for candidates in self._by_path.values():
            candidates.sort(key=lambda candidate: candidate.at)

    def take_matches(self, lines: Sequence[LineWithoutId]) -> dict[int, Candidate[R]]:
        """Return each line's record by line number, and remove those records from the pool."""
        matched: dict[int, Candidate[R]] = {}
        # Lines that agree to the second choose first, so that an earlier one cannot take their record.
        for tolerance in (_SAME_MOMENT, TIME_TOLERANCE):
            for line in lines:
                if (
                    line.entry.line not in matched
                    and (index := self._find_index(line, tolerance)) is not None
                ):
                    matched[line.entry.line] = self._by_path[line.target.path].pop(index)
        return matched

    def find_match(self, line: LineWithoutId, tolerance: timedelta) -> R | None:
        """Return the record nearest in time that the line fits, and leave it in the pool."""
        index = self._find_index(line, tolerance)
        return None if index is None else self._by_path[line.target.path][index].record

    def _find_index(self, line: LineWithoutId, tolerance: timedelta) -> int | None:
        candidates = self._by_path.get(line.target.path, [])
        for index in _nearest(candidates, line.at, tolerance):
            if not compare(line.entry, candidates[index].recorded, tolerance).mismatches:
                return index
        return None


def _nearest(candidates: Sequence[Candidate[R]], at: datetime, tolerance: timedelta) -> Iterator[int]:
    """Yield the indexes of the candidates within the tolerance, nearest in time first."""
    # Most paths are requested once.
    if len(candidates) == 1:
        return iter([0] if -tolerance <= candidates[0].at - at < tolerance else [])
    first, middle, end = (
        bisect_left(candidates, moment, key=lambda candidate: candidate.at)
        for moment in (at - tolerance, at, at + tolerance)
    )
    earlier, later = reversed(range(first, middle)), range(middle, end)
    return islice(merge(earlier, later, key=lambda index: abs(candidates[index].at - at)), _MAX_CANDIDATES)
