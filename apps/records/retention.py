"""How long records and tombstones are kept, and their deletion afterwards."""

from datetime import date, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from apps.core import audit
from apps.records import rollups, store
from apps.records.models import DomainRollup, Misses, Record, Removal, ReusedId, Tombstone, Unlock

TOMBSTONE_PERIOD = timedelta(days=30)


def get_period() -> timedelta:
    """Return how long a record is shown."""
    return timedelta(days=settings.UCAP_RETENTION_DAYS)


def get_record_cutoff() -> datetime:
    """Return the time at or before which a request's record is past retention."""
    return timezone.now() - get_period()


def get_tombstone_cutoff() -> datetime:
    """Return the time at or before which even a request's id is no longer known."""
    return get_record_cutoff() - TOMBSTONE_PERIOD


def find_records_deleted_before() -> datetime | None:
    """Return the time before which records are gone although today's retention covers them, or None.

    That happens after the retention is raised.
    """
    return _find_deleted_before(Removal.Kind.RECORDS, get_record_cutoff())


def find_tombstones_deleted_before() -> datetime | None:
    """Return the same as `find_records_deleted_before`, for tombstones."""
    return _find_deleted_before(Removal.Kind.TOMBSTONES, get_tombstone_cutoff())


def delete_expired_records() -> None:
    """Replace expired records with tombstones, and delete expired tombstones, rollups and unlocks."""
    first_record_day, first_tombstone_day = get_record_cutoff().date(), get_tombstone_cutoff().date()
    # A removal is recorded before it is done, so that after an interruption no deleted day looks like a day
    # without requests.
    if store.has_any_before(Record, first_record_day):
        _record_removal(Removal.Kind.RECORDS, first_record_day)
    DomainRollup.objects.filter(day__lt=first_record_day).delete()
    rollups.delete_expired_rollups(before=first_record_day)
    for day in store.replace_with_tombstones(before=first_record_day):
        audit.record(audit.SYSTEM, audit.Event.RECORDS_EXPIRED, day)
    if store.has_any_before(Tombstone, first_tombstone_day):
        _record_removal(Removal.Kind.TOMBSTONES, first_tombstone_day)
    store.delete_expired_tombstones(before=first_tombstone_day)
    Unlock.objects.filter(timestamp__lt=get_tombstone_cutoff()).delete()
    Misses.objects.filter(day__lt=timezone.now().date()).delete()
    ReusedId.objects.filter(created_at__lt=get_tombstone_cutoff()).delete()


def _record_removal(kind: Removal.Kind, before: date) -> None:
    Removal.objects.get_or_create(kind=kind, defaults={"before": before})
    Removal.objects.filter(kind=kind, before__lt=before).update(before=before)


def _find_deleted_before(kind: Removal.Kind, oldest_promised: datetime) -> datetime | None:
    removal = Removal.objects.filter(kind=kind, before__gt=oldest_promised.date()).first()
    return store.midnight(removal.before) if removal else None
