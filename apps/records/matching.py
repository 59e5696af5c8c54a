"""Finds the records that lines without an id fit, by time, path and address."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from itertools import islice
from uuid import UUID

from msgspec import structs

from apps.records import disclosure, store
from apps.records.addresses import mask_address
from apps.records.disclosure import Access
from apps.records.line_sites import WITHHELD_TOLERANCE, LineSites
from apps.records.models import Record
from apps.records.store import Span
from apps.records.targets import has_target
from apps.tenants.access import SiteCaller
from ucap.logs import Entry
from ucap.logs.comparison import TIME_TOLERANCE, Recorded
from ucap.logs.pairing import CandidatePool, TimeWindow, group_by_time
from ucap.urls import parse_target

_PAGE_SIZE = 1000
# A search for one line's path costs about as much as reading this many records.
_RECORDS_PER_SEARCH = 100
_MAX_RECORDS_PER_LINE = 5000

# Given some records' ids, returns those that other lines of the log have matched already.
FindTaken = Callable[[list[UUID]], Collection[UUID | None]]


@dataclass
class Matches:
    """What some lines fit, by line number."""

    visible: dict[int, Record] = field(default_factory=dict)
    from_other_address: set[int] = field(default_factory=set)
    """Lines that fit a visible record in all but their address."""
    withheld: dict[int, Record] = field(default_factory=dict)
    """Even that a line is here may be told only within the budget of `misses`."""


def describe_record(record: Record) -> Recorded:
    """Return a record as a tenant's line is compared with it."""
    return Recorded(
        record.method,
        parse_target(record.url),
        mask_address(record.source_ip),
        record.timestamp,
        record.redacted,
        partial(has_target, record.request_uuid, record.target_hash),
    )


def match_lines(
    caller: SiteCaller, entries: Iterable[Entry], line_sites: LineSites, find_taken: FindTaken | None = None
) -> Matches:
    """Match each line to a record of the sites that it may be from.

    With `find_taken`, the lines are one log's, and a visible record is matched to one line at most. A
    withheld one always fits any number, since otherwise repeating a line would count the records.
    """
    matches, by_sites = Matches(), defaultdict(list)
    for entry in entries:
        by_sites[tuple(line_sites.list_keys(entry))].append(entry)
    for keys, group in by_sites.items():
        origins = disclosure.list_owned_origins(caller, keys)
        for window in group_by_time(group):
            findings = disclosure.decide(caller, _list_candidates(origins, window))
            visible = [finding.record for finding in findings if finding.record]
            if find_taken:
                _pair_with_visible(matches, window, _exclude_taken(matches, visible, find_taken))
            else:
                matches.visible |= _find_fitting(window, visible, TIME_TOLERANCE)
            withheld = [
                finding.trace
                for finding in findings
                if finding.access is Access.WITHHELD and isinstance(finding.trace, Record)
            ]
            matches.withheld |= _find_fitting(window, withheld, WITHHELD_TOLERANCE)
    return matches


def _find_fitting(window: TimeWindow, records: Iterable[Record], tolerance: timedelta) -> dict[int, Record]:
    pool = CandidatePool((describe_record(record), record) for record in records)
    return {line.entry.line: found for line in window.lines if (found := pool.find_match(line, tolerance))}


def _pair_with_visible(matches: Matches, window: TimeWindow, records: Iterable[Record]) -> None:
    pool = CandidatePool((describe_record(record), record) for record in records)
    matches.visible |= {number: found.record for number, found in pool.take_matches(window.lines).items()}
    without_addresses = [
        line._replace(entry=structs.replace(line.entry, source_ip=None))
        for line in window.lines
        if line.entry.line not in matches.visible
    ]
    matches.from_other_address.update(pool.take_matches(without_addresses))


def _exclude_taken(matches: Matches, records: Sequence[Record], find_taken: FindTaken) -> Iterator[Record]:
    taken: set[UUID | None] = {record.request_uuid for record in matches.visible.values()}
    for start in range(0, len(records), _PAGE_SIZE):
        page = records[start : start + _PAGE_SIZE]
        taken.update(find_taken([record.request_uuid for record in page]))
        yield from (record for record in page if record.request_uuid not in taken)


def _list_candidates(origins: Sequence[str], window: TimeWindow) -> list[Record]:
    """Return the records in the period whose path is that of one of its lines.

    It reads the whole period, unless that has so many records that a search for each line is cheaper.
    """
    paths = {f"{line.target.path}/" for line in window.lines}
    budget = _RECORDS_PER_SEARCH * len(window.lines)
    found, read = [], 0
    for record in islice(_iterate_records(origins, window.since, window.until, budget + 1), budget + 1):
        read += 1
        if record.path in paths:
            found.append(record)
    if read <= budget:
        return found

    searched_until: dict[str, datetime] = {}
    found = []
    for line in window.lines:
        path, since, until = line.target.path, line.at - TIME_TOLERANCE, line.at + TIME_TOLERANCE
        since, searched_until[path] = max(since, searched_until.get(path, since)), until
        under_path = islice(_iterate_records(origins, since, until, _PAGE_SIZE, path), _MAX_RECORDS_PER_LINE)
        found += (record for record in under_path if record.path == f"{path}/")
    return found


def _iterate_records(
    origins: Sequence[str], since: datetime, until: datetime, expected_count: int, path_prefix: str = ""
) -> Iterator[Record]:
    """Yield the origins' records in the period, newest first, fetching a page at a time."""
    spans = [Span(origin, since, until) for origin in origins]
    cursor, size = None, min(expected_count, _PAGE_SIZE)
    while since < until:
        page = store.list_newest_records(spans, cursor, size, path_prefix=path_prefix or None)
        yield from page
        if len(page) < size:
            return
        cursor = page[-1].position
