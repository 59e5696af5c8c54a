"""The weaker match, for lines without an id. It sees only the records that the caller could list."""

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
    """Both are by the line's number."""

    records: dict[int, Record]
    from_other_address: set[int]


def match_lines(caller: SiteCaller, check: LogCheck, entries: Iterable[Entry], within: str | None) -> Matches:
    matches = Matches({}, set())
    for stretch in comparison.group_by_time(entries):
        pool = CandidatePool(_exclude_matched(check, _list_candidates(caller, stretch, within)))
        matches.records.update(pool.match_lines(stretch.lines, _is_match))
        left = [line for line in stretch.lines if line.entry.line not in matches.records]
        matches.from_other_address.update(pool.match_lines(left, _is_match_ignoring_address))
    return matches


def _list_candidates(caller: SiteCaller, stretch: TimeWindow, within: str | None) -> list[Record]:
    """Reads the whole stretch of time, unless it has so many records that a search for each line is less."""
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
        beneath = islice(
            _iterate_records(caller, within, since, until, _PAGE_SIZE, path), _MAX_RECORDS_PER_LINE
        )
        found += (record for record in beneath if record.path == f"{path}/")
    return found


def _iterate_records(
    caller: SiteCaller, site: str | None, since: datetime, until: datetime, wanted: int, path_prefix: str = ""
) -> Iterator[Record]:
    cursor, size = None, min(wanted, _PAGE_SIZE)
    while since < until:
        page = disclosure.search(
            caller, cursor, size, site=site, since=since, until=until, path_prefix=path_prefix or None
        )
        yield from page
        if len(page) < size:
            return
        cursor = Position(page[-1].timestamp, page[-1].request_uuid)


def _exclude_matched(check: LogCheck, records: Sequence[Record]) -> Iterator[Candidate[Record]]:
    for start in range(0, len(records), _PAGE_SIZE):
        some = records[start : start + _PAGE_SIZE]
        lines = check.lines.filter(request_uuid__in=[record.request_uuid for record in some])
        # A line that only copied a record's id has not used it up.
        used: set[UUID | None] = {
            uuid for uuid, mismatches in lines.values_list("request_uuid", "mismatches") if not mismatches
        }
        for record in some:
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
