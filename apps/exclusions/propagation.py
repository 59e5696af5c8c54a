"""Decides when a change has reached the whole fleet. This is what makes `active` a guarantee."""

from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from apps.core.audit import SYSTEM
from apps.crawlers import instances
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import actions, feed, restores
from apps.exclusions.models import LIVE, PAUSE, Policy, Status

FINAL_STATUS = {Status.PENDING: Status.ACTIVE, Status.REVOKING: Status.REVOKED}
# Each pass takes the newest first, so that a new exclusion does not queue behind a restore's backlog.
POLICIES_PER_PASS = 100


class Lease(NamedTuple):
    crawler_class: str
    covered: bool
    acknowledged: int
    expires_at: datetime


def propagate() -> None:
    """End the expired policies, and finish the changes that the fleet has received, until none is left."""
    while end_expired_policies() + finish_propagated_policies() >= POLICIES_PER_PASS:
        pass


def end_expired_policies() -> int:
    """End up to one pass's worth of policies whose duration is over, and return how many."""
    due = list(Policy.objects.filter(status__in=LIVE, expires_at__lte=Now())[:POLICIES_PER_PASS])
    for policy in due:
        # The database's clock says that it is due, and this machine's may be behind.
        actions.end_policy(SYSTEM, policy, due_at=policy.expires_at)
    return len(due)


def finish_propagated_policies() -> int:
    """Give their final status to the policies whose change no leased instance lacks. Return how many."""
    if not Policy.objects.filter(status__in=FINAL_STATUS).exists() or restores.has_unknown_leases():
        return 0
    # The feed is read first: a lease that the second read misses comes with all of these changes.
    newest = feed.get_newest_version()
    behind = [lease for lease in _list_live_leases() if lease.acknowledged < newest]
    awaited = _set_deadlines(Policy.objects.filter(status__in=FINAL_STATUS, version__lte=newest), behind)
    finished = 0
    for status in FINAL_STATUS:
        ready = Policy.objects.filter(~awaited | Q(settles_by__lte=Now()), status=status, version__lte=newest)
        for policy in list(ready.order_by("-version")[:POLICIES_PER_PASS]):
            finished += _finish_if_unchanged(policy)
    return finished


def _set_deadlines(propagating: QuerySet[Policy], behind: list[Lease]) -> Q:
    """Set `settles_by` on each policy that waits for one of these leases, and return a filter for them."""
    groups = [(Q(crawler_class=ALL_CLASSES), [lease for lease in behind if lease.covered])]
    for name, covered in {lease[:2] for lease in behind}:
        applies = Q(crawler_class=name) if covered else Q(crawler_class=name, scope_type=PAUSE)
        groups.append((applies, [lease for lease in behind if lease.crawler_class == name]))
    awaited = Q(pk__in=[])
    for applies, leases in groups:
        if leases:
            waiting = applies & Q(version__gt=min(lease.acknowledged for lease in leases))
            # Any later lease is granted together with this change, acknowledged or not.
            if (undated := propagating.filter(waiting, settles_by=None)).exists():
                undated.update(settles_by=max(lease.expires_at for lease in leases))
            awaited |= waiting
    return awaited


def _list_live_leases() -> list[Lease]:
    columns = (
        "token__crawler_class__name",
        "token__crawler_class__covered",
        "acknowledged",
        "lease_expires_at",
    )
    return [Lease(*row) for row in instances.list_leased().values_list(*columns)]


@transaction.atomic
def _finish_if_unchanged(seen: Policy) -> bool:
    """Give the policy its final status, unless it changed since it was read. Return whether it did."""
    feed.lock()
    # It may have been revoked, or the database restored, since it was read.
    policy = Policy.objects.filter(pk=seen.pk, status=seen.status, version=seen.version).first()
    if policy is None or restores.has_unknown_leases():
        return False
    actions.finish_propagation(policy, FINAL_STATUS[Status(policy.status)])
    return True
