"""Compares log entries with an operator's records. A value that the log lacks is never a mismatch."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice
from typing import Generic, NamedTuple, Protocol, TypeVar

from ucap.logs.entry import Entry
from ucap.urls import InvalidURL, Target, parse_target

# Servers' clocks drift, and many log a request when its response ends.
TIME_TOLERANCE = timedelta(minutes=5)
_SAME_MOMENT = timedelta(seconds=2)
_MAX_GAP = timedelta(hours=1)
# Three times what a crawler sends to one path within the tolerance, at one request a second.
_MAX_CANDIDATES = 2000
# A target like this shows no sign of having been decoded, so it was most likely sent as it is.
_PLAIN_TARGET = re.compile(r"[A-Za-z0-9._~/-]*(?:\?[!-~]*)?")
_HIDDEN_VALUE = re.compile(r"[=?&;]REDACTED")

R = TypeVar("R")


class Recorded(Protocol):
    """The attributes that the SDK's and the portal's records have in common."""

    @property
    def method(self) -> str | None: ...
    @property
    def url(self) -> str | None: ...
    @property
    def source_ip(self) -> str | None: ...
    @property
    def timestamp(self) -> datetime | None: ...
    @property
    def redacted(self) -> bool: ...


class Details(NamedTuple):
    """The values of an entry that are reliable enough to compare."""

    method: str | None
    url: str | None
    source_ip: str | None
    timestamp: datetime | None


class Comparison(NamedTuple):
    mismatches: list[str]
    not_compared: list[str]


def has_hidden_values(target: str) -> bool:
    """Return whether part of the query or `;parameters` has been replaced with REDACTED."""
    return bool(_HIDDEN_VALUE.search(target))


def get_details(entry: Entry) -> Details:
    """Return the entry's values to compare, without any that the server or a proxy may have changed."""
    # A withheld record allows few wrong guesses, so none is spent on a target that was surely changed.
    target = entry.target or ""
    is_usable = (entry.exact_target or _PLAIN_TARGET.fullmatch(target)) and not has_hidden_values(target)
    source_ip = None if entry.proxied else entry.source_ip
    return Details(entry.method, entry.target if is_usable else None, source_ip, entry.timestamp)


def compare(entry: Entry, sent: Details, found: Iterable[str], record: Recorded | None) -> Comparison:
    """Return an entry's mismatches, and the fields that could not be compared.

    It corrects the mismatches that the operator `found` in what was `sent`, using what is known of the log.
    """
    recorded = None
    with suppress(InvalidURL):
        recorded = parse_target(record.url) if record and record.url else None
    mismatches = list(found)
    not_compared = [
        name for name, value in sent._asdict().items() if not value or (record and not getattr(record, name))
    ]
    agrees = None if record and record.redacted else _same_target(entry, sent, "url" in mismatches, recorded)
    mismatches = _set_membership(mismatches, "url", wanted=agrees is False)
    not_compared = _set_membership(not_compared, "url", wanted=agrees is None)
    # Compared here, because a log seldom has the scheme and port that a whole URL would need.
    if not (entry.host and recorded) or (entry.proxied and entry.host != recorded.host):
        not_compared.append("host")
    elif entry.host != recorded.host:
        mismatches.append("host")
    return Comparison(mismatches, not_compared)


def _same_target(entry: Entry, sent: Details, refuted: bool, recorded: Target | None) -> bool | None:
    """Return whether the logged and recorded targets agree, or None if the log does not show it.

    `refuted` is true if the operator reported a mismatch in the target that was `sent`.
    """
    if sent.url and not refuted:
        return True
    # A log that has the path and the query apart loses the "?" of an empty query.
    if sent.url and recorded and recorded.request_target == f"{entry.target}?":
        return True
    if not entry.exact_target:
        return None
    if not (recorded and (logged := parse_logged_target(entry))):
        return False if refuted else None
    # Where a log drops the query or hides its values, the path can still be compared.
    is_dropped = entry.may_lack_query and "?" in recorded.request_target
    return None if (is_dropped or not sent.url) and logged.path == recorded.path else False


def _set_membership(names: list[str], name: str, *, wanted: bool) -> list[str]:
    """Return the list with the name added if it is `wanted`, or else removed."""
    if wanted:
        return names if name in names else [*names, name]
    return [other for other in names if other != name]


def parse_logged_target(entry: Entry) -> Target | None:
    """Parse the entry's path and query. The host of the result is a placeholder."""
    with suppress(InvalidURL):
        return parse_target(f"https://log.invalid{entry.target}") if entry.target else None
    return None


def has_same_method_and_host(entry: Entry, recorded: Target, method: str | None) -> bool:
    """Return whether the method and host agree, as far as the log gives them."""
    same_method = not (entry.method and method) or entry.method.upper() == method
    return same_method and (not entry.host or entry.proxied or entry.host == recorded.host)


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
    lines = [
        LineWithoutId(entry, entry.timestamp, target)
        for entry in entries
        if entry.timestamp and (target := parse_logged_target(entry))
    ]
    lines.sort(key=lambda line: line.at)
    start = 0
    for end, line in enumerate(lines, start=1):
        if end == len(lines) or lines[end].at - line.at > _MAX_GAP:
            yield TimeWindow(lines[start:end], lines[start].at - TIME_TOLERANCE, line.at + TIME_TOLERANCE)
            start = end


class Candidate(NamedTuple, Generic[R]):
    """A record that a line without an id may match."""

    at: datetime
    target: Target
    record: R


class CandidatePool(Generic[R]):
    """The candidates for some lines. Each is matched to one line at most."""

    def __init__(self, candidates: Iterable[Candidate[R]]) -> None:
        self._by_path: dict[str, list[Candidate[R]]] = defaultdict(list)
        for candidate in sorted(candidates, key=lambda candidate: candidate.at):
            self._by_path[candidate.target.path].append(candidate)

    def match_lines(
        self, lines: Sequence[LineWithoutId], is_match: Callable[[LineWithoutId, Candidate[R]], bool]
    ) -> dict[int, R]:
        """Return each line's record by line number, and remove those records from the pool.

        A line gets the record nearest in time that has its path and for which `is_match` is true.
        """
        matched: dict[int, R] = {}
        # Lines that agree to the second choose first, so that an earlier one cannot take their record.
        for tolerance in (_SAME_MOMENT, TIME_TOLERANCE):
            for line in lines:
                if line.entry.line not in matched:
                    candidates = self._by_path.get(line.target.path, [])
                    for index in _nearest(candidates, line.at, tolerance):
                        if is_match(line, candidates[index]):
                            matched[line.entry.line] = candidates.pop(index).record
                            break
        return matched


def _nearest(candidates: Sequence[Candidate[R]], at: datetime, tolerance: timedelta) -> Iterator[int]:
    """Yield the indexes of the candidates within the tolerance, nearest in time first."""
    first, middle, end = (
        bisect_left(candidates, moment, key=lambda candidate: candidate.at)
        for moment in (at - tolerance, at, at + tolerance)
    )
    earlier, later = reversed(range(first, middle)), range(middle, end)
    return islice(merge(earlier, later, key=lambda index: abs(candidates[index].at - at)), _MAX_CANDIDATES)
