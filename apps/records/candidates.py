"""Fetches the records that log lines without an id may fit. `disclosure` has yet to decide on them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from operator import attrgetter

from apps.records import disclosure, store
from apps.records.models import Record
from apps.records.store import Span
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.ownership import Ownership
from ucap.logs.comparison import TIME_TOLERANCE
from ucap.logs.pairing import TimeWindow

# A search for one line's path costs about as much as passing over this many records.
_RECORDS_PER_SEARCH = 30
# And reading one host apart from the rest of its domain, as much as loading this many.
_RECORDS_PER_HOST = 2
_MANY_HOSTS = 100
_MAX_RECORDS_PER_LINE = 5000

# The windows of some lines, by the keys of the caller's sites that those lines may be from.
WindowsBySites = Mapping[tuple[str, ...], Sequence[TimeWindow]]


def list_candidates(caller: SiteCaller, windows: WindowsBySites, ownership: Ownership) -> list[Record]:
    """Return the records in the windows, of their sites, whose path is that of a line.

    It reads the windows of whole domains, or else of each site, or else searches for each line: the first of
    these that does not pass over too many other records.
    """
    lines = [line for own in windows.values() for window in own for line in window.lines]
    paths, found = {line.target.path for line in lines}, None
    site_keys = {key for keys in windows for key in keys}
    if len(site_keys) >= _MANY_HOSTS and not any(map(sites.is_domain, site_keys)):
        max_read = len(lines) + _RECORDS_PER_HOST * len(site_keys)
        found = store.list_records_with_paths(_merge_by_claim(windows, ownership), paths, max_read)
        found = found and [record for record in found if record.site in site_keys]
    if found is None:
        searches = _list_searches(caller, windows)
        spans = [span for span, _ in searches]
        found = store.list_records_with_paths(spans, paths, _RECORDS_PER_SEARCH * len(lines))
    if found is None:
        by_path = (search for span, window in searches for search in _list_path_searches(span, window))
        found = store.search_paths(by_path, _MAX_RECORDS_PER_LINE)
    # A record is found twice if one line names its host and another names none.
    return list({(record.request_uuid, record.timestamp): record for record in found}.values())


def _merge_by_claim(windows: WindowsBySites, ownership: Ownership) -> list[Span]:
    """Return spans that cover the windows, each for the whole site of a claim."""
    by_claim: dict[str, list[TimeWindow]] = defaultdict(list)
    for keys, own in windows.items():
        for key in keys:
            claim = ownership.holder(key)
            by_claim[claim.site if claim else key] += own
    spans = []
    for site, own in by_claim.items():
        periods: list[list[datetime]] = []
        for window in sorted(own, key=attrgetter("since")):
            if periods and window.since <= periods[-1][1]:
                periods[-1][1] = max(periods[-1][1], window.until)
            else:
                periods.append([window.since, window.until])
        spans += [Span(site, since, until) for since, until in periods]
    return spans


def _list_searches(caller: SiteCaller, windows: WindowsBySites) -> list[tuple[Span, TimeWindow]]:
    """Return each window with each span of the caller's that its lines may be from."""
    searches: list[tuple[Span, TimeWindow]] = []
    for keys, own in windows.items():
        # `LineSites` gives only the caller's own origins, but part of a domain may be someone else's.
        if any(map(sites.is_domain, keys)):
            owned = disclosure.list_owned_spans(caller, keys)
            searches += [
                (part, window)
                for window in own
                for span in owned
                if (part := span.clip(window.since, window.until))
            ]
        else:
            searches += [(Span(key, window.since, window.until), window) for window in own for key in keys]
    return searches


def _list_path_searches(span: Span, window: TimeWindow) -> Iterator[tuple[Span, str]]:
    """Yield each line's path, with the part of the span near its time that is not yet searched."""
    searched_until: dict[str, datetime] = {}
    for line in window.lines:
        path, since, until = line.target.path, line.at - TIME_TOLERANCE, line.at + TIME_TOLERANCE
        since, searched_until[path] = max(since, searched_until.get(path, since)), until
        if part := span.clip(since, until):
            yield part, path
