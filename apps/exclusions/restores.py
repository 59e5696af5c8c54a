"""Handles a restore from backup, after which nothing is known about the fleet until its leases have ended."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Max
from django.db.models.functions import Now
from django.utils import timezone

from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.mail import outbox
from apps.crawlers.models import Instance
from apps.exclusions import feed
from apps.exclusions.models import Policy, Restore, Status
from apps.tenants.models import Claim


@transaction.atomic
def declare_restore(actor: Actor) -> None:
    """Record a restore: set active policies back to pending for one lease, and notify staff and sites."""
    feed.lock()
    granted = Instance.objects.aggregate(longest=Max(F("lease_expires_at") - F("last_sync_at")))["longest"]
    longest_lease = max(timedelta(seconds=settings.UCAP_LEASE_SECONDS), granted or timedelta(0))
    Restore.objects.create(leases_end_at=Now() + longest_lease)
    Policy.objects.filter(status=Status.ACTIVE).update(
        status=Status.PENDING, active_since=None, updated_at=timezone.now()
    )
    audit.record(actor, Event.DATABASE_RESTORED, "database")
    notify_staff(StaffPermission.WORK_CASES, "staff_restored")
    for address in (
        Claim.objects.filter(ended_at=None).values_list("tenant__contact_email", flat=True).distinct()
    ):
        outbox.send(address, "database_restored")


@transaction.atomic
def declare_restore_once(made_at: datetime) -> None:
    """Declare a restore, unless one has been declared since `made_at`.

    Call it when an instance has a cursor from that time which this portal signed but no longer has. Only a
    restore causes that.
    """
    feed.lock()
    if not Restore.objects.filter(noticed_at__gte=made_at).exists():
        declare_restore(SYSTEM)


def has_unknown_leases() -> bool:
    """Return whether instances may still hold leases from before a restore."""
    return find_unknown_leases_end() is not None


def find_unknown_leases_end() -> datetime | None:
    """Return when every lease from before a restore will have ended, or None if they all have."""
    recent = Restore.objects.filter(leases_end_at__gt=Now()).order_by("leases_end_at")
    return recent.values_list("leases_end_at", flat=True).last()
