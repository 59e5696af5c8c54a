"""Gaps: the periods for which records may be missing, because they were lost, rejected or are overdue."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import Case, F, Max, Q, QuerySet, RowRange, When, Window
from django.db.models.functions import Coalesce, Least, Now
from django.utils import timezone

from apps.crawlers.models import IncompletePeriod, Instance

# Rejected records are stored per period, so a client that sends many cannot flood the metadata.
PERIOD = timedelta(minutes=10)
OVERDUE = timedelta(minutes=1)  # A record usually arrives within seconds.
SILENT = timedelta(seconds=10)  # An instance syncs every second.
# A running instance syncs within this time of the portal becoming reachable.
LONGEST_RETRY = timedelta(seconds=6)
_EPOCH = datetime.fromtimestamp(0, UTC)


class Gap(NamedTuple):
    since: datetime
    until: datetime


def list_gaps() -> list[Gap]:
    """Return all gaps, oldest first, with overlapping ones merged."""
    now, starts = timezone.now(), IncompletePeriod.objects.values_list("starts_at", flat=True)
    merged: list[Gap] = []
    for gap in sorted([*_instance_gaps(), *(Gap(start, min(start + PERIOD, now)) for start in starts)]):
        if merged and gap.since <= merged[-1].until:
            merged[-1] = Gap(merged[-1].since, max(merged[-1].until, gap.until))
        else:
            merged.append(gap)
    return merged


def create_incomplete_periods(times: Iterable[datetime]) -> None:
    """Publish that a request was made at each of these times whose record will never be stored."""
    starts = sorted({time - (time - _EPOCH) % PERIOD for time in times})
    periods = [IncompletePeriod(starts_at=start) for start in starts]
    IncompletePeriod.objects.bulk_create(periods, ignore_conflicts=True)


def delete_expired_periods() -> None:
    oldest = timezone.now() - timedelta(days=settings.UCAP_RETENTION_DAYS)
    IncompletePeriod.objects.filter(starts_at__lt=oldest - PERIOD).delete()


def _instance_gaps() -> list[Gap]:
    # Merged in the database, since a day of crashes leaves thousands of rows. A row opens a gap if it starts
    # after all those before it have ended.
    openings = _periods(Instance.objects.all()).annotate(
        earlier_end=Window(Max("until"), order_by=("since", "pk"), frame=RowRange(end=-1)),
        last_end=Window(Max("until")),
    )
    rows = sorted(
        openings.filter(Q(earlier_end=None) | Q(earlier_end__lt=F("since"))).values_list(
            "since", "earlier_end", "last_end"
        ),
        key=lambda row: row[0],
    )
    ends = [row[1] for row in rows[1:]] + [row[2] for row in rows[-1:]]
    return [Gap(row[0], until) for row, until in zip(rows, ends, strict=True)]


@transaction.atomic
def delete_expired_instances() -> None:
    """Delete instances whose lease ended over a day ago, keeping one row for each gap they left.

    Otherwise a fleet with much turnover would slow the metadata down.
    """
    now = timezone.now()
    long_gone = Instance.objects.filter(lease_expires_at__lt=now - timedelta(days=1))
    long_gone.filter(
        Q(lease_expires_at__lt=now - timedelta(days=settings.UCAP_RETENTION_DAYS))
        | Q(released_at__isnull=False, unshipped_since=None)
    ).delete()
    for gap, (*others, last) in _merge(long_gone.select_for_update()):
        if others:
            Instance.objects.filter(pk=last).update(unshipped_since=gap.since)
            Instance.objects.filter(pk__in=others).delete()


def _periods(instances: QuerySet[Instance]) -> QuerySet[Any]:
    """Return the instances that may have lost records, each annotated with `since` and `until`."""
    vanished = Q(released_at=None) & (Q(lease_expires_at__lt=Now()) | Q(last_sync_at__lt=Now() - SILENT))
    left_records = Q(released_at__isnull=False, unshipped_since__isnull=False)
    overdue = Q(unshipped_since__lt=timezone.now() - OVERDUE)
    # A silent instance may only be cut off, and so may send until its lease ends. But if its replacement
    # reached the portal from the same address, and it never did again, then it had stopped by about then.
    lease_end = Least("lease_expires_at", Now())
    stopped_by = Case(
        When(
            present=False, replaced_at__isnull=False, then=Least(F("replaced_at") + LONGEST_RETRY, lease_end)
        ),
        default=lease_end,
    )
    return instances.filter(vanished | left_records | overdue).annotate(
        since=Least(Coalesce("unshipped_since", "last_sync_at"), "last_sync_at"),
        until=Coalesce("released_at", stopped_by),
    )


def _merge(instances: QuerySet[Instance]) -> list[tuple[Gap, list[int]]]:
    """Return each gap with the ids of its instances. The instance that ends the gap comes last."""
    merged: list[tuple[Gap, list[int]]] = []
    for since, until, instance in sorted(_periods(instances).values_list("since", "until", "pk")):
        if not merged or since > merged[-1][0].until:
            merged.append((Gap(since, until), [instance]))
            continue
        gap, members = merged[-1]
        members.insert(len(members) if until >= gap.until else -1, instance)
        merged[-1] = (Gap(gap.since, max(gap.until, until)), members)
    return merged
