"""Records as staff see them, whoever owns the site. Each reading is audited."""

from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Max, Min
from django.db.models.functions import TruncHour

from apps.accounts.access import StaffCaller, StaffPermission
from apps.core import audit
from apps.core.charts import Chart, Column
from apps.records import retention
from apps.records.models import Record
from apps.tenants import sites

HOUR = timedelta(hours=1)


class Touched(NamedTuple):
    site: str
    count: int  # type: ignore[assignment]
    first: datetime
    last: datetime

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)


def traffic_chart(
    staff: StaffCaller, site_key: str, since: datetime, until: datetime, marked: Collection[datetime] = ()
) -> Chart:
    _note_reading(staff, sites.pattern(site_key))
    start = max(since, retention.oldest_served()).replace(minute=0, second=0, microsecond=0)
    rows = Record.objects.filter(sites.within(site_key), timestamp__gte=start, timestamp__lt=until)
    counts = Counter(dict(rows.values_list(TruncHour("timestamp")).annotate(Count("site"))))
    hours = [start + HOUR * number for number in range(min(-((start - until) // HOUR), 1000))]
    columns = [
        Column(f"{at.day} {at:%b %H:%M}", [counts[at]], marked=any(at <= m < at + HOUR for m in marked))
        for at in hours
    ]
    return Chart(f"Requests to {sites.describe(site_key)}", ["Requests"], columns, unit="Hour (UTC)")


def origins_touched(
    staff: StaffCaller, job: str, since: datetime | None = None, until: datetime | None = None
) -> list[Touched]:
    """The busiest first."""
    _note_reading(staff, "job")
    oldest = retention.oldest_served()
    rows = Record.objects.filter(job=job, timestamp__gte=max(since or oldest, oldest)).exclude(job="")
    rows = rows.filter(timestamp__lt=until) if until else rows
    totals = rows.values_list("site").annotate(n=Count("site"), first=Min("timestamp"), last=Max("timestamp"))
    return [Touched(*row) for row in totals.order_by("-n", "site")]


def _note_reading(staff: StaffCaller, subject: str) -> None:
    staff.require_permission(StaffPermission.READ)
    audit.record(staff.actor, audit.Event.RECORDS_READ_BY_STAFF, subject)
