"""Matches lines without an id to records by time, path and address.

It reads only the records that the caller could list.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from apps.core.api.pagination import Position
from apps.logchecks.models import LogCheck
from apps.records import disclosure
from apps.records.addresses import mask_address
from apps.records.models import Record
from apps.records.targets import hash_target
from apps.tenants.access import SiteCaller
from ucap.logs import Entry, comparison
from ucap.logs.comparison import TIME_TOLERANCE, Candidate, CandidatePool, LineWithoutId, TimeWindow
from ucap.urls import parse_target

_PAGE_SIZE = 1000
# A search for one line's path costs about as much as reading this many records.
_RECORDS_PER_SEARCH = 100
_MAX_RECORDS_PER_LINE = 5000


class Matches(NamedTuple):
    """The matched records, and the lines that match except for their address. Both use line numbers."""

    records: dict[int, Record]
    from_other_address: set[int]


def match_lines(caller: SiteCaller, check: LogCheck, entries: Iterable[Entry], within: str | None) -> Matches:
    """Match each entry to at most one record, of the site `within` or of any of the caller's sites."""
    matches = Matches({}, set())
    for stretch in comparison.group_by_time(entries):
        pool = CandidatePool(_exclude_matched(check, _list_candidates(caller, stretch, within)))
        matches.records.update(pool.match_lines(stretch.lines, _is_match))
        unmatched = [line for line in stretch.lines if line.entry.line not in matches.records]
        matches.from_other_address.update(pool.match_lines(unmatched, _is_match_ignoring_address))
    return matches


def _list_candidates(caller: SiteCaller, stretch: TimeWindow, within: str | None) -> list[Record]:
    """Return the records in the period whose path is that of one of its lines.

    It reads the whole period, unless that has so many records that a search for each line is cheaper.
    """
    paths = {f"{line.target.path}/" for line in stretch.lines}
    budget = _RECORDS_PER_SEARCH * len(stretch.lines)
    found, read = [], 0
    for record in islice(
        _iterate_records(caller, within, stretch.since, stretch.until, budget + 1), budget + 1
    ):
        read += 1
        if record.path in paths:
            found.append(record)
    if read <= budget:
        return found

    searched_until: dict[str, datetime] = {}
    found = []
    for line in stretch.lines:
        path, since, until = line.target.path, line.at - TIME_TOLERANCE, line.at + TIME_TOLERANCE
        since, searched_until[path] = max(since, searched_until.get(path, since)), until
        under_path = islice(
            _iterate_records(caller, within, since, until, _PAGE_SIZE, path), _MAX_RECORDS_PER_LINE
        )
        found += (record for record in under_path if record.path == f"{path}/")
    return found


def _iterate_records(
    caller: SiteCaller,
    site: str | None,
    since: datetime,
    until: datetime,
    expected_count: int,
    path_prefix: str = "",
) -> Iterator[Record]:
    """Yield the caller's records in the period, newest first, fetching a page at a time."""
    cursor, size = None, min(expected_count, _PAGE_SIZE)
    while since < until:
        page = disclosure.search(
            caller, cursor, size, site=site, since=since, until=until, path_prefix=path_prefix or None
        )
        yield from page
        if len(page) < size:
            return
        cursor = Position(page[-1].timestamp, page[-1].request_uuid)


def _exclude_matched(check: LogCheck, records: Sequence[Record]) -> Iterator[Candidate[Record]]:
    """Yield the records that are not redacted, and that no stored line of the check has matched."""
    for start in range(0, len(records), _PAGE_SIZE):
        page = records[start : start + _PAGE_SIZE]
        lines = check.lines.filter(request_uuid__in=[record.request_uuid for record in page])
        # A line that has a record's id but differs from it does not count as its match.
        used: set[UUID | None] = {
            uuid for uuid, mismatches in lines.values_list("request_uuid", "mismatches") if not mismatches
        }
        for record in page:
            if record.request_uuid not in used and not record.redacted:
                yield Candidate(record.timestamp, parse_target(record.url), record)


def _is_match(line: LineWithoutId, candidate: Candidate[Record]) -> bool:
    logged, recorded = comparison.get_details(line.entry).source_ip, candidate.record.source_ip
    same_address = (
        not (logged and recorded) or logged == recorded or mask_address(logged) == mask_address(recorded)
    )
    return same_address and _is_match_ignoring_address(line, candidate)


def _is_match_ignoring_address(line: LineWithoutId, candidate: Candidate[Record]) -> bool:
    entry, record = line.entry, candidate.record
    if not comparison.has_same_method_and_host(entry, candidate.target, record.method):
        return False
    # Many logs drop the query, so only one that is there has to agree.
    if "?" not in (comparison.get_details(entry).url or "") or not entry.exact_target:
        return True
    return hash_target(record.request_uuid.hex, line.target) == record.target_hash
