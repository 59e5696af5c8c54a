"""Measures the real rate of requests under a limit: for its chart, and to find its breaches."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from apps.core.pages.charts import Chart, Column, Threshold
from apps.core.pages.time_zones import get_reader_zone
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions.counters import list_counted_limits
from apps.exclusions.models import Policy
from apps.exclusions.record_matching import is_in_scope
from apps.records import store
from apps.records.models import Record
from apps.tenants import sites

MINUTE = timedelta(minutes=1)
CHART_MINUTES = 60
# A page reads no more than this. On a busier site, the chart's older minutes are marked as not known.
MAX_RECORDS_CHARTED = 7000
# Two crawlers' clocks can each be two seconds out, in opposite directions.
JITTER = timedelta(seconds=4)


def list_spans(policy: Policy, since: datetime, until: datetime) -> list[store.Span]:
    """Return a span for each site that the limit counts."""
    return [store.Span(limit.site, since, until) for limit in list_counted_limits(policy)]


def list_stored_records(policy: Policy, since: datetime, until: datetime, count: int) -> list[Record]:
    """Return the newest records of the limit's path, on the sites that it counts. It checks no permission."""
    return store.list_newest_records(list_spans(policy, since, until), None, count, path_prefix=policy.path)


def filter_counted(policy: Policy, records: Iterable[Record]) -> list[Record]:
    """Return the records that count towards the limit."""
    is_counted, limits = _make_class_filter(policy), list_counted_limits(policy)
    return [
        record
        for record in records
        if is_counted(record.crawler_class) and any(is_in_scope(record, limit) for limit in limits)
    ]


def find_excess(policy: Policy, records: Iterable[Record]) -> list[Record]:
    """Return the requests that were over the limit by more than timing can explain.

    A request is over if the minute before it already holds the limit, not counting others that were over.
    Records that are missing can only hide an excess, and never make one.
    """
    # The other name's requests count once its limit is active, and are reported as that limit's breaches.
    others_since = {
        other.site: other.active_since + JITTER
        for other in list_counted_limits(policy)[1:]
        if other.active_since
    }
    allowed: deque[datetime] = deque(maxlen=policy.requests_per_minute)
    excess = []
    for record in sorted(records, key=lambda record: record.timestamp):
        is_own = sites.covers(policy.site, record.site)
        if not is_own and record.timestamp <= others_since.get(record.site, record.timestamp):
            continue
        if len(allowed) < policy.requests_per_minute or record.timestamp - allowed[0] >= MINUTE - JITTER:
            allowed.append(record.timestamp)
        elif is_own:
            excess.append(record)
    return excess


def get_chart_start() -> datetime:
    return timezone.now().replace(second=0, microsecond=0) - (CHART_MINUTES - 1) * MINUTE


def build_chart(policy: Policy, spans: Sequence[store.Span], start: datetime, known_since: datetime) -> Chart:
    """Return the spans' requests in each minute, beside the limit. The spans are of sites that it counts."""
    charted = [part for span in spans if (part := span.clip(start, start + CHART_MINUTES * MINUTE))]
    read, counted = _read_times(policy, charted)
    if len(read) >= MAX_RECORDS_CHARTED:
        known_since = max(known_since, read[-1])
    counts = Counter((at - start) // MINUTE for at in counted)
    columns = []
    for index in range(CHART_MINUTES):
        minute = start + index * MINUTE
        columns.append(
            Column(
                f"{minute.astimezone(get_reader_zone()):%H:%M}",
                [counts[index]] if minute >= known_since else None,
                marked=bool(policy.active_since and minute < policy.active_since),
            )
        )
    limit = Threshold(f"The limit: {policy.rate}", policy.requests_per_minute)
    return Chart("Requests a minute, in the last hour", ["Requests"], columns, "Minute", threshold=limit)


def _read_times(policy: Policy, spans: Sequence[store.Span]) -> tuple[list[datetime], list[datetime]]:
    """Return the times of the newest records beneath the limit's path, and of those that it counts."""
    if policy.pattern:
        # Only a pattern needs the whole record, which takes several times as long to load.
        records = store.list_newest_records(spans, None, MAX_RECORDS_CHARTED, path_prefix=policy.path)
        counted = filter_counted(policy, records)
        return [record.timestamp for record in records], [record.timestamp for record in counted]
    rows = store.list_newest_times(spans, MAX_RECORDS_CHARTED, policy.path)
    is_counted = _make_class_filter(policy)
    return [at for at, _ in rows], [at for at, name in rows if is_counted(name)]


def _make_class_filter(policy: Policy) -> Callable[[str], bool]:
    """Return a function that says whether the limit counts a crawler class."""
    exempt = set(CrawlerClass.objects.filter(covered=False).values_list("name", flat=True))
    return lambda name: policy.crawler_class in (ALL_CLASSES, name) and name not in exempt
