"""What staff may read of records, whoever owns the site. Each read of records is audited.

Counts and searches by job come from the rollups, and so are a few seconds behind the records.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.db.models import Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.api.pagination import Position
from apps.core.pages.charts import Chart
from apps.records import retention, store
from apps.records.access.auditing import audit_staff_read
from apps.records.charts import TrafficCharts
from apps.records.models import JobRollup, Record, ReusedId, Trace
from apps.records.store import DAY, MICROSECOND, Span
from apps.records.traffic import HOUR, Traffic
from apps.tenants import sites
from apps.tenants.ownership import END_OF_TIME

MAX_COLUMNS = 100


def list_reused_ids(staff: StaffCaller) -> QuerySet[ReusedId]:
    """Return the request ids that were recorded for more than one request."""
    staff.require_permission(StaffPermission.READ)
    return ReusedId.objects.all()


class JobOriginTotals(NamedTuple):
    """One job's number of requests to one origin, and the times of the first and last."""

    site: str
    count: int  # type: ignore[assignment]
    first: datetime
    last: datetime

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)


def get_traffic_chart(
    staff: StaffCaller,
    site_key: str,
    since: datetime,
    until: datetime,
    marked: Collection[datetime] = (),
    link: Callable[[datetime, datetime], str] = lambda since, until: "",
) -> Chart:
    """Return a chart of a site's requests by hour, or by day if that would make too many columns.

    The period is rounded outwards to whole columns.
    """
    audit_staff_read(staff, "traffic", [site_key], since, until)
    since, until = since.astimezone(UTC), min(until, max(since, timezone.now())).astimezone(UTC)
    width = HOUR if until - since < (MAX_COLUMNS - 1) * HOUR else DAY
    since = max(since, until - (MAX_COLUMNS - 1) * DAY)
    start = since - (since - store.midnight(since.date())) % width
    traffic = Traffic(_list_site_spans(site_key), start, width, max(1, -((start - until) // width)))
    charts = TrafficCharts(traffic, "Past retention", link=link, marked=marked)
    return charts.by_status(f"Requests to {sites.describe(site_key)}")


def list_job_origins(
    staff: StaffCaller, job: str, since: datetime | None = None, until: datetime | None = None
) -> list[JobOriginTotals]:
    """Return the totals of each origin that a job requested, the busiest first."""
    since, until = _clip_to_retention(since, until)
    days, inside = _list_job_rollups(job, since, until), Q(first__gte=since, last__lt=until)
    whole_days = days.filter(inside).values_list("site").annotate(Sum("requests"), Min("first"), Max("last"))
    by_site = {row[0]: JobOriginTotals(*row) for row in whole_days}
    for site, count, first, last in store.count_job_requests(
        _list_job_spans(days.exclude(inside), since, until), job
    ):
        other = by_site.get(site) or JobOriginTotals(site, 0, first, last)
        by_site[site] = JobOriginTotals(
            site, count + other.count, min(first, other.first), max(last, other.last)
        )
    ranked = sorted(by_site.values(), key=lambda totals: (-totals.count, totals.site))
    audit_staff_read(staff, "the origins of a job", [totals.site for totals in ranked], since, until)
    return ranked


def look_up_request_for_staff(staff: StaffCaller, uuid: UUID) -> list[Trace]:
    """Return the records or tombstones of an id, which are several if it was reused.

    Of a record past retention, show only the fields of `Trace`.
    """
    traces = [
        trace
        for trace in store.list_traces_by_id([uuid])
        if trace.timestamp > retention.get_tombstone_cutoff()
    ]
    times = [trace.timestamp for trace in traces]
    period = min(times, default=None), max(times, default=None)
    audit_staff_read(staff, uuid, [trace.site for trace in traces], *period)
    return traces


def search_records_for_staff(
    staff: StaffCaller,
    site_key: str,
    cursor: Position | None,
    count: int,
    *,
    job: str | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Record]:
    """Return up to `count` of a site's records, newest first, optionally only those of one job."""
    since, until = _clip_to_retention(since, until)
    audit_staff_read(staff, "records", [site_key], since, until)
    if job:
        spans = _list_job_spans(
            _list_job_rollups(job, since, until).filter(sites.within(site_key)), since, until
        )
    else:
        spans = _list_site_spans(site_key)
    return store.list_newest_records(spans, cursor, count, since=since, until=until, job=job)


def _clip_to_retention(since: datetime | None, until: datetime | None) -> tuple[datetime, datetime]:
    oldest = retention.get_record_cutoff()
    return max(since or oldest, oldest).astimezone(UTC), (until or END_OF_TIME).astimezone(UTC)


def _list_site_spans(key: str) -> list[Span]:
    return [Span(key, *_clip_to_retention(None, None))]


def _list_job_rollups(job: str, since: datetime, until: datetime) -> QuerySet[JobRollup]:
    days = JobRollup.objects.filter(job=job, day__gte=since.date(), day__lte=until.date())
    return days.filter(last__gte=since, first__lt=until)


def _list_job_spans(days: QuerySet[JobRollup], since: datetime, until: datetime) -> list[Span]:
    rows = days.values_list("site", "first", "last")
    return [Span(site, max(first, since), min(last + MICROSECOND, until)) for site, first, last in rows]
