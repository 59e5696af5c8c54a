"""Decides when a change has reached the fleet. This is what makes `active` a guarantee."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from apps.core.audit import SYSTEM
from apps.crawlers.models import ALL_CLASSES, Instance
from apps.exclusions import actions, feed, restores
from apps.exclusions.models import LIVE, Policy, Status

SETTLES_TO = {Status.PENDING: Status.ACTIVE, Status.REVOKING: Status.REVOKED}


class Lease(NamedTuple):
    acknowledged: int
    expires_at: datetime


def end_timed_policies() -> None:
    for policy in list(Policy.objects.filter(status__in=LIVE, expires_at__lte=Now())):
        actions.revoke_policy(SYSTEM, policy)


def settle_policies() -> None:
    # Policies are read first: a lease that the second read misses comes with all of their changes.
    unsettled = list(Policy.objects.filter(status__in=SETTLES_TO).annotate(now=Now()).order_by("version"))
    if not unsettled or restores.leases_unknown():
        return
    leases = _live_leases()
    for policy in unsettled:
        behind = [
            lease.expires_at for lease in leases[policy.crawler_class] if lease.acknowledged < policy.version
        ]
        if not behind or (policy.settles_by and policy.settles_by <= policy.now):
            _settle(policy)
        elif policy.settles_by is None:
            # Any later lease is granted together with this change, acknowledged or not.
            Policy.objects.filter(pk=policy.pk, version=policy.version).update(settles_by=max(behind))


def _live_leases() -> dict[str, list[Lease]]:
    """By class. A lease counts even if its token has been revoked, since its holder cannot know that."""
    instances = Instance.objects.filter(released_at=None, lease_expires_at__gt=Now())
    leases: dict[str, list[Lease]] = defaultdict(list)
    for name, *lease in instances.filter(token__crawler_class__covered=True).values_list(
        F("token__crawler_class__name"), "acknowledged", "lease_expires_at"
    ):
        leases[name].append(Lease(*lease))
        leases[ALL_CLASSES].append(Lease(*lease))
    return leases


@transaction.atomic
def _settle(seen: Policy) -> None:
    feed.lock()
    # It may have been revoked, or the database restored, since it was read.
    policy = Policy.objects.filter(pk=seen.pk, status=seen.status, version=seen.version).first()
    if policy and not restores.leases_unknown():
        actions.finish_propagation(policy, SETTLES_TO[Status(policy.status)])
