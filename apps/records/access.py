"""What an organisation reads of its traffic."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.db.models import Max, Min, Q, QuerySet, Sum
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.api.pagination import Position
from apps.core.pages.charts import Chart
from apps.records import disclosure, retention, store
from apps.records.charts import TrafficCharts
from apps.records.models import JobRollup, Record, ReusedId, Trace, Unlock
from apps.records.store import DAY, MICROSECOND, Span
from apps.records.traffic import HOUR, Traffic
from apps.tenants import ownership, sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission
from apps.tenants.ownership import END_OF_TIME, Ownership

# An organisation with more sites than this charts them one at a time, which keeps the page quick.
MAX_SITES_TOGETHER = 20
PERIODS = (1, 7, 30, 90)


@dataclass(frozen=True)
class Overview:
    """The data of the traffic page."""

    traffic: Traffic
    # The claims whose records the caller may see for only part of the period.
    added_late: list[Claim]
    # The claims whose records it may not see at all.
    suspended: list[Claim]


def look_up_request(caller: SiteCaller, uuid: UUID) -> list[disclosure.Finding]:
    """Return the findings for a request id.

    There is at least one, and the one with the most access is first.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    return disclosure.look_up_all(caller, [uuid])[uuid]


def list_unlocks(caller: SiteCaller) -> QuerySet[Unlock]:
    """Return the organisation's unlocks. `disclosure.list_unlocked_records` gives their records."""
    caller.require_permission(Permission.READ_REQUESTS)
    return Unlock.objects.filter(tenant_id=caller.tenant_id)


def list_site_keys(caller: SiteCaller) -> list[str]:
    """Return the keys of the caller's sites, sorted."""
    return sorted(OwnedSites(caller).keys)


def list_periods() -> list[int]:
    """Return the periods that can be charted, in days including today. None reaches past retention."""
    return sorted({min(days, settings.UCAP_RETENTION_DAYS) for days in PERIODS})


def get_overview(caller: SiteCaller, key: str | None, days: int) -> Overview:
    """Return the traffic of one site, or of all if `key` is None: by hour for one day, otherwise by day."""
    caller.require_permission(Permission.READ_REQUESTS)
    if key:
        caller.require_site(key)
    claims = _list_claims(caller, key)
    keys = [key] if key else [claim.site for claim in claims]
    spans = disclosure.list_readable_spans(caller, keys)
    now = timezone.now()
    start = store.midnight(now.date()) - (days - 1) * DAY
    width, columns = (HOUR, now.hour + 1) if days == 1 else (DAY, days)
    always_readable = {span.site for span in spans if span.since <= start and now < span.until}
    return Overview(
        Traffic(keys, spans, start, width, columns),
        [claim for claim in claims if not claim.suspended and (key or claim.site) not in always_readable],
        [claim for claim in claims if claim.suspended],
    )


def list_claims_added_after(caller: SiteCaller, key: str | None, since: datetime | None) -> list[Claim]:
    """Return the caller's claims whose records are not readable as far back as `since`."""
    oldest = retention.get_record_cutoff()
    since = max(since or oldest, oldest)
    if key:
        periods = ownership.Ownership([key]).periods(caller.tenant_id, key)
        return [] if periods and periods[-1][0] <= since else _list_claims(caller, key)
    claims = OwnedSites(caller).claims().filter(created_at__gt=since).exclude(history_since__lte=since)
    return list(claims.order_by("-created_at")[:MAX_SITES_TOGETHER])


def _list_claims(caller: SiteCaller, key: str | None) -> list[Claim]:
    if key:
        return list(filter(None, [ownership.find_holder(key)]))
    return list(OwnedSites(caller).claims().order_by("site"))


def list_reused_ids(staff: StaffCaller) -> QuerySet[ReusedId]:
    """Return the request ids that were recorded for more than one request."""
    staff.require_permission(StaffPermission.READ)
    return ReusedId.objects.all()


MAX_COLUMNS = 100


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
    traffic = Traffic(
        [site_key], _list_site_spans(site_key), start, width, max(1, -((start - until) // width))
    )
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
    site_keys = [key, *store.list_origins_under([key])] if sites.is_domain(key) else [key]
    return [Span(site, *_clip_to_retention(None, None)) for site in site_keys]


def _list_job_rollups(job: str, since: datetime, until: datetime) -> QuerySet[JobRollup]:
    days = JobRollup.objects.filter(job=job, day__gte=since.date(), day__lte=until.date())
    return days.filter(last__gte=since, first__lt=until)


def _list_job_spans(days: QuerySet[JobRollup], since: datetime, until: datetime) -> list[Span]:
    rows = days.values_list("site", "first", "last")
    return [Span(site, max(first, since), min(last + MICROSECOND, until)) for site, first, last in rows]


# An audit entry names at most this many sites, and counts the rest.
MAX_SITES_AUDITED = 20


def audit_staff_read(
    staff: StaffCaller,
    subject: object,
    keys: Iterable[str],
    since: datetime | None = None,
    until: datetime | None = None,
) -> None:
    """Audit a read for each organisation that owns one of the sites, or did in that period.

    It also checks the permission to read. Never pass a job's name as the subject: a redaction could not
    remove it from the audit log.
    """
    staff.require_permission(StaffPermission.READ)
    unique_keys = list(dict.fromkeys(keys))
    more = (
        {"more_sites": len(unique_keys) - MAX_SITES_AUDITED} if len(unique_keys) > MAX_SITES_AUDITED else {}
    )
    by_tenant = _group_sites_by_tenant(
        unique_keys[:MAX_SITES_AUDITED], since or retention.get_tombstone_cutoff(), until or END_OF_TIME
    )
    for tenant, site_keys in (by_tenant or {None: []}).items():
        patterns = list(map(sites.pattern, site_keys))
        audit.record(
            staff.actor, audit.Event.RECORDS_READ_BY_STAFF, subject, tenant=tenant, sites=patterns, **more
        )


def _group_sites_by_tenant(keys: list[str], since: datetime, until: datetime) -> dict[UUID | None, list[str]]:
    """Return the sites that each tenant owns or owned any part of. Those of no tenant are under None."""
    above = {outer for key in keys for outer in sites.covering_keys(key)}
    nearby = Claim.objects.filter(sites.within_any(keys) | Q(site__in=above)).exclude(ended_at__lt=since)
    parts = {
        (key, part, tenant)
        for site, tenant in nearby.values_list("site", "tenant")
        for key in keys
        if (part := sites.intersection(site, key))
    }
    ownership = Ownership(part for _, part, _ in parts)
    tenants: dict[str, set[UUID | None]] = defaultdict(set)
    for key, part, tenant in parts:
        holder = ownership.holder(part)
        owned_then = any(start <= until and since < end for start, end in ownership.periods(tenant, part))
        if owned_then or (holder and holder.tenant_id == tenant):
            tenants[key].add(tenant)
    by_tenant: dict[UUID | None, list[str]] = defaultdict(list)
    for key in keys:
        for owner in tenants[key] or {None}:
            by_tenant[owner].append(key)
    return by_tenant
