"""How far a policy's last change has come, for people to watch. `settlement` is what decides."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from apps.crawlers import instances
from apps.crawlers.models import ALL_CLASSES, Instance
from apps.exclusions import restores
from apps.exclusions.models import Policy, Status


@dataclass(frozen=True)
class Progress:
    total: int
    # The instances that have yet to acknowledge the change, the last lease to end first.
    awaited: list[Instance]
    # The whole minute by which every instance has the change or has stopped. None if that is now.
    certain_by: datetime | None
    after_restore: bool

    @property
    def done(self) -> int:
        return self.total - len(self.awaited)


def of(policy: Policy) -> Progress | None:
    """None once there is nothing to wait for."""
    if policy.status in (Status.ACTIVE, Status.REVOKED) or not policy.version:
        return None
    concerned = instances.leased()
    if policy.crawler_class != ALL_CLASSES:
        concerned = concerned.filter(token__crawler_class__name=policy.crawler_class)
    if not policy.is_pause:
        concerned = concerned.filter(token__crawler_class__covered=True)
    behind = concerned.filter(acknowledged__lt=policy.version).select_related("token__crawler_class")
    awaited = list(behind.order_by("-lease_expires_at"))
    if policy.status == Status.REJECTED and not awaited:
        return None
    deadlines = (
        [min(awaited[0].lease_expires_at, policy.settles_by or awaited[0].lease_expires_at)]
        if awaited
        else []
    )
    if unknown_until := restores.leases_unknown_until():
        deadlines.append(unknown_until)
    certain_by = (
        (max(deadlines) + timedelta(minutes=1)).replace(second=0, microsecond=0) if deadlines else None
    )
    return Progress(max(concerned.count(), len(awaited)), awaited, certain_by, bool(unknown_until))
