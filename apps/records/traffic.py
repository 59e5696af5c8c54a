"""Counts the requests of some spans of time: from the rollups, and from the records where a span cuts one."""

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
# Of a day that a span cuts. It keeps the page quick on the day that a busy site is added.
MAX_RECORDS_RANKED = 2000


class CountKey(NamedTuple):
    """What a column of a chart is broken down by."""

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
    # If not, each path had at least its number of requests.
    exact: bool


class Traffic:
    """`columns` hours or days from `start`, which begins one. `keys` cover the spans' sites."""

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
        counts: Counter[CountKey] = Counter()
        cut_hours: list[Span] = []
        for day, parts, whole, stored in self._days("counts"):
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
                        cut_hours.append(part)
                        continue
                    for key, requests in busy:
                        counts[CountKey(self._column(hour), *key)] += requests
        for since, name, status, requests in store.count_outcomes(cut_hours):
            counts[CountKey(self._column(since), name, rollups.classify_status(status))] += requests
        return counts

    def top_paths(self, count: int) -> Ranking:
        totals: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        cut_days: list[Span] = []
        exact = True
        for _, parts, whole, stored in self._days("paths"):
            if not whole:
                cut_days += parts
                continue
            summary, of_site = rollups.decode_paths(stored), totals[parts[0].site]
            exact = exact and not summary.unlisted
            for path, (_, least) in summary.bounds.items():
                of_site[path] += least
        read: Counter[str] = Counter()
        for site, path, redacted, requests in store.count_latest_paths(cut_days, MAX_RECORDS_RANKED):
            read[site] += requests
            if rollups.is_ranked(path, redacted=redacted):
                totals[site][path] += requests
        top = heapq.nsmallest(
            count, ((-n, site, path) for site, paths in totals.items() for path, n in paths.items())
        )
        return Ranking(
            [TopPath(sites.origin_of(site), path[:-1] or "/", -n) for n, site, path in top],
            exact and max(read.values(), default=0) < MAX_RECORDS_RANKED,
        )

    def coverage(self) -> list[bool]:
        """For each column, whether any span reaches into it."""
        periods = {span[1:] for span in self.spans}
        return [any(since < at + self.width and at < until for since, until in periods) for at in self.starts]

    def _days(self, column: str) -> Iterator[tuple[datetime, list[Span], bool, bytes]]:
        """Each rollup that spans touch: its midnight, their parts in it, and whether one fills it."""
        of_site: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            of_site[span.site].append(span)
        for site, day, stored in self._rows.values_list("site", "day", column).iterator():
            begins = store.midnight(day)
            if parts := [part for span in of_site.get(site, ()) if (part := span.clip(begins, begins + DAY))]:
                yield begins, parts, parts[0].until - parts[0].since == DAY, stored

    def _column(self, moment: datetime) -> int:
        return (moment - self.start) // self.width
