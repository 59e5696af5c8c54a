"""Counts the requests in spans of time.

It reads the rollups or their sums, and the records where a span covers only part of an hour or day.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from itertools import compress, islice
from typing import NamedTuple

from apps.records import domain_rollups, retention, rollups, store
from apps.records.models import Rollup
from apps.records.rollups import Counts
from apps.records.store import DAY, Span, SpansBySite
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


class Busiest(NamedTuple):
    hosts: Counter[str]
    ranking: Ranking
    # If False, a busier host may be missing. The numbers of those that are there are exact.
    has_all_hosts: bool


class Traffic:
    """The requests of `spans` over `columns` hours or days, each `width` long.

    `start` must be the start of an hour or day.
    """

    def __init__(self, spans: Sequence[Span], start: datetime, width: timedelta, columns: int) -> None:
        self.start, self.width, self.end = start, width, start + width * columns
        self.starts = [start + width * number for number in range(columns)]
        self.kept_since = max(start, retention.find_records_deleted_before() or retention.get_record_cutoff())
        self.spans = [part for span in spans if (part := span.clip(self.kept_since, self.end))]
        self._days = self.kept_since.date(), (self.end - store.MICROSECOND).date()

    def counts(self) -> Counter[CountKey]:
        """Return the number of requests for each column, crawler class and class of status."""
        if not self._large_domains:
            return self._totals.by_key
        counts = self._with_spans(self._list_small_spans())._totals.by_key
        for _, key, requests in self._count_days(self._iterate_domain_sums(), by_site=False):
            counts[key] += requests
        return counts

    def counts_by_site(self) -> Counter[str]:
        """Return the number of requests to each origin that had any. It reads every host's rollups."""
        return self._totals.by_site

    def iterate_counts(self) -> Iterator[tuple[str, CountKey, int]]:
        """Yield a site, a key and a number of requests. The numbers of a repeated site and key add up."""
        days = (
            (day, parts, rollups.decode_counts(stored))
            for day, parts, (stored,) in self._iterate_rollups("counts")
        )
        return self._count_days(days, by_site=True)

    def find_busiest(self, path_count: int) -> Busiest:
        """Return the hosts by their requests, and the `path_count` most requested paths.

        Of a large domain, it reads only the hosts that were busiest on single days.
        """
        if not self._large_domains:
            return Busiest(self.counts_by_site(), self.top_paths(path_count), has_all_hosts=True)
        spans = self._list_small_spans()
        for domain in self._large_domains:
            spans += self._list_leaders_spans(domain, path_count)
        leaders = self._with_spans(spans)
        paths = leaders._rank_from_rollups(path_count)._replace(exact=False)
        return Busiest(leaders.counts_by_site(), paths, has_all_hosts=False)

    def top_paths(self, count: int) -> Ranking:
        """Return the `count` most requested paths. Ties are in the order of their sites and paths."""
        ranking = self._rank_from_rollups(count)
        if ranking.exact or self.counts_by_site().total() > MAX_REQUESTS_RANKED_EXACTLY:
            return ranking
        rows = store.list_most_requested_paths(self.spans, count)
        return Ranking([TopPath.from_stored(*row) for row in rows], exact=True)

    def list_covered_columns(self) -> list[bool]:
        """Return, for each column, whether any span overlaps it."""
        periods = {(span.since, span.until) for span in self.spans}
        return [any(since < at + self.width and at < until for since, until in periods) for at in self.starts]

    @cached_property
    def _large_domains(self) -> set[str]:
        return domain_rollups.list_large_domains({span.site for span in self.spans}, *self._days)

    def _list_leaders_spans(self, domain: str, count: int) -> list[Span]:
        """Return the spans of the `count` best hosts in each ranking of a large domain."""
        spans = [span for span in self.spans if span.site == domain]
        whole_days, partial_days = [], []
        for day in {start.date() for start in self.starts}:
            start, parts = store.midnight(day), _clip_to_day(spans, day)
            if parts and parts[0].since == start and parts[0].until == min(start + DAY, self.end):
                whole_days.append(day)
            else:
                partial_days += parts
        # On the other days, the stored leaders would reflect records that are not the caller's to see.
        rankings = domain_rollups.list_leaders(domain, whole_days)
        for site, _, _, requests in store.count_latest_paths(partial_days, MAX_RECORDS_RANKED):
            for ranking in rankings:
                ranking[site] += requests
        own, hosts = SpansBySite(spans), set[str]()
        for ranking in rankings:
            hosts.update(islice((host for host, _ in ranking.most_common() if own.find(host)), count))
        return [span for host in hosts for span in own.find(host)]

    def _list_small_spans(self) -> list[Span]:
        return [span for span in self.spans if span.site not in self._large_domains]

    def _with_spans(self, spans: Sequence[Span]) -> "Traffic":
        return Traffic(spans, self.start, self.width, len(self.starts))

    @cached_property
    def _totals(self) -> Totals:
        totals = Totals(Counter(), Counter())
        for site, key, requests in self.iterate_counts():
            totals.by_key[key] += requests
            totals.by_site[site] += requests
        return totals

    def _count_days(
        self, days: Iterable[tuple[datetime, list[Span], Counts]], *, by_site: bool
    ) -> Iterator[tuple[str, CountKey, int]]:
        """Yield what `iterate_counts` does. A day is its start, a site's spans in it, and its counts."""
        partial_hours: list[Span] = []
        for day, parts, by_hour in days:
            site = parts[0].site
            if self.width == DAY and _is_whole_day(parts):
                for key, hours in by_hour.items():
                    if requests := sum(hours):
                        yield site, CountKey(self._get_column(day), *key), requests
                continue
            for number in {number for hours in by_hour.values() for number in compress(range(24), hours)}:
                hour = day + number * HOUR
                for part in filter(None, (part.clip(hour, hour + HOUR) for part in parts)):
                    if part.until - part.since < HOUR:
                        partial_hours.append(part)
                        continue
                    for key, hours in by_hour.items():
                        if hours[number]:
                            yield site, CountKey(self._get_column(hour), *key), hours[number]
        for site, since, name, outcome, requests in store.count_outcomes(partial_hours, by_site=by_site):
            yield site, CountKey(self._get_column(since), name, outcome), requests

    def _rank_from_rollups(self, count: int) -> Ranking:
        totals: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        partial_days: list[Span] = []
        exact = True
        for day, parts, (paths, counts) in self._iterate_rollups("paths", "counts"):
            summary, site_totals = rollups.decode_paths(paths), totals[parts[0].site]
            is_covered = _is_whole_day(parts) or self._is_day_so_far(day, parts, counts)
            # No paths are kept for an origin that nobody had claimed.
            if not is_covered or (summary.unlisted and not summary.bounds):
                partial_days += parts
                continue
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

    def _is_day_so_far(self, day: datetime, parts: Sequence[Span], stored_counts: bytes) -> bool:
        """Return whether the parts cover a day until the last column ends, and it has no later request."""
        if (parts[0].since, parts[0].until) != (day, self.end):
            return False
        first_later = (self.end - day) // HOUR
        return not any(any(hours[first_later:]) for hours in rollups.decode_counts(stored_counts).values())

    def _iterate_rollups(self, *columns: str) -> Iterator[tuple[datetime, list[Span], list[bytes]]]:
        """Yield each rollup that the spans overlap.

        Each item is the day's start, the origin's spans clipped to that day, and the values of `columns`.
        """
        find_spans = cache(SpansBySite(self.spans).find)
        rows = Rollup.objects.filter(
            sites.within_any({span.site for span in self.spans}), day__range=self._days
        )
        for site, day, *stored in rows.values_list("site", "day", *columns).iterator():
            if parts := _clip_to_day(find_spans(site), day):
                yield store.midnight(day), parts, stored

    def _iterate_domain_sums(self) -> Iterator[tuple[datetime, list[Span], Counts]]:
        for domain in self._large_domains:
            spans = [span for span in self.spans if span.site == domain]
            for day, counts in domain_rollups.get_counts(domain, spans[0].excluded, *self._days).items():
                if parts := _clip_to_day(spans, day):
                    yield store.midnight(day), parts, counts

    def _get_column(self, moment: datetime) -> int:
        return (moment - self.start) // self.width


def _clip_to_day(spans: Iterable[Span], day: date) -> list[Span]:
    start = store.midnight(day)
    return [part for span in spans if (part := span.clip(start, start + DAY))]


def _is_whole_day(parts: Sequence[Span]) -> bool:
    return parts[0].until - parts[0].since == DAY
