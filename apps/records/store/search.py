"""Records by origin and time."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db import connection
from django.db.models import Min
from django.utils import timezone

from apps.core.api.pagination import Position
from apps.core.database.prepared import Instances
from apps.records import addresses
from apps.records.models import Arrival, Record, Rollup
from apps.records.store.days import DAY, RECORDS, midnight
from apps.records.store.scans import (
    MICROSECOND,
    Condition,
    IndexRange,
    Span,
    from_database_time,
    list_distinct_sites,
    select_in_spans,
    to_database_time,
)
from apps.tenants import sites

# With fewer matches than this, it is quickest to fetch and sort them all. With more, they are soon met.
FEW_MATCHES = 1000
_WINDOW_GROWTH = 6
# More origins than this may well fill a page with their latest hour.
_FEW_ORIGINS = 10
_as_records = Instances(Record)


def list_newest_records(
    spans: Sequence[Span],
    cursor: Position | None,
    count: int,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    source_ip: str | None = None,
    path_prefix: str | None = None,
    job: str | None = None,
) -> list[Record]:
    """Goes back through ever longer windows, so that a page of busy origins reads only their latest day."""
    seeks, condition = _build_filters(cursor, source_ip, path_prefix, job)
    spans = [span for span in spans if not sites.is_domain(span.site)]
    if not spans:
        return []
    oldest, end = min(span.since for span in spans), max(span.until for span in spans)
    oldest = max(oldest, since or oldest)
    end = min(end, until or end, min(cursor.at, end) + MICROSECOND if cursor else end).astimezone(UTC)

    found: list[Record] = []
    days = 0 if len(spans) > _FEW_ORIGINS and not seeks else 1
    while end > oldest and len(found) < count:
        start = _get_window_start(min(end - MICROSECOND, timezone.now()), days, oldest)
        window = [part for span in spans if (part := span.clip(start, end))]
        seek, matches = _choose_index(seeks, window)
        if seeks and matches == FEW_MATCHES and days > 1:
            # The matches may all be on one day, and the other days would be read in vain.
            days = 1
            continue
        if matches:
            wanted = count - len(found)
            ending = f'ORDER BY "timestamp" DESC, request_uuid DESC LIMIT {wanted}'
            found += _as_records(
                select_in_spans(_as_records.columns, window, ending, seek, condition, latest=wanted)
            )
        end, days = start, days * _WINDOW_GROWTH or 1
    return found


def count_outcomes(spans: Sequence[Span]) -> list[tuple[datetime, str, int | None, int]]:
    """The span's start, crawler class, status and number of requests."""
    rows = select_in_spans("since, crawler_class, status, count(*)", spans, "GROUP BY 1, 2, 3")
    return [(from_database_time(since), name, status, requests) for since, name, status, requests in rows]


def count_latest_paths(spans: Sequence[Span], count: int) -> list[tuple[str, str, bool, int]]:
    """The site, path, whether redacted, and number of requests, among the latest records of each span."""
    return select_in_spans(
        "site, path, length(target_hash) = 0, count(*)", spans, "GROUP BY 1, 2, 3", latest=count
    )


def count_job_requests(spans: Sequence[Span], job: str) -> list[tuple[str, int, datetime, datetime]]:
    """The site, number of requests, and the times of the first and last."""
    columns = 'site, count(*), min("timestamp"), max("timestamp")'
    rows = select_in_spans(columns, spans, "GROUP BY 1", condition=Condition("job = %s", [job]))
    return [
        (site, requests, from_database_time(first), from_database_time(last))
        for site, requests, first, last in rows
    ]


def list_origins_under(domains: Collection[str]) -> set[str]:
    """Those under these domains that may have records."""
    if not domains:
        return set()
    if connection.vendor == "sqlite":
        return list_distinct_sites(RECORDS, domains)
    # Asking each partition is slow, and the rollups know all but the latest arrivals. The queue is read
    # first, so that a batch which is counted meanwhile is not missed.
    day = Arrival.objects.filter(counted=False).aggregate(day=Min("first_day"))["day"]
    recent = (
        list_distinct_sites(RECORDS, domains, Condition('"timestamp" >= %s', [midnight(day)]))
        if day
        else set()
    )
    return recent | list_distinct_sites(Rollup._meta.db_table, domains)


def _get_window_start(last: datetime, days: int, oldest: datetime) -> datetime:
    """Of that many whole days. None at all stands for an hour."""
    length = last - midnight(last.date()) + (days - 1) * DAY if days else timedelta(hours=1)
    return last - min(length, last - oldest)


def _build_filters(
    cursor: Position | None, source_ip: str | None, path_prefix: str | None, job: str | None
) -> tuple[list[IndexRange], Condition]:
    seeks, terms = [], ["TRUE"]
    values: list[Any] = []
    if path_prefix:
        seeks.append(IndexRange("record_by_path", [f"{path_prefix}/"]))
        terms.append(_starts_with_sql("path", seeks[-1].beginnings))
        values += seeks[-1].beginnings
    if source_ip:
        beginnings = addresses.list_search_prefixes(source_ip)
        seeks.append(IndexRange("record_by_address", [f"/{text}" for text in beginnings]))
        terms.append(_starts_with_sql("source_ip || '/'", beginnings))
        values += beginnings
    if cursor:
        # The last window ends just after the cursor's time.
        terms.append('"timestamp" <> %s OR request_uuid < %s')
        values += [to_database_time(cursor.at), cursor.uuid.hex]
    if job:
        terms.append("job = %s")
        values.append(job)
    return seeks, Condition(" AND ".join(f"({term})" for term in terms), values)


def _starts_with_sql(text: str, beginnings: Sequence[str]) -> str:
    return " OR ".join(f"substr({text}, 1, {len(beginning)}) = %s" for beginning in beginnings)


def _choose_index(seeks: list[IndexRange], spans: Sequence[Span]) -> tuple[IndexRange, int]:
    """A filter's index if it has few matches, or else the one by time. Counts no further than that."""
    for seek in seeks:
        if (matches := len(select_in_spans("1", spans, f"LIMIT {FEW_MATCHES}", seek))) < FEW_MATCHES:
            return seek, matches
    return IndexRange(), FEW_MATCHES
