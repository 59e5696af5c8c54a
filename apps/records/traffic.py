"""Counts the requests in spans of time.

It reads the rollups, and the records where a span covers only part of an hour or day.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.records import retention, rollups, store
from apps.records.models import Rollup
from apps.records.store import DAY, Span
from apps.records.targets import escape_wildcards
from apps.tenants import sites

HOUR = timedelta(hours=1)
# How many records are ranked for a day that a span covers only partly. The limit keeps the page quick on the
# day that a busy site is added.
MAX_RECORDS_RANKED = 2000


class CountKey(NamedTuple):
    """What requests are counted by: a chart's column, a crawler class and a class of status."""

    column: int
    crawler_class: str
    outcome: int


class TopPath(NamedTuple):
    origin: str
    path: str
    requests: int

    @property
    def prefix(self) -> str:
        return escape_wildcards(self.path)


class Ranking(NamedTuple):
    paths: list[TopPath]
    # If False, each path's number of requests is a minimum.
    exact: bool


class Traffic:
    """The requests of `spans` over `columns` hours or days, each `width` long.

    `start` must be the start of an hour or day, and `keys` must cover the spans' sites.
    """

    def __init__(
        self, keys: Collection[str], spans: Sequence[Span], start: datetime, width: timedelta, columns: int
    ) -> None:
        self.start, self.width, self.end = start, width, start + width * columns
        self.starts = [start + width * number for number in range(columns)]
        self.kept_since = max(start, retention.find_records_deleted_before() or start)
        self.spans = [part for span in spans if (part := span.clip(self.kept_since, self.end))]
        self._rows = Rollup.objects.filter(
            sites.within_any(keys), day__gte=start.date(), day__lte=self.end.date()
        )

    def counts(self) -> Counter[CountKey]:
        """Return the number of requests for each column, crawler class and class of status."""
        counts: Counter[CountKey] = Counter()
        partial_hours: list[Span] = []
        for day, parts, whole, stored in self._iterate_rollups("counts"):
            by_hour = rollups.decode_counts(stored)
            if whole and self.width == DAY:
                column = (day - self.start).days
                for key, hours in by_hour.items():
                    counts[CountKey(column, *key)] += sum(hours)
                continue
            for number in range(24):
                hour = day + number * HOUR
                busy = [(key, hours[number]) for key, hours in by_hour.items() if hours[number]]
                for part in filter(None, (part.clip(hour, hour + HOUR) for part in parts)) if busy else ():
                    if part.until - part.since < HOUR:
                        partial_hours.append(part)
                        continue
                    for key, requests in busy:
                        counts[CountKey(self._get_column(hour), *key)] += requests
        for since, name, status, requests in store.count_outcomes(partial_hours):
            counts[CountKey(self._get_column(since), name, rollups.classify_status(status))] += requests
        return counts

    def top_paths(self, count: int) -> Ranking:
        """Return the `count` most requested paths."""
        totals: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        partial_days: list[Span] = []
        exact = True
        for _, parts, whole, stored in self._iterate_rollups("paths"):
            if not whole:
                partial_days += parts
                continue
            summary, site_totals = rollups.decode_paths(stored), totals[parts[0].site]
            exact = exact and not summary.unlisted
            for path, (_, least) in summary.bounds.items():
                site_totals[path] += least
        read: Counter[str] = Counter()
        for site, path, redacted, requests in store.count_latest_paths(partial_days, MAX_RECORDS_RANKED):
            read[site] += requests
            if rollups.is_ranked(path, redacted=redacted):
                totals[site][path] += requests
        top = heapq.nsmallest(
            count,
            ((-requests, site, path) for site, paths in totals.items() for path, requests in paths.items()),
        )
        return Ranking(
            [TopPath(sites.origin_of(site), path[:-1] or "/", -requests) for requests, site, path in top],
            exact and max(read.values(), default=0) < MAX_RECORDS_RANKED,
        )

    def list_covered_columns(self) -> list[bool]:
        """Return, for each column, whether any span overlaps it."""
        periods = {span[1:] for span in self.spans}
        return [any(since < at + self.width and at < until for since, until in periods) for at in self.starts]

    def _iterate_rollups(self, column: str) -> Iterator[tuple[datetime, list[Span], bool, bytes]]:
        """Yield each rollup that the spans overlap.

        Each item is the day's start, the spans clipped to that day, whether they cover all of it, and the
        value of `column`.
        """
        spans_by_site: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            spans_by_site[span.site].append(span)
        for site, day, stored in self._rows.values_list("site", "day", column).iterator():
            day_start = store.midnight(day)
            if parts := [
                part
                for span in spans_by_site.get(site, ())
                if (part := span.clip(day_start, day_start + DAY))
            ]:
                yield day_start, parts, parts[0].until - parts[0].since == DAY, stored

    def _get_column(self, moment: datetime) -> int:
        return (moment - self.start) // self.width
