"""Finds the records that lines without an id fit, by time, path and address."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple
from uuid import UUID

from msgspec import structs

from apps.records import disclosure, store
from apps.records.addresses import mask_address
from apps.records.disclosure import Access, Finding
from apps.records.line_sites import WITHHELD_TOLERANCE, LineSites
from apps.records.models import Record
from apps.records.store import Span
from apps.records.targets import has_target
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from ucap.logs import Entry
from ucap.logs.comparison import TIME_TOLERANCE, Recorded
from ucap.logs.pairing import CandidatePool, LineWithoutId, TimeWindow, group_by_time
from ucap.urls import parse_target

_IDS_PER_QUERY = 1000
# A search for one line's path costs about as much as passing over this many records.
_RECORDS_PER_SEARCH = 30
_MAX_RECORDS_PER_LINE = 5000

# Given some records' ids, returns those that other lines of the log have matched already.
FindTaken = Callable[[list[UUID]], Collection[UUID | None]]


class Match(NamedTuple):
    """A record, and what `describe_record` made of it."""

    record: Record
    recorded: Recorded


@dataclass
class Matches:
    """What some lines fit, by line number."""

    visible: dict[int, Match] = field(default_factory=dict)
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
    by_sites = defaultdict(list)
    for entry in entries:
        by_sites[tuple(line_sites.list_keys(entry))].append(entry)
    windows = {keys: list(group_by_time(group)) for keys, group in by_sites.items() if keys}
    findings = disclosure.decide(caller, _list_candidates(caller, windows))
    taken = _find_all_taken([finding.record for finding in findings if finding.record], find_taken)

    under: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        for key in sites.covering_keys(finding.trace.site) if finding.trace else ():
            under[key].append(finding)
    matches = Matches()
    for keys, own_windows in windows.items():
        lines = [line for window in own_windows for line in window.lines]
        own = [finding for key in _keep_outermost(keys) for finding in under.get(key, ())]
        visible = [record for each in own if (record := each.record) and record.request_uuid not in taken]
        if find_taken:
            taken.update(_pair_with_visible(matches, lines, visible))
        else:
            matches.visible |= _find_fitting(lines, visible, TIME_TOLERANCE)
        if withheld := [
            each.trace for each in own if each.access is Access.WITHHELD and isinstance(each.trace, Record)
        ]:
            fitting = _find_fitting(lines, withheld, WITHHELD_TOLERANCE)
            matches.withheld |= {number: match.record for number, match in fitting.items()}
    return matches


def _build_pool(records: Iterable[Record]) -> CandidatePool[Match]:
    return CandidatePool((recorded := describe_record(record), Match(record, recorded)) for record in records)


def _find_fitting(
    lines: Sequence[LineWithoutId], records: Iterable[Record], tolerance: timedelta
) -> dict[int, Match]:
    pool = _build_pool(records)
    return {line.entry.line: found for line in lines if (found := pool.find_match(line, tolerance))}


def _pair_with_visible(
    matches: Matches, lines: Sequence[LineWithoutId], records: Iterable[Record]
) -> list[UUID]:
    """Give each line a record of its own, and return the ids of the records that were given."""
    pool = _build_pool(records)
    paired = {number: found.record for number, found in pool.take_matches(lines).items()}
    matches.visible |= paired
    without_addresses = [
        line._replace(entry=structs.replace(line.entry, source_ip=None))
        for line in lines
        if line.entry.line not in paired
    ]
    if without_addresses:
        matches.from_other_address.update(pool.take_matches(without_addresses))
    return [found.record.request_uuid for found in paired.values()]


def _find_all_taken(records: Sequence[Record], find_taken: FindTaken | None) -> set[UUID | None]:
    uuids, taken = [record.request_uuid for record in records], set[UUID | None]()
    for start in range(0, len(uuids), _IDS_PER_QUERY):
        taken.update(find_taken(uuids[start : start + _IDS_PER_QUERY]) if find_taken else ())
    return taken


def _keep_outermost(keys: Collection[str]) -> set[str]:
    unique = set(keys)
    return {key for key in unique if unique.isdisjoint(sites.covering_keys(key)[1:])}


def _list_candidates(caller: SiteCaller, windows: dict[tuple[str, ...], list[TimeWindow]]) -> list[Record]:
    """Return the records in the windows, of their sites, whose path is that of a line.

    It reads the whole windows, unless they have so many records that a search for each line is cheaper.
    """
    searches: list[tuple[Span, TimeWindow]] = []
    for keys, own_windows in windows.items():
        # `LineSites` gives only the caller's own origins, but part of a domain may be someone else's.
        if any(map(sites.is_domain, keys)):
            owned = disclosure.list_owned_spans(caller, keys)
            searches += [
                (part, window)
                for window in own_windows
                for span in owned
                if (part := span.clip(window.since, window.until))
            ]
        else:
            searches += [(Span(key, each.since, each.until), each) for each in own_windows for key in keys]
    lines = [line for own_windows in windows.values() for window in own_windows for line in window.lines]
    found = store.list_records_with_paths(
        [span for span, _ in searches], {line.target.path for line in lines}, _RECORDS_PER_SEARCH * len(lines)
    )
    if found is None:
        paths = (search for span, window in searches for search in _list_path_searches(span, window))
        found = store.search_paths(paths, _MAX_RECORDS_PER_LINE)
    # A record is found twice if one line names its host and another names none.
    return list({record.pk: record for record in found}.values())


def _list_path_searches(span: Span, window: TimeWindow) -> Iterator[tuple[Span, str]]:
    """Yield each line's path, with the part of the span near its time that is not yet searched."""
    searched_until: dict[str, datetime] = {}
    for line in window.lines:
        path, since, until = line.target.path, line.at - TIME_TOLERANCE, line.at + TIME_TOLERANCE
        since, searched_until[path] = max(since, searched_until.get(path, since)), until
        if part := span.clip(since, until):
            yield part, path
