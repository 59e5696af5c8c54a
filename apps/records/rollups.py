"""Writes the daily totals of each origin and job.

`arrivals.roll_up_and_check` adds new records, and `traffic.py` reads the totals. A writer must hold
`store.lock_maintenance`, and if it shares that lock, the sites' shards of the `queue`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime

import msgspec
from django.db import connection
from django.db.models import F

from apps.core.database import locks
from apps.core.database.bulk_inserts import insert_rows
from apps.records.models import JobRollup, Record, Rollup
from apps.records.queue import QueuedRecord
from apps.tenants import sites
from apps.tenants.models import Claim

# Any path with over a hundredth of an origin's requests on a day is sure to be among these.
MAX_PATHS_PER_DAY = 100
# A longer path is counted, but is not listed. The two limits bound the size of a row.
MAX_PATH_LENGTH = 500
NO_ANSWER = 0
_ORIGINS_PER_DELETE = 2000

Counts = dict[tuple[str, int], list[int]]
"""The requests in each hour, by crawler class and outcome."""


class TopPaths(msgspec.Struct, array_like=True):
    """A day's most frequent paths, in bounded space.

    This is the Space-Saving summary of Metwally, Agrawal and El Abbadi.
    """

    # For each path, the upper and lower bound of its number of requests.
    bounds: dict[str, tuple[int, int]] = {}
    # The upper bound for any path that is not listed. While it is zero, all the counts are exact.
    unlisted: int = 0

    def add(self, paths: Iterable[str]) -> None:
        """Count one request for each item, and keep only the most frequent paths."""
        for path, requests in Counter(paths).items():
            most, least = self.bounds.get(path, (self.unlisted, 0))
            self.bounds[path] = (most + requests, least + requests)
        if len(self.bounds) > MAX_PATHS_PER_DAY:
            ranked = sorted(self.bounds.items(), key=lambda item: item[1], reverse=True)
            self.bounds, self.unlisted = dict(ranked[:MAX_PATHS_PER_DAY]), ranked[MAX_PATHS_PER_DAY][1][0]

    def skip(self, requests: int) -> None:
        """Allow for requests whose paths are not counted, and so may have been for any path."""
        self.unlisted += requests
        if self.bounds:
            self.bounds = {path: (most + requests, least) for path, (most, least) in self.bounds.items()}

    def subtract(self, path: str) -> None:
        """Remove one request for the path, and the path itself unless another request for it is certain."""
        most, least = self.bounds.pop(path, (0, 0))
        if least > 1:
            self.bounds[path] = (most - 1, least - 1)


decode_counts, decode_paths = msgspec.msgpack.Decoder(Counts).decode, msgspec.msgpack.Decoder(TopPaths).decode
_encode = msgspec.msgpack.Encoder().encode
_EMPTY_ROLLUP = (_encode({}), _encode(TopPaths()))

_REPLACE_ROLLUP = "ON CONFLICT (site, day) DO UPDATE SET counts = excluded.counts, paths = excluded.paths"
_INCREMENT_JOB_ROLLUP = (
    "ON CONFLICT (job, day, site) DO UPDATE SET requests = kept.requests + excluded.requests, "
    '"first" = CASE WHEN excluded."first" < kept."first" THEN excluded."first" ELSE kept."first" END, '
    '"last" = CASE WHEN excluded."last" > kept."last" THEN excluded."last" ELSE kept."last" END'
)


def classify_status(status: int | None) -> int:
    """Return the first digit of a final HTTP status, or `NO_ANSWER`."""
    return status // 100 if status and 200 <= status < 600 else NO_ANSWER


def lists_every_request(paths: TopPaths, stored_counts: bytes) -> bool:
    """Return whether a rollup's paths account for all of its requests, so that their counts are exact."""
    requests = sum(map(sum, decode_counts(stored_counts).values()))
    return sum(least for _, least in paths.bounds.values()) == requests


def add_records(records: Sequence[QueuedRecord]) -> None:
    """Add the records to their origins' and jobs' rollups. Each record must be added only once."""
    by_day: dict[date, dict[str, list[QueuedRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        by_day[record.timestamp.date()][record.site].append(record)
    claims = _find_claims({record.site for record in records})
    for day, by_site in by_day.items():
        _add_to_day(day, by_site, claims)
        _add_to_jobs(day, by_site)


def remove_path_and_job(record: Record) -> None:
    """Remove a counted record from the top paths and its job's rollup, before it is redacted.

    It stays in its origin's totals.
    """
    day = record.timestamp.date()
    row = Rollup.objects.filter(site=record.site, day=day)
    if not record.redacted and (stored := row.values_list("paths", flat=True).first()):
        paths = decode_paths(stored)
        paths.subtract(record.path)
        row.update(paths=_encode(paths))
    job_row = JobRollup.objects.filter(job=record.job, day=day, site=record.site)
    job_row.update(requests=F("requests") - 1)
    job_row.filter(requests__lte=0).delete()


def delete_expired_rollups(before: date) -> None:
    """Delete the rollups of days before `before`, in short transactions."""
    for model in (Rollup, JobRollup):
        old = model.objects.filter(day__lt=before)
        while origins := list(old.values_list("site", flat=True)[:_ORIGINS_PER_DELETE]):
            old.filter(site__in=origins).delete()
            locks.let_others_write()


def _find_claims(origins: set[str]) -> dict[str, set[str]]:
    """Return, for each origin that is or was ever claimed, the keys of the claims that cover it."""
    covering = {origin: sites.covering_keys(origin) for origin in origins}
    keys = set().union(*covering.values())
    claimed = set(Claim.objects.filter(site__in_many=keys).values_list("site", flat=True))
    return {origin: found for origin, chain in covering.items() if (found := claimed.intersection(chain))}


def _add_to_day(day: date, by_site: dict[str, list[QueuedRecord]], claims: dict[str, set[str]]) -> None:
    stored = Rollup.objects.filter(day=day, site__in_many=by_site).values_list("site", "counts", "paths")
    earlier = {site: (counts, paths) for site, counts, paths in stored}
    rows, day_text = [], day.isoformat()
    for site, records in by_site.items():
        stored_counts, stored_paths = earlier.get(site, _EMPTY_ROLLUP)
        counts, paths = decode_counts(stored_counts), decode_paths(stored_paths)
        for record in records:
            if (key := (record.crawler_class, classify_status(record.status))) not in counts:
                counts[key] = [0] * 24
            counts[key][record.timestamp.hour] += 1
        # Only a site's owner is shown its top paths, and most of the web has none.
        if site in claims:
            paths.add(record.path for record in records if _is_ranked(record))
        else:
            paths.skip(len(records))
        rows.append((site, day_text, _encode(counts), _encode(paths)))
    insert_rows(Rollup, ("site", "day", "counts", "paths"), rows, _REPLACE_ROLLUP)


def _is_ranked(record: QueuedRecord) -> bool:
    return not record.redacted and len(record.path) <= MAX_PATH_LENGTH


def _add_to_jobs(day: date, by_site: dict[str, list[QueuedRecord]]) -> None:
    times: dict[tuple[str, str], list[datetime]] = defaultdict(list)
    for site, records in by_site.items():
        for record in records:
            if record.job:
                times[record.job, site].append(record.timestamp)
    adapt, day_text = connection.ops.adapt_datetimefield_value, day.isoformat()
    rows = [(*key, day_text, len(each), adapt(min(each)), adapt(max(each))) for key, each in times.items()]
    insert_rows(JobRollup, ("job", "site", "day", "requests", "first", "last"), rows, _INCREMENT_JOB_ROLLUP)
