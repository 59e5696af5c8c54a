"""The times for which records may be missing, because an instance went away with its spool."""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Coalesce, Least, Now
from django.utils import timezone

from apps.crawlers.models import Instance


class Gap(NamedTuple):
    since: datetime
    until: datetime


def record_gaps() -> list[Gap]:
    """Oldest first, and not overlapping."""
    vanished = Q(released_at=None, lease_expires_at__lt=Now())
    left_records = Q(released_at__isnull=False, unshipped_since__isnull=False)
    periods = Instance.objects.filter(vanished | left_records).values_list(
        Least(Coalesce("unshipped_since", "last_sync_at"), "last_sync_at"),
        Coalesce("released_at", "lease_expires_at"),
    )
    gaps: list[Gap] = []
    for since, until in sorted(periods):
        if gaps and since <= gaps[-1].until:
            gaps[-1] = Gap(gaps[-1].since, max(gaps[-1].until, until))
        else:
            gaps.append(Gap(since, until))
    return gaps


def forget_old_instances() -> None:
    now = timezone.now()
    Instance.objects.filter(
        Q(lease_expires_at__lt=now - timedelta(days=settings.UCAP_RETENTION_DAYS))
        | Q(released_at__lt=now - timedelta(days=1), unshipped_since=None)
    ).delete()
