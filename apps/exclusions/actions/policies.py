"""The steps that exclusions and blocks share. They check no permission."""

from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Invalid
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import events, feed, www
from apps.exclusions.access import get_class_coverage, list_uncovered_classes
from apps.exclusions.models import LIVE, EndReason, Policy, Status
from apps.tenants import notices, ownership, sites
from apps.tenants.models import Tenant
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.scopes import Scope, ScopeType

# Each request to a site is compared with all its patterns, and waits for each limit that covers it. A site
# may have this many of each, and so may the operator for that site.
MAX_PER_SITE = 100


@transaction.atomic
def end_policy(
    actor: Actor,
    policy: Policy,
    status: Status = Status.REVOKING,
    *,
    due_at: datetime | None = None,
    successor: Policy | None = None,
) -> bool:
    """Remove a policy from the feed and set its status. Return False if it had already ended.

    `due_at` is the expiry that it is being ended for. If it has since been extended, it is left alone.
    `successor` is the active policy that has taken over from it.
    """
    feed.lock()
    policy.refresh_from_db()
    if not policy.is_live or (due_at and due_at != policy.expires_at):
        return False
    policy.version = feed.append("remove", policy)
    policy.active_until = max(filter(None, (timezone.now(), due_at)))
    policy.replaced_by = successor
    _set_status(actor, policy, status)
    # Whatever it was to replace stays in force.
    policy.replaces.filter(status__in=LIVE).update(replaced_by=None)
    return True


def end_replaced_policies(successor: Policy) -> None:
    """End the policies that an active one has taken over from."""
    for policy in successor.replaces.filter(status__in=LIVE):
        end_policy(SYSTEM, policy, successor=successor)


def finish_propagation(policy: Policy, status: Status) -> None:
    """Set the status that a policy has once the whole fleet knows of its change, and notify the site."""
    if status == Status.ACTIVE:
        policy.active_since = timezone.now()
    _set_status(SYSTEM, policy, status)
    if status == Status.ACTIVE:
        end_replaced_policies(policy)
    if not policy.by_operator and (claim := ownership.find_holder(policy.site)):
        _announce_status(policy, claim.tenant)


def validate_scope(scope: Scope, crawler_class: str) -> dict[str, Any]:
    """Check a scope, and return the model fields that a policy shares with any duplicate of it."""
    if len(scope.path) > MAX_PREFIX_LENGTH:
        advice = f"A path has at most {MAX_PREFIX_LENGTH:,} characters, and this one has {len(scope.path):,}."
        raise Invalid({"/scope/path": f"{advice} Exclude a folder above it."})
    site = sites.origin_key(scope.origin)
    if scope.type is ScopeType.DOMAIN:
        site = sites.domain_key(sites.host_of(site))
    return {
        "site": site,
        "scope_type": scope.type.value,
        "path": scope.path,
        "pattern": scope.pattern,
        "crawler_class": crawler_class,
    }


def require_room(fields: dict[str, Any]) -> None:
    """Raise `Invalid` if the site has too many patterns or limits for one more. Call this under the lock."""
    live = Policy.objects.filter(site=fields["site"], by_operator=fields["by_operator"], status__in=LIVE)
    for name, kind, is_kind in (
        ("pattern", "patterns", ~Q(pattern="")),
        ("requests_per_minute", "limits", Q(requests_per_minute__gt=0)),
    ):
        if fields.get(name) and live.filter(is_kind).count() >= MAX_PER_SITE:
            raise Invalid({"/scope": f"A site can have {MAX_PER_SITE} {kind}. End one first."})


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
        **policy.audit_details,
    )


def _announce_status(policy: Policy, tenant: Tenant) -> None:
    """Tell the owner that a policy is active or revoked. One mail serves it and its twin on `www`."""
    twin = www.find_twin(policy, tenant.uuid)
    event: events.ExclusionEvent
    if policy.status == Status.ACTIVE:
        variant = www.find_www_variant(policy, tenant.uuid)
        left_out = variant.host if variant and not variant.exclusion else ""
        event = events.ExclusionActive(policy, list_uncovered_classes(), left_out, twin)
    else:
        event = events.ExclusionRevoked(policy, twin)
    # The twin's mail, or the successor's, says it.
    if (twin and twin.status != policy.status) or policy.end_reason == EndReason.REPLACED:
        notices.notify_webhooks(tenant, event)
    else:
        notices.notify(tenant, event)


def _notify_site_owner(event: events.ExclusionEvent) -> None:
    if claim := ownership.find_holder(event.policy.site):
        notices.notify(claim.tenant, event)
