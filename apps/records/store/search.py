"""Searches and counts records by site and time."""

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from operator import itemgetter
from typing import Any

from django.utils import timezone

from apps.core.api.pagination import Position
from apps.core.database.prepared import Instances
from apps.records import addresses
from apps.records.indexes import get_domain
from apps.records.models import Record
from apps.records.rollups import NO_ANSWER
from apps.records.store.days import DAY, midnight
from apps.records.store.reindexing import uses_old_indexes
from apps.records.store.scans import (
    BY_ADDRESS,
    BY_PATH,
    Condition,
    IndexRange,
    from_database_time,
    is_in,
    select_in_ranges,
    select_in_spans,
    to_database_time,
)
from apps.records.store.spans import MICROSECOND, Span, split_small_subdomains, split_wide_domains
from apps.tenants import sites

# With fewer matches than this, it is quickest to fetch them by the filter's index and sort them. With more,
# reading by time soon fills a page.
FEW_MATCHES = 1000
_WINDOW_GROWTH = 6
# With more origins than this, the first window is one hour, since that may well fill a page.
_FEW_ORIGINS = 10
_as_records = Instances(Record)
_get_position = itemgetter(*map(_as_records.columns.split(", ").index, ('"timestamp"', '"request_uuid"')))
# A redacted record's path is stored as "/", which is not what was requested.
_NOT_REDACTED = "length(target_hash) > 0"
_OUTCOME = f"CASE WHEN status BETWEEN 200 AND 599 THEN status / 100 ELSE {NO_ANSWER} END"


def list_newest_records(
    spans: Sequence[Span],
    cursor: Position | None,
    count: int,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    source_ip: str | None = None,
    path_prefix: str | None = None,
    path: str | None = None,
    outcomes: Collection[int] = (),
    job: str | None = None,
) -> list[Record]:
    """Return up to `count` of the spans' records that match the filters, newest first, after `cursor`.

    `path` matches one whole path, and `outcomes` are values of `rollups.classify_status`.

    It reads ever longer windows back in time, so that a page for busy origins reads only their latest day.
    """
    indexes, condition = _build_filters(cursor, source_ip, path_prefix, path, outcomes, job)
    spans = split_small_subdomains(split_wide_domains(spans))
    if not spans:
        return []
    oldest, end = min(span.since for span in spans), max(span.until for span in spans)
    oldest = max(oldest, since or oldest)
    end = min(end, until or end, min(cursor.at, end) + MICROSECOND if cursor else end).astimezone(UTC)

    found: list[Record] = []
    days = 0 if len(spans) > _FEW_ORIGINS and not indexes else 1
    while end > oldest and len(found) < count:
        start = _get_window_start(min(end - MICROSECOND, timezone.now()), days, oldest)
        window = [part for span in spans if (part := span.clip(start, end))]
        index, matches = _choose_index(indexes, window)
        if indexes and matches == FEW_MATCHES and days > 1:
            # The matches may all be on one day, and the other days would be read in vain.
            days = 1
            continue
        if matches:
            wanted = count - len(found)
            suffix = f'ORDER BY "timestamp" DESC, request_uuid DESC LIMIT {wanted}'
            rows = select_in_spans(_as_records.columns, window, suffix, index, condition, latest=wanted)
            found += _as_records(sorted(rows, key=_get_position, reverse=True)[:wanted])
        end, days = start, days * _WINDOW_GROWTH or 1
    return found


def list_newest_times(spans: Sequence[Span], count: int, path_prefix: str) -> list[tuple[datetime, str]]:
    """Return the time and crawler class of up to `count` records beneath a path, newest first.

    It reads the spans in one pass, so they must be short.
    """
    indexes, condition = _build_filters(None, None, path_prefix, None, (), None)
    spans = split_small_subdomains(split_wide_domains(spans))
    index, _ = _choose_index(indexes, spans)
    suffix = f'ORDER BY "timestamp" DESC LIMIT {count}'
    rows = select_in_spans('"timestamp", crawler_class', spans, suffix, index, condition, latest=count)
    return sorted(((from_database_time(at), name) for at, name in rows), reverse=True)[:count]


def list_records_with_paths(
    spans: Sequence[Span], paths: Collection[str], max_read: int
) -> list[Record] | None:
    """Return the spans' records that have one of these paths, or None if over `max_read` have any path."""
    spans = split_small_subdomains(split_wide_domains(spans))
    if _count_up_to(max_read + 1, spans, IndexRange()) > max_read:
        return None
    condition = is_in("path", [f"{path}/" for path in paths])
    return _as_records(select_in_spans(_as_records.columns, spans, "", condition=condition))


def search_paths(searches: Iterable[tuple[Span, str]], count: int) -> list[Record]:
    """Return the records of each span that have its path: the latest `count`, or that many of each day."""
    ranges = [
        (part, IndexRange(BY_PATH, [f"{path}/"], exact=True))
        for span, path in searches
        for part in split_wide_domains([span])
    ]
    condition = is_in("path", {index.prefixes[0] for _, index in ranges})
    return _as_records(select_in_ranges(_as_records.columns, ranges, "", condition, latest=count))


def count_outcomes(spans: Sequence[Span], *, by_site: bool) -> list[tuple[str, datetime, str, int, int]]:
    """Count the spans' records.

    Each row is a site (or "", unless `by_site`), its span's start, a crawler class, a class of status and the
    count.
    """
    columns = f"{'site' if by_site else repr('')}, since, crawler_class, {_OUTCOME}, count(*)"
    return [
        (site, from_database_time(since), name, outcome, requests)
        for site, since, name, outcome, requests in select_in_spans(columns, spans, "GROUP BY 1, 2, 3, 4")
    ]


def list_most_requested_paths(spans: Sequence[Span], count: int) -> list[tuple[str, str, int]]:
    """Return the `count` paths with the most records, each as a site, a path and that number.

    It reads every record of the spans, so the caller must know that they are not too many.
    """
    # With the path first, sorting seldom has to compare the sites.
    suffix = f"GROUP BY path, site ORDER BY 3 DESC, site, path LIMIT {count}"
    rows = select_in_spans("site, path, count(*)", spans, suffix, condition=Condition(_NOT_REDACTED))
    return sorted(rows, key=lambda row: (-row[2], row[0], row[1]))[:count]


def count_latest_paths(spans: Sequence[Span], count: int) -> list[tuple[str, str, bool, int]]:
    """Count the latest `count` records of each span by path.

    Each row is a site, a path, whether it is redacted, and the count.
    """
    return select_in_spans(
        "site, path, length(target_hash) = 0, count(*)", spans, "GROUP BY 1, 2, 3", latest=count
    )


def count_job_requests(spans: Sequence[Span], job: str) -> list[tuple[str, int, datetime, datetime]]:
    """Count a job's records in the spans. Each row is a site, the count, and the first and last times."""
    columns = 'site, count(*), min("timestamp"), max("timestamp")'
    rows = select_in_spans(columns, spans, "GROUP BY 1", condition=Condition("job = %s", [job]))
    return [
        (site, requests, from_database_time(first), from_database_time(last))
        for site, requests, first, last in rows
    ]


def _get_window_start(last: datetime, days: int, oldest: datetime) -> datetime:
    """Return the start of a window of that many calendar days, or of one hour if `days` is 0."""
    length = last - midnight(last.date()) + (days - 1) * DAY if days else timedelta(hours=1)
    return last - min(length, last - oldest)


def _build_filters(
    cursor: Position | None,
    source_ip: str | None,
    path_prefix: str | None,
    path: str | None,
    outcomes: Collection[int],
    job: str | None,
) -> tuple[list[IndexRange], Condition]:
    """Return the indexes that could serve the filters, and the condition that applies them."""
    indexes, terms = [], ["TRUE"]
    values: list[Any] = []
    if path_prefix:
        indexes.append(IndexRange(BY_PATH, [f"{path_prefix}/"]))
        terms.append(_starts_with_sql("path", indexes[-1].prefixes))
        values += indexes[-1].prefixes
    if path is not None:
        indexes.append(IndexRange(BY_PATH, [f"{path}/"], exact=True))
        terms.append(f"path = %s AND {_NOT_REDACTED}")
        values += indexes[-1].prefixes
    if outcomes:
        terms.append(f"{_OUTCOME} IN ({', '.join(['%s'] * len(outcomes))})")
        values += outcomes
    if source_ip:
        prefixes = addresses.list_search_prefixes(source_ip)
        indexes.append(IndexRange(BY_ADDRESS, [f"/{text}" for text in prefixes]))
        terms.append(_starts_with_sql("source_ip || '/'", prefixes))
        values += prefixes
    if cursor:
        # The last window ends just after the cursor's time.
        terms.append('"timestamp" <> %s OR request_uuid < %s')
        values += [to_database_time(cursor.at), cursor.uuid.hex]
    if job:
        terms.append("job = %s")
        values.append(job)
    return indexes, Condition(" AND ".join(f"({term})" for term in terms), values)


def _starts_with_sql(text: str, prefixes: Sequence[str]) -> str:
    return " OR ".join(f"substr({text}, 1, {len(prefix)}) = %s" for prefix in prefixes)


def _choose_index(indexes: list[IndexRange], spans: Sequence[Span]) -> tuple[IndexRange, int]:
    """Return a filter's index if it has few matches, or else the index by time.

    Also return the number of matches, which is counted only up to `FEW_MATCHES`. Those of a site's whole
    domain count, since the index has to pass over them.
    """
    searched = spans if uses_old_indexes() else _widen_to_domains(spans)
    for index in indexes:
        if (matches := _count_up_to(FEW_MATCHES, searched, index)) < FEW_MATCHES:
            return index, matches
    return IndexRange(), FEW_MATCHES


def _widen_to_domains(spans: Sequence[Span]) -> list[Span]:
    """Return one span for each indexed domain, which covers all of the spans under it."""
    widened: dict[str, Span] = {}
    for span in spans:
        # The origin https://co.uk is under no domain.
        key = domain if sites.is_domain(domain := get_domain(span.site)) else span.site
        other = widened.get(key, span)
        widened[key] = Span(key, min(span.since, other.since), max(span.until, other.until))
    return list(widened.values())


def _count_up_to(limit: int, spans: Sequence[Span], index: IndexRange) -> int:
    return min(limit, len(select_in_ranges("1", [(span, index) for span in spans], f"LIMIT {limit}")))
