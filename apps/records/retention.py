"""How long records are served, and their removal afterwards."""

from datetime import date, datetime, timedelta

from django.conf import settings
from django.utils import timezone

from apps.core import audit
from apps.records import rollups, store
from apps.records.models import Guesses, Record, Removal, ReusedId, Tombstone, Unlock

TOMBSTONE_PERIOD = timedelta(days=30)


def period() -> timedelta:
    return timedelta(days=settings.UCAP_RETENTION_DAYS)


def oldest_served() -> datetime:
    return timezone.now() - period()


def oldest_known() -> datetime:
    return oldest_served() - TOMBSTONE_PERIOD


def kept_since() -> datetime | None:
    """Return the time before which records are gone, if the retention has been raised to reach past it."""
    return _removed_before(Removal.Kind.RECORDS, oldest_served())


def known_since() -> datetime | None:
    """Return the same for tombstones."""
    return _removed_before(Removal.Kind.TOMBSTONES, oldest_known())


def expire_records() -> None:
    first_served, first_known = oldest_served().date(), oldest_known().date()
    # Each is noted first, so that a sweep that is cut short leaves no day that seems to be empty.
    if store.has_any_before(Record, first_served):
        _note_removal(Removal.Kind.RECORDS, first_served)
    rollups.expire(before=first_served)
    for day in store.expire_records(before=first_served):
        audit.record(audit.SYSTEM, audit.Event.RECORDS_EXPIRED, day)
    if store.has_any_before(Tombstone, first_known):
        _note_removal(Removal.Kind.TOMBSTONES, first_known)
    store.expire_tombstones(before=first_known)
    for model in (Guesses, Unlock):
        model.objects.filter(timestamp__lt=oldest_known()).delete()
    ReusedId.objects.filter(created_at__lt=oldest_known()).delete()


def _note_removal(kind: Removal.Kind, before: date) -> None:
    Removal.objects.get_or_create(kind=kind, defaults={"before": before})
    Removal.objects.filter(kind=kind, before__lt=before).update(before=before)


def _removed_before(kind: Removal.Kind, oldest_promised: datetime) -> datetime | None:
    removal = Removal.objects.filter(kind=kind, before__gt=oldest_promised.date()).first()
    return store.midnight(removal.before) if removal else None
