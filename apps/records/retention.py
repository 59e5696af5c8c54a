"""How long records are served, and their removal afterwards."""

from datetime import datetime, timedelta

from django.conf import settings
from django.utils import timezone

from apps.core import audit
from apps.records import rollups, store
from apps.records.models import Guesses, ReusedId, Unlock

TOMBSTONE_PERIOD = timedelta(days=30)


def period() -> timedelta:
    return timedelta(days=settings.UCAP_RETENTION_DAYS)


def oldest_served() -> datetime:
    return timezone.now() - period()


def oldest_known() -> datetime:
    return oldest_served() - TOMBSTONE_PERIOD


def expire_records() -> None:
    rollups.expire(before=oldest_served().date())
    for day in store.expire_records(before=oldest_served().date()):
        audit.record(audit.SYSTEM, audit.Event.RECORDS_EXPIRED, day)
    store.expire_tombstones(before=oldest_known().date())
    for model in (Guesses, Unlock):
        model.objects.filter(timestamp__lt=oldest_known()).delete()
    ReusedId.objects.filter(created_at__lt=oldest_known()).delete()
