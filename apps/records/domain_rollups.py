"""Sums the rollups under each claimed domain that has many hosts, so that its traffic is one row a day.

A sum covers every host, whoever owns it, so no change of ownership makes it wrong. Readers subtract the rest.

A domain's sums are complete from the day of its earliest `DomainRollup` on. `fill` starts and extends them,
and `add_records` keeps them current.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from operator import add, itemgetter, sub

import msgspec
from django.db import transaction
from django.db.models import Exists, Min, OuterRef, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from apps.core.database.bulk_writes import bulk_write
from apps.records import rollups, store
from apps.records.models import DomainRollup, Rollup
from apps.records.queue import QueuedRecord
from apps.records.rollups import Counts
from apps.tenants import sites
from apps.tenants.models import Claim

# A page can read this many rollups in time. Those of one day cost more, as they may be counted by hour.
MAX_ROLLUPS_READ, MAX_ROLLUPS_OF_ONE_DAY = 2500, 1000
# Far more than a page shows, since some may belong to others.
LEADERS_PER_DAY = 100


class Leaders(msgspec.Struct, array_like=True):
    """A day's hosts with the most requests, and those with the most requests for one path."""

    by_requests: dict[str, int] = {}
    by_top_path: dict[str, int] = {}

    def update(self, rows: Iterable[tuple[str, int, bytes | memoryview]]) -> None:
        """Take in some hosts, each with its day's total of requests and its rollup's paths."""
        for site, requests, paths in rows:
            self.by_requests[site] = requests
            bounds = rollups.decode_paths(paths).bounds.values()
            self.by_top_path[site] = max((least for _, least in bounds), default=0)
        self.by_requests, self.by_top_path = (
            dict(heapq.nlargest(LEADERS_PER_DAY, scores.items(), key=itemgetter(1)))
            for scores in (self.by_requests, self.by_top_path)
        )


_encode = msgspec.msgpack.encode
_decode_counts, _decode_leaders = (
    msgspec.msgpack.Decoder(Counts).decode,
    msgspec.msgpack.Decoder(Leaders).decode,
)


def list_large_domains(keys: Collection[str], first_day: date, last_day: date) -> set[str]:
    """Return those of the sites that have too many rollups on these days, and sums to read instead."""
    rows = DomainRollup.objects.filter(site__in=list(filter(sites.is_domain, keys)), day__lte=last_day)
    complete, crowded, hosts = set(), set(), Counter[str]()
    for domain, day, count in rows.values_list("site", "day", "hosts"):
        if day <= first_day:
            complete.add(domain)
        if day >= first_day:
            hosts[domain] += count
            if count > MAX_ROLLUPS_OF_ONE_DAY or hosts[domain] > MAX_ROLLUPS_READ:
                crowded.add(domain)
    return complete & crowded


def get_counts(domain: str, excluded: frozenset[str], first_day: date, last_day: date) -> dict[date, Counts]:
    """Return each day's counts for a large domain, without those of the excluded sites."""
    summed = {domain, *list_large_domains(excluded, first_day, last_day)}
    days, columns = (first_day, last_day), ("site", "day", "counts")
    sums = DomainRollup.objects.filter(site__in=summed, day__range=days).values_list(*columns)
    others = Rollup.objects.filter(sites.within_any(excluded - summed), day__range=days).values_list(*columns)
    by_day: dict[date, Counts] = defaultdict(dict)
    # In one query, what is subtracted is exactly what had been added.
    for site, day, stored in sums.union(others, all=True):
        counts = _decode_counts(stored) if site in summed else rollups.decode_counts(stored)
        _merge(by_day[day], counts, subtract=site != domain)
    return by_day


def list_leaders(domain: str, days: Collection[date]) -> list[Counter[str]]:
    """Return two rankings of a large domain's hosts, whoever owns them: by requests, and by their top paths.

    Only the days on which a host was among the leaders count towards its place.
    """
    by_requests, by_top_path = Counter[str](), Counter[str]()
    rows = DomainRollup.objects.filter(site=domain, day__in=days)
    for leaders in map(_decode_leaders, rows.values_list("leaders", flat=True)):
        by_requests.update(leaders.by_requests)
        by_top_path.update(leaders.by_top_path)
    return [by_requests, by_top_path]


def add_records(records: Sequence[QueuedRecord]) -> None:
    """Add records to the sums, just after `rollups.add_records` and under the same locks."""
    if not (first_days := _get_first_days()):
        return
    domains, new = tuple(first_days), defaultdict[tuple[str, date], list[QueuedRecord]](list)
    for record in records:
        for key in sites.covering_keys(record.site) if record.site.startswith(domains) else ():
            if key in first_days and first_days[key] <= (day := record.timestamp.date()):
                new[key, day].append(record)
    for (domain, day), own in new.items():
        _add_to_day(domain, day, own)


def fill(first_day: date) -> None:
    """Make the missing sums, back to `first_day`. Domains take turns, a day at a time."""
    # A key's characters are ASCII.
    last_key = Concat(OuterRef("site"), Value("\x7f"), output_field=TextField())
    beneath = Rollup.objects.filter(site__gte=OuterRef("site"), site__lt=last_key)
    large = Claim.objects.filter(Exists(beneath[MAX_ROLLUPS_OF_ONE_DAY:]), site__endswith=".")
    domains = set(large.values_list("site", flat=True))
    while waiting := domains - {key for key, day in _get_first_days().items() if day <= first_day}:
        for domain in waiting:
            with bulk_write(may_refuse=False):
                _sum_one_more_day(domain)


def _get_first_days() -> dict[str, date]:
    return dict(DomainRollup.objects.values_list("site").annotate(Min("day")))


@transaction.atomic
def _sum_one_more_day(domain: str) -> None:
    """Sum the day before the domain's first sum or, if it has none, today and tomorrow."""
    store.lock_maintenance()
    first, today = _get_first_days().get(domain), timezone.now().date()
    # Ingest takes a time up to a day ahead.
    for day in [first - store.DAY] if first else [today, today + store.DAY]:
        counts: Counts = {}
        leaders, totals = Leaders(), []
        rows = Rollup.objects.filter(sites.within(domain), day=day).values_list("site", "counts", "paths")
        for site, stored, paths in rows.iterator():
            own = rollups.decode_counts(stored)
            _merge(counts, own)
            totals.append((site, _total(own), paths))
        leaders.update(totals)
        DomainRollup.objects.create(
            site=domain, day=day, counts=_encode(counts), hosts=len(totals), leaders=_encode(leaders)
        )


def _add_to_day(domain: str, day: date, records: Sequence[QueuedRecord]) -> None:
    empty = {"counts": _encode({}), "hosts": 0, "leaders": _encode(Leaders())}
    row, _ = DomainRollup.objects.get_or_create(site=domain, day=day, defaults=empty)
    counts, leaders = _decode_counts(row.counts), _decode_leaders(row.leaders)
    for record in records:
        hours = counts.setdefault((record.crawler_class, rollups.classify_status(record.status)), [0] * 24)
        hours[record.timestamp.hour] += 1
    added = Counter(record.site for record in records)
    changed = Rollup.objects.filter(day=day, site__in=added).values_list("site", "counts", "paths")
    totals = [(site, _total(rollups.decode_counts(stored)), paths) for site, stored, paths in changed]
    leaders.update(totals)
    row.hosts += sum(requests == added[site] for site, requests, _ in totals)
    row.counts, row.leaders = _encode(counts), _encode(leaders)
    row.save()


def _merge(total: Counts, counts: Counts, *, subtract: bool = False) -> None:
    for key, hours in counts.items():
        total[key] = list(map(sub if subtract else add, total.get(key, [0] * 24), hours))


def _total(counts: Counts) -> int:
    return sum(map(sum, counts.values()))
