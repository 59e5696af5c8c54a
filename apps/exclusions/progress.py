"""Reports how far a policy's last change has propagated.

It is only for display: `propagation` sets the status.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Q

from apps.crawlers import instances
from apps.crawlers.models import ALL_CLASSES, Instance
from apps.exclusions import restores
from apps.exclusions.models import Policy, Status

MAX_AWAITED_SHOWN = 20


@dataclass(frozen=True)
class Progress:
    """How many of the instances that a change applies to have acknowledged it."""

    total: int
    done: int
    # Some instances that have yet to acknowledge the change, the last lease to end first.
    awaited: list[Instance]
    # The whole minute by which every instance has the change or has stopped. None if that is now.
    certain_by: datetime | None
    after_restore: bool


def get_progress(policy: Policy) -> Progress | None:
    """Return the progress of the policy's last change, or None if there is nothing to wait for."""
    if policy.status in (Status.ACTIVE, Status.REVOKED) or not policy.version:
        return None
    affected = instances.list_leased()
    if policy.crawler_class != ALL_CLASSES:
        affected = affected.filter(token__crawler_class__name=policy.crawler_class)
    if not policy.is_pause:
        affected = affected.filter(token__crawler_class__covered=True)
    behind = Q(acknowledged__lt=policy.version)
    counts = affected.aggregate(total=Count("pk"), done=Count("pk", filter=~behind))
    latest = affected.filter(behind).select_related("token__crawler_class").order_by("-lease_expires_at")
    awaited = list(latest[:MAX_AWAITED_SHOWN])
    if policy.status == Status.REJECTED and not awaited:
        return None
    unknown_until = restores.find_unknown_leases_end()
    deadlines = [unknown_until] if unknown_until else []
    if awaited:
        deadlines.append(min(filter(None, (awaited[0].lease_expires_at, policy.settles_by))))
    certain_by = _next_minute(max(deadlines)) if deadlines else None
    return Progress(**counts, awaited=awaited, certain_by=certain_by, after_restore=bool(unknown_until))


def _next_minute(moment: datetime) -> datetime:
    return (moment + timedelta(minutes=1)).replace(second=0, microsecond=0)
