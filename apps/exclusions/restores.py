"""After a restore from backup, nothing is known about the fleet until its leases have run out."""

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
    """An instance holds a cursor that this portal signed but no longer has. Only a restore does that."""
    feed.lock()
    if not Restore.objects.filter(noticed_at__gte=made_at).exists():
        declare_restore(SYSTEM)


def has_unknown_leases() -> bool:
    return find_unknown_leases_end() is not None


def find_unknown_leases_end() -> datetime | None:
    recent = Restore.objects.filter(leases_end_at__gt=Now()).order_by("leases_end_at")
    return recent.values_list("leases_end_at", flat=True).last()
