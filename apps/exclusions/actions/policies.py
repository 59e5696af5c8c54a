"""The steps that exclusions and blocks share. They check no permission."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Invalid
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import events, feed, www
from apps.exclusions.access import get_class_coverage, list_uncovered_classes
from apps.exclusions.models import LIVE, Policy, Status
from apps.tenants import notices, ownership, sites
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.scopes import Scope, ScopeType


@transaction.atomic
def end_policy(
    actor: Actor, policy: Policy, status: Status = Status.REVOKING, *, due_at: datetime | None = None
) -> bool:
    """Remove a policy from the feed and set its status. Return False if it had already ended.

    `due_at` is the expiry that it is being ended for. If it has since been extended, it is left alone.
    """
    feed.lock()
    policy.refresh_from_db()
    if not policy.is_live or (due_at and due_at != policy.expires_at):
        return False
    policy.version = feed.append("remove", policy)
    policy.active_until = max(filter(None, (timezone.now(), due_at)))
    _set_status(actor, policy, status)
    return True


def finish_propagation(policy: Policy, status: Status) -> None:
    """Set the status that a policy has once the whole fleet knows of its change, and notify the site."""
    if status == Status.ACTIVE:
        policy.active_since = timezone.now()
    _set_status(SYSTEM, policy, status)
    if policy.by_operator:
        return
    if status == Status.ACTIVE:
        if claim := ownership.find_holder(policy.site):
            variant = www.find_www_variant(policy, claim.tenant_id)
            left_out = variant.host if variant and not variant.exclusion else ""
            notices.notify(claim.tenant, events.ExclusionActive(policy, list_uncovered_classes(), left_out))
    else:
        _notify_site_owner(events.ExclusionRevoked(policy))


def validate_scope(scope: Scope, crawler_class: str) -> dict[str, Any]:
    """Check a scope, and return the model fields that a policy shares with any duplicate of it."""
    if len(scope.path) > MAX_PREFIX_LENGTH:
        advice = f"A path has at most {MAX_PREFIX_LENGTH:,} characters, and this one has {len(scope.path):,}."
        raise Invalid({"/scope/path": f"{advice} Exclude a folder above it."})
    site = sites.origin_key(scope.origin)
    if scope.type is ScopeType.DOMAIN:
        site = sites.domain_key(sites.host_of(site))
    return {"site": site, "scope_type": scope.type.value, "path": scope.path, "crawler_class": crawler_class}


def lock_and_find_duplicate(scope_fields: dict[str, Any]) -> Policy | None:
    """Return the live policy with these fields, if any. The feed's lock keeps that true until commit."""
    feed.lock()
    return Policy.objects.filter(**scope_fields, status__in=LIVE).first()


def publish_policy(policy: Policy) -> None:
    """Add a new policy to the feed."""
    policy.version = feed.append("add", policy)
    policy.save(update_fields=["version"])


def is_covered(crawler_class: str) -> bool:
    """Return whether exclusions cover the crawler class. Raise `Invalid` if there is no such class."""
    covered = {ALL_CLASSES: True, **get_class_coverage()}
    if crawler_class not in covered:
        raise Invalid({"/crawler_class": f"Use one of: {', '.join(covered)}."})
    return covered[crawler_class]


def _set_status(actor: Actor, policy: Policy, status: Status) -> None:
    was = {"status": policy.status if policy.is_live else policy.display_status}
    policy.status, policy.settles_by, policy.updated_at = status, None, timezone.now()
    policy.save()
    # When a later owner revokes it, the entry belongs in that owner's audit log.
    tenant = actor.tenant or policy.author_id
    audit.record(
        actor,
        Event.EXCLUSION_STATUS_CHANGED,
        policy.uuid,
        tenant=tenant,
        status=policy.display_status,
        was=was,
    )


def _notify_site_owner(event: events.ExclusionEvent) -> None:
    if claim := ownership.find_holder(event.policy.site):
        notices.notify(claim.tenant, event)
