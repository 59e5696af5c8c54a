"""How long records are served, and their removal afterwards."""

from datetime import date, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from apps.core import audit
from apps.records import rollups, store
from apps.records.models import Guesses, Record, Removal, ReusedId, Tombstone, Unlock

TOMBSTONE_PERIOD = timedelta(days=30)


def get_period() -> timedelta:
    return timedelta(days=settings.UCAP_RETENTION_DAYS)


def get_record_cutoff() -> datetime:
    return timezone.now() - get_period()


def get_tombstone_cutoff() -> datetime:
    return get_record_cutoff() - TOMBSTONE_PERIOD


def find_records_deleted_before() -> datetime | None:
    """Return the time before which records are gone, if the retention has been raised to reach past it."""
    return _find_deleted_before(Removal.Kind.RECORDS, get_record_cutoff())


def find_tombstones_deleted_before() -> datetime | None:
    """Return the same for tombstones."""
    return _find_deleted_before(Removal.Kind.TOMBSTONES, get_tombstone_cutoff())


def delete_expired_records() -> None:
    first_served, first_known = get_record_cutoff().date(), get_tombstone_cutoff().date()
    # Each is noted first, so that a sweep that is cut short leaves no day that seems to be empty.
    if store.has_any_before(Record, first_served):
        _record_removal(Removal.Kind.RECORDS, first_served)
    rollups.delete_expired_rollups(before=first_served)
    for day in store.replace_with_tombstones(before=first_served):
        audit.record(audit.SYSTEM, audit.Event.RECORDS_EXPIRED, day)
    if store.has_any_before(Tombstone, first_known):
        _record_removal(Removal.Kind.TOMBSTONES, first_known)
    store.delete_expired_tombstones(before=first_known)
    for model in (Guesses, Unlock):
        model.objects.filter(timestamp__lt=get_tombstone_cutoff()).delete()
    ReusedId.objects.filter(created_at__lt=get_tombstone_cutoff()).delete()


def _record_removal(kind: Removal.Kind, before: date) -> None:
    Removal.objects.get_or_create(kind=kind, defaults={"before": before})
    Removal.objects.filter(kind=kind, before__lt=before).update(before=before)


def _find_deleted_before(kind: Removal.Kind, oldest_promised: datetime) -> datetime | None:
    removal = Removal.objects.filter(kind=kind, before__gt=oldest_promised.date()).first()
    return store.midnight(removal.before) if removal else None
