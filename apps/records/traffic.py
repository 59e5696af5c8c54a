"""Counts the requests in spans of time.

It reads the rollups, and the records where a span covers only part of an hour or day.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from apps.records import retention, rollups, store
from apps.records.models import Rollup
from apps.records.store import DAY, Span
from apps.tenants import sites

HOUR = timedelta(hours=1)
# Up to this many requests, paths that the rollups cannot rank exactly are ranked from the records.
MAX_REQUESTS_RANKED_EXACTLY = 200_000
# How many records stand in for the rollup of a day that a span covers only partly. The limit keeps the page
# quick on the day that a busy site is added.
MAX_RECORDS_RANKED = 2000


class CountKey(NamedTuple):
    """What requests are counted by: a chart's column, a crawler class and a class of status."""

    column: int
    crawler_class: str
    outcome: int


class Totals(NamedTuple):
    by_key: Counter[CountKey]
    by_site: Counter[str]


class TopPath(NamedTuple):
    origin: str
    path: str
    requests: int

    @classmethod
    def from_stored(cls, site: str, path: str, requests: int) -> "TopPath":
        return cls(sites.origin_of(site), path[:-1] or "/", requests)


class Ranking(NamedTuple):
    paths: list[TopPath]
    # If False, each path's number of requests is a minimum, and a busier path may be missing.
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
        self.kept_since = max(start, retention.find_records_deleted_before() or retention.get_record_cutoff())
        self.spans = [part for span in spans if (part := span.clip(self.kept_since, self.end))]
        self._rows = Rollup.objects.filter(
            sites.within_any(keys), day__gte=start.date(), day__lte=self.end.date()
        )

    def counts(self) -> Counter[CountKey]:
        """Return the number of requests for each column, crawler class and class of status."""
        return self._totals.by_key

    def counts_by_site(self) -> Counter[str]:
        """Return the number of requests to each origin that had any."""
        return self._totals.by_site

    def iterate_counts(self) -> Iterator[tuple[str, CountKey, int]]:
        """Yield a site, a key and a number of requests. The numbers of a repeated site and key add up."""
        partial_hours: list[Span] = []
        for day, parts, whole, (stored,) in self._iterate_rollups("counts"):
            site, by_hour = parts[0].site, rollups.decode_counts(stored)
            if whole and self.width == DAY:
                column = (day - self.start).days
                for key, hours in by_hour.items():
                    yield site, CountKey(column, *key), sum(hours)
                continue
            for number in range(24):
                hour = day + number * HOUR
                busy = [(key, hours[number]) for key, hours in by_hour.items() if hours[number]]
                for part in filter(None, (part.clip(hour, hour + HOUR) for part in parts)) if busy else ():
                    if part.until - part.since < HOUR:
                        partial_hours.append(part)
                        continue
                    for key, requests in busy:
                        yield site, CountKey(self._get_column(hour), *key), requests
        for site, since, name, outcome, requests in store.count_outcomes(partial_hours):
            yield site, CountKey(self._get_column(since), name, outcome), requests

    def top_paths(self, count: int) -> Ranking:
        """Return the `count` most requested paths. Ties are in the order of their sites and paths."""
        ranking, by_site = self._rank_from_rollups(count), self.counts_by_site()
        if ranking.exact or by_site.total() > MAX_REQUESTS_RANKED_EXACTLY:
            return ranking
        rows = store.list_most_requested_paths([span for span in self.spans if span.site in by_site], count)
        return Ranking([TopPath.from_stored(*row) for row in rows], exact=True)

    def list_covered_columns(self) -> list[bool]:
        """Return, for each column, whether any span overlaps it."""
        periods = {span[1:] for span in self.spans}
        return [any(since < at + self.width and at < until for since, until in periods) for at in self.starts]

    @cached_property
    def _totals(self) -> Totals:
        totals = Totals(Counter(), Counter())
        for site, key, requests in self.iterate_counts():
            totals.by_key[key] += requests
            totals.by_site[site] += requests
        return totals

    def _rank_from_rollups(self, count: int) -> Ranking:
        totals: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        partial_days: list[Span] = []
        exact = True
        for _, parts, whole, (paths, counts) in self._iterate_rollups("paths", "counts"):
            if not whole:
                partial_days += parts
                continue
            summary, site_totals = rollups.decode_paths(paths), totals[parts[0].site]
            exact = exact and rollups.lists_every_request(summary, counts)
            for path, (_, least) in summary.bounds.items():
                site_totals[path] += least
        read: Counter[str] = Counter()
        for site, path, redacted, requests in store.count_latest_paths(partial_days, MAX_RECORDS_RANKED):
            read[site] += requests
            if not redacted:
                totals[site][path] += requests
        top = heapq.nsmallest(
            count,
            ((-requests, site, path) for site, paths in totals.items() for path, requests in paths.items()),
        )
        return Ranking(
            [TopPath.from_stored(site, path, -requests) for requests, site, path in top],
            exact and max(read.values(), default=0) < MAX_RECORDS_RANKED,
        )

    def _iterate_rollups(self, *columns: str) -> Iterator[tuple[datetime, list[Span], bool, list[bytes]]]:
        """Yield each rollup that the spans overlap.

        Each item is the day's start, the spans clipped to that day, whether they cover all of it, and the
        values of `columns`.
        """
        spans_by_site: dict[str, list[Span]] = defaultdict(list)
        for span in self.spans:
            spans_by_site[span.site].append(span)
        for site, day, *stored in self._rows.values_list("site", "day", *columns).iterator():
            day_start = store.midnight(day)
            if parts := [
                part
                for span in spans_by_site.get(site, ())
                if (part := span.clip(day_start, day_start + DAY))
            ]:
                yield day_start, parts, parts[0].until - parts[0].since == DAY, stored

    def _get_column(self, moment: datetime) -> int:
        return (moment - self.start) // self.width
