"""Finds the records that lines without an id fit, by time, path and address."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import timedelta
from functools import partial
from uuid import UUID

from msgspec import Struct, structs

from apps.records import disclosure
from apps.records.addresses import mask_address
from apps.records.candidates import list_candidates
from apps.records.disclosure import Access, Finding
from apps.records.line_sites import WITHHELD_TOLERANCE, LineSites
from apps.records.models import Record
from apps.records.targets import has_target
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from ucap.logs import Entry
from ucap.logs.comparison import TIME_TOLERANCE, Recorded
from ucap.logs.pairing import CandidatePool, LineWithoutId, Match, TimeWindow, group_by_time

# Given some records, returns the ids of those that other lines of the log have matched already.
FindTaken = Callable[[Sequence[Record]], Iterable[UUID | None]]


class Matches(Struct):
    """What some lines fit, by line number."""

    visible: dict[int, Match[Record]] = {}
    from_other_address: set[int] = set()
    """Lines that fit a visible record in all but their address."""
    withheld: dict[int, Record] = {}
    """Even that a line is here may be told only within the budget of `misses`."""


class _Group(Struct, eq=False):
    """The lines that may be from the same sites, and the records of those sites that they may fit."""

    keys: tuple[str, ...]
    windows: list[TimeWindow]
    visible: list[Record] = []
    withheld: list[Record] = []


def describe_record(record: Record) -> Recorded:
    """Return a record as a tenant's line is compared with it."""
    return Recorded(
        record.method,
        record.target,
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
    by_sites = defaultdict(list)
    for entry in entries:
        by_sites[line_sites.list_keys(entry)].append(entry)
    windows = {keys: list(group_by_time(own)) for keys, own in by_sites.items() if keys}
    groups = [_Group(keys, own) for keys, own in windows.items()]
    records = list_candidates(caller, windows, line_sites.ownership)
    visible = _distribute(disclosure.decide(caller, records, line_sites.ownership), groups)
    taken = set(find_taken(visible)) if find_taken and visible else set()

    matches = Matches()
    for group in groups:
        lines = [line for window in group.windows for line in window.lines]
        if find_taken:
            free = [record for record in group.visible if record.request_uuid not in taken]
            taken.update(_pair_with_visible(matches, lines, free))
        else:
            matches.visible |= _find_fitting(lines, group.visible, TIME_TOLERANCE)
        if group.withheld:
            fitting = _find_fitting(lines, group.withheld, WITHHELD_TOLERANCE)
            matches.withheld |= {number: match.record for number, match in fitting.items()}
    return matches


def _distribute(findings: Iterable[Finding], groups: Iterable[_Group]) -> list[Record]:
    """Give each visible or withheld record to the groups whose sites cover it. Return the visible ones."""
    by_key = defaultdict(list)
    for group in groups:
        for key in _keep_outermost(group.keys):
            by_key[key].append(group)
    has_domains, visible = any(map(sites.is_domain, by_key)), []
    for finding in findings:
        if not isinstance(record := finding.trace, Record) or finding.access < Access.WITHHELD:
            continue
        if is_visible := bool(finding.record):
            visible.append(record)
        for key in sites.covering_keys(record.site) if has_domains else [record.site]:
            for group in by_key.get(key, ()):
                (group.visible if is_visible else group.withheld).append(record)
    return visible


def _build_pool(records: Iterable[Record]) -> CandidatePool[Record]:
    return CandidatePool([(describe_record(record), record) for record in records])


def _find_fitting(
    lines: Sequence[LineWithoutId], records: Iterable[Record], tolerance: timedelta
) -> dict[int, Match[Record]]:
    pool = _build_pool(records)
    return {line.entry.line: found for line in lines if (found := pool.find_match(line, tolerance))}


def _pair_with_visible(
    matches: Matches, lines: Sequence[LineWithoutId], records: Iterable[Record]
) -> list[UUID]:
    """Give each line a record of its own, and return the ids of the records that were given."""
    pool = _build_pool(records)
    paired = pool.take_matches(lines)
    matches.visible |= paired
    if len(paired) < len(lines):
        without_addresses = [
            structs.replace(line, entry=structs.replace(line.entry, source_ip=None))
            for line in lines
            if line.entry.line not in paired
        ]
        matches.from_other_address.update(pool.take_matches(without_addresses))
    return [match.record.request_uuid for match in paired.values()]


def _keep_outermost(keys: Collection[str]) -> Collection[str]:
    if len(keys) == 1:
        return keys
    unique = set(keys)
    return {key for key in unique if unique.isdisjoint(sites.covering_keys(key)[1:])}
