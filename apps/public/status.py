"""Whether the portal is meeting its published commitments now, judged from its own data."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from apps.core.database import checks
from apps.core.jobs import heartbeats
from apps.core.jobs.scheduling import last_heartbeat
from apps.core.models import Mail
from apps.crawlers import instances
from apps.exclusions.models import Policy, Status

# Records usually take seconds, and mail less.
RECORDS_LATE = timedelta(minutes=5)
MAIL_LATE = timedelta(minutes=5)
# How long confirming an exclusion may take after the last lease has expired.
CONFIRMATION_ALLOWANCE = timedelta(minutes=1)


class Service(NamedTuple):
    """A row of the status page, with its text for each state."""

    name: str
    when_on_time: str
    when_late: str
    when_down: str
    late_since: datetime | None


def is_down() -> bool:
    """Return whether the database refuses writes, which stops every service."""
    return checks.find_write_failure() is not None


def list_services() -> list[Service]:
    now = timezone.now()
    unshipped = instances.list_leased().filter(unshipped_since__lt=now - RECORDS_LATE)
    promised = timedelta(seconds=settings.UCAP_LEASE_SECONDS) + CONFIRMATION_ALLOWANCE
    unconfirmed = Policy.objects.filter(
        by_operator=False, status=Status.PENDING, updated_at__lt=now - promised
    )
    exclusions_late = [
        unconfirmed.aggregate(since=Min("updated_at"))["since"],
        _find_stale_heartbeat(now - promised),
    ]
    # One address that refuses its mail is no outage.
    unsent = Mail.objects.filter(refused=False, created_at__lt=now - MAIL_LATE)
    return [
        Service(
            "Request records",
            "Records are arriving on time.",
            "Some records are late, so a recent request may not be recognised yet.",
            "We cannot store or look up records. Our crawlers keep theirs, and will send them later.",
            unshipped.aggregate(since=Min("unshipped_since"))["since"],
        ),
        Service(
            "Exclusions",
            "New exclusions take effect within the time that we promise.",
            "New exclusions are being confirmed late. Active ones still hold.",
            "We cannot accept new exclusions. Active ones still hold.",
            min(filter(None, exclusions_late), default=None),
        ),
        Service(
            "Email",
            "No mail is overdue.",
            "Mail is late. It is kept, and will be sent.",
            "We cannot prepare new mail.",
            unsent.aggregate(since=Min("created_at"))["since"],
        ),
    ]


def _find_stale_heartbeat(before: datetime) -> datetime | None:
    """Return when a worker last propagated exclusions, if that is earlier than `before`."""
    last = datetime.fromtimestamp(last_heartbeat() or heartbeats.get_or_set_start_time(), UTC)
    return last if last < before else None
