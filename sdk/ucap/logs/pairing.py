"""Pairs lines that have no id with the records that they fit."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice
from operator import attrgetter
from typing import Generic, TypeVar

from msgspec import Struct, structs

from ucap.logs.comparison import TIME_TOLERANCE, Comparison, Recorded, compare, parse_logged_target
from ucap.logs.entry import Entry
from ucap.urls import Target

_SAME_MOMENT = timedelta(seconds=2)
_MAX_GAP = timedelta(hours=1)
# Three times what a crawler sends to one path within the tolerance, at one request a second.
_MAX_CANDIDATES = 2000

_get_time = attrgetter("at")

R = TypeVar("R")


class LineWithoutId(Struct, gc=False):
    """A line without an id, but with the time and path needed to search for its record."""

    entry: Entry
    at: datetime
    target: Target


class TimeWindow(Struct):
    """Lines that are close in time, and the period in which to search for their records."""

    lines: list[LineWithoutId]
    since: datetime
    until: datetime


def group_by_time(entries: Iterable[Entry]) -> Iterator[TimeWindow]:
    """Group the entries that have a time and a path into windows, each needing one search of records."""
    lines = [
        LineWithoutId(entry, entry.timestamp, target)
        for entry in entries
        if entry.timestamp
        for target in _list_possible_targets(entry)
    ]
    lines.sort(key=_get_time)
    start = 0
    for end, line in enumerate(lines, start=1):
        if end == len(lines) or lines[end].at - line.at > _MAX_GAP:
            yield TimeWindow(lines[start:end], lines[start].at - TIME_TOLERANCE, line.at + TIME_TOLERANCE)
            start = end


def _list_possible_targets(entry: Entry) -> list[Target]:
    """Return the entry's target and, as IIS logs a space as "+", that other reading of a decoded path."""
    readings = [parse_logged_target(entry)]
    if not entry.exact_target:
        path, mark, query = (entry.target or "").partition("?")
        if "+" in path:
            with_spaces = path.replace("+", "%20") + mark + query
            readings.append(parse_logged_target(structs.replace(entry, target=with_spaces)))
    return list(filter(None, readings))


class Candidate(Struct, Generic[R]):
    """A record that a line without an id may match."""

    at: datetime
    recorded: Recorded
    record: R


class Match(Struct, Generic[R]):
    """The record that a line fits, and the names of the fields that one of the two lacks."""

    record: R
    not_compared: list[str]


class CandidatePool(Generic[R]):
    """The records that some lines may match."""

    def __init__(self, records: Iterable[tuple[Recorded, R]]) -> None:
        self._by_path: dict[str, list[Candidate[R]]] = {}
        for recorded, record in records:
            if recorded.target and recorded.timestamp and not recorded.redacted:
                candidate = Candidate(recorded.timestamp, recorded, record)
                self._by_path.setdefault(recorded.target.path, []).append(candidate)
        for candidates in self._by_path.values():
            candidates.sort(key=_get_time)

    def take_matches(self, lines: Sequence[LineWithoutId]) -> dict[int, Match[R]]:
        """Return each line's match by line number, and remove those records from the pool."""
        matched: dict[int, Match[R]] = {}
        # Lines that agree to the second choose first, so that an earlier one cannot take their record.
        for tolerance in (_SAME_MOMENT, TIME_TOLERANCE):
            for line in lines:
                if line.entry.line not in matched and (match := self.find_match(line, tolerance, take=True)):
                    matched[line.entry.line] = match
        return matched

    def find_match(self, line: LineWithoutId, tolerance: timedelta, *, take: bool = False) -> Match[R] | None:
        """Return the match nearest in time. Its record stays in the pool, unless `take`."""
        candidates = self._by_path.get(line.target.path, [])
        for index in _nearest(candidates, line.at, tolerance):
            if comparison := _compare_if_fitting(line, candidates[index].recorded, tolerance):
                candidate = candidates.pop(index) if take else candidates[index]
                return Match(candidate.record, comparison.not_compared)
        return None


def _compare_if_fitting(line: LineWithoutId, recorded: Recorded, tolerance: timedelta) -> Comparison | None:
    """Return the comparison of a line with a record that it fits, or else None."""
    comparison = compare(line.entry, recorded, tolerance)
    mismatches = comparison.mismatches
    # Many logs drop the query, so only one that is there has to agree.
    if mismatches == ["url"] and "?" not in line.target.request_target:
        mismatches = compare(structs.replace(line.entry, may_lack_query=True), recorded, tolerance).mismatches
    return None if mismatches else comparison


def _nearest(candidates: Sequence[Candidate[R]], at: datetime, tolerance: timedelta) -> Iterable[int]:
    """Return the indexes of the candidates within the tolerance, nearest in time first."""
    # Most paths are requested once.
    if len(candidates) == 1:
        return [0] if -tolerance <= candidates[0].at - at < tolerance else []
    first, middle, end = (
        bisect_left(candidates, moment, key=_get_time) for moment in (at - tolerance, at, at + tolerance)
    )
    earlier, later = reversed(range(first, middle)), range(middle, end)
    return islice(merge(earlier, later, key=lambda index: abs(candidates[index].at - at)), _MAX_CANDIDATES)
