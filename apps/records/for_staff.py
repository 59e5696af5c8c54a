"""Records as staff see them, whoever owns the site. Each reading is audited.

Whatever counts, or goes by a job, is fed by the rollups, and so is a few seconds behind the records.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.core.api.pagination import Position
from apps.core.pages.charts import Chart
from apps.records import retention, store
from apps.records.charts import Charts
from apps.records.models import JobRollup, Record, Trace
from apps.records.staff_readings import audit_reading
from apps.records.store import DAY, TICK, Span
from apps.records.traffic import HOUR, Traffic
from apps.tenants import sites
from apps.tenants.ownership import END_OF_TIME

MAX_COLUMNS = 100


class Touched(NamedTuple):
    site: str
    count: int  # type: ignore[assignment]
    first: datetime
    last: datetime

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)


def traffic_chart(
    staff: StaffCaller,
    site_key: str,
    since: datetime,
    until: datetime,
    marked: Collection[datetime] = (),
    link: Callable[[datetime, datetime], str] = lambda since, until: "",
) -> Chart:
    """By hour, or by day if that makes too many columns. The ends are rounded outwards."""
    audit_reading(staff, "traffic", [site_key], since, until)
    since, until = since.astimezone(UTC), min(until, max(since, timezone.now())).astimezone(UTC)
    width = HOUR if until - since < (MAX_COLUMNS - 1) * HOUR else DAY
    since = max(since, until - (MAX_COLUMNS - 1) * DAY)
    start = since - (since - store.midnight(since.date())) % width
    traffic = Traffic([site_key], _spans(site_key), start, width, max(1, -((start - until) // width)))
    charts = Charts(traffic, "Past retention", link=link, marked=marked)
    return charts.by_status(f"Requests to {sites.describe(site_key)}")


def origins_touched(
    staff: StaffCaller, job: str, since: datetime | None = None, until: datetime | None = None
) -> list[Touched]:
    """The busiest first."""
    since, until = _within_retention(since, until)
    days, inside = _days_of(job, since, until), Q(first__gte=since, last__lt=until)
    whole = days.filter(inside).values_list("site").annotate(Sum("requests"), Min("first"), Max("last"))
    touched = {row[0]: Touched(*row) for row in whole}
    for site, count, first, last in store.totals_of_job(_spans_of(days.exclude(inside), since, until), job):
        other = touched.get(site) or Touched(site, 0, first, last)
        touched[site] = Touched(site, count + other.count, min(first, other.first), max(last, other.last))
    ranked = sorted(touched.values(), key=lambda each: (-each.count, each.site))
    audit_reading(staff, "the origins of a job", [each.site for each in ranked], since, until)
    return ranked


def look_up(staff: StaffCaller, uuid: UUID) -> list[Trace]:
    """Several if the id was reused. Of one past retention, show only what `Trace` has."""
    traces = [trace for trace in store.traces_by_id([uuid]) if trace.timestamp > retention.oldest_known()]
    times = [trace.timestamp for trace in traces]
    period = min(times, default=None), max(times, default=None)
    audit_reading(staff, uuid, [trace.site for trace in traces], *period)
    return traces


def search(
    staff: StaffCaller,
    site_key: str,
    cursor: Position | None,
    count: int,
    *,
    job: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Record]:
    since, until = _within_retention(since, until)
    audit_reading(staff, "records", [site_key], since, until)
    if job:
        spans = _spans_of(_days_of(job, since, until).filter(sites.within(site_key)), since, until)
    else:
        spans = _spans(site_key)
    return store.newest(spans, cursor, count, since=since, until=until, job=job)


def _within_retention(since: datetime | None, until: datetime | None) -> tuple[datetime, datetime]:
    oldest = retention.oldest_served()
    return max(since or oldest, oldest).astimezone(UTC), (until or END_OF_TIME).astimezone(UTC)


def _spans(key: str) -> list[Span]:
    named = [key, *store.origins_within([key])] if sites.is_domain(key) else [key]
    return [Span(site, *_within_retention(None, None)) for site in named]


def _days_of(job: str, since: datetime, until: datetime) -> QuerySet[JobRollup]:
    days = JobRollup.objects.filter(job=job, day__gte=since.date(), day__lte=until.date())
    return days.filter(last__gte=since, first__lt=until)


def _spans_of(days: QuerySet[JobRollup], since: datetime, until: datetime) -> list[Span]:
    rows = days.values_list("site", "first", "last")
    return [Span(site, max(first, since), min(last + TICK, until)) for site, first, last in rows]
