"""The state of the fleet, for staff."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.crawlers import gaps, instances
from apps.crawlers.models import Instance
from apps.exclusions import feed, restores
from apps.exclusions.models import Policy, Status

# An instance counts as silent after about ten missed syncs.
SILENT_AFTER = timedelta(seconds=10)
GAPS_SHOWN = 10


@dataclass(frozen=True)
class FleetSummary:
    """The figures on the staff's fleet page."""

    feed_version: int
    leased: int
    behind: int
    silent: int
    silent_before: datetime
    # The age, when it was reported, of the oldest record that an instance has yet to ship.
    ingest_lag_seconds: int
    by_software: list[tuple[tuple[str, str], int]]
    propagating: int
    leases_unknown_until: datetime | None
    gaps: list[gaps.Gap]
    earlier_gaps: int


def list_leased_instances(staff: StaffCaller) -> QuerySet[Instance]:
    """Return the instances that hold a lease."""
    staff.require_permission(StaffPermission.READ)
    return instances.list_leased().select_related("token__crawler_class")


def get_fleet_summary(staff: StaffCaller) -> FleetSummary:
    version, silent_before = feed.get_newest_version(), timezone.now() - SILENT_AFTER
    columns = ("token__crawler_class__name", "software", "acknowledged", "last_sync_at", "unshipped_since")
    rows = list(list_leased_instances(staff).values_list(*columns))
    lags = [(synced - oldest).total_seconds() for *_, synced, oldest in rows if oldest]
    all_gaps = gaps.list_gaps()
    return FleetSummary(
        feed_version=version,
        leased=len(rows),
        behind=sum(row[2] < version for row in rows),
        silent=sum(row[3] < silent_before for row in rows),
        silent_before=silent_before,
        ingest_lag_seconds=round(max([0, *lags])),
        by_software=sorted(Counter(row[:2] for row in rows).items()),
        propagating=Policy.objects.filter(status__in=[Status.PENDING, Status.REVOKING]).count(),
        leases_unknown_until=restores.find_unknown_leases_end(),
        gaps=all_gaps[::-1][:GAPS_SHOWN],
        earlier_gaps=max(0, len(all_gaps) - GAPS_SHOWN),
    )
