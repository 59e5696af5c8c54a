"""Changing a limit's rate, or going between slowing and stopping."""

from django.db import transaction
from django.db.models import Q

from apps.core.problems import Conflict
from apps.exclusions import feed
from apps.exclusions.actions.exclusions import create_policy, require_may_loosen
from apps.exclusions.actions.policies import end_replaced_policies
from apps.exclusions.models import LIVE, Policy, Status
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission


@transaction.atomic
def replace_policy(caller: SiteCaller, policy: Policy, requests_per_minute: int) -> Policy:
    """Return a policy like this one, with another rate or, for zero, an exclusion.

    This one stays in force until that one is active. If it ended at once, instances that had the change and
    those that lacked it would each use up a limit of their own.
    """
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    caller.require_site(policy.site)
    feed.lock()
    policy.refresh_from_db()
    if not policy.is_live:
        raise Conflict(f"This {policy.noun} has ended. Add a new one.", code="exclusion_ended")
    # A change that is still under way is overtaken by this one.
    latest = policy.replaced_by or policy
    earlier = Policy.objects.filter(Q(pk=latest.pk) | Q(replaced_by=latest), status__in=LIVE)
    if earlier.filter(requests_per_minute__lt=requests_per_minute).exists():
        require_may_loosen(caller, policy)

    is_author = policy.author_id == caller.tenant_id
    successor = create_policy(
        caller,
        policy.scope,
        extend_duplicate=True,
        is_replacement=True,
        requests_per_minute=requests_per_minute,
        requested_path=policy.requested_path,
        path_redacted=policy.path_redacted,
        crawler_class=policy.crawler_class,
        duration=policy.duration,
        expires_at=policy.expires_at,
        reason=policy.reason if is_author else "",
        related_request_uuid=policy.related_request_uuid if is_author else None,
    )
    earlier.exclude(pk=successor.pk).update(replaced_by=successor)
    if successor.status == Status.ACTIVE:
        end_replaced_policies(successor)
    return successor
