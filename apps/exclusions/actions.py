from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Conflict, Invalid
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions import access, events, feed
from apps.exclusions.access import get_class_coverage, list_uncovered_classes
from apps.exclusions.models import INDEFINITE, LIVE, PAUSE, Block, Policy, Status
from apps.tenants import notices, ownership, quotas, sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.scopes import Scope, ScopeType


@transaction.atomic
def create_policy(
    caller: SiteCaller,
    scope: Scope,
    *,
    requested_path: str,
    crawler_class: str,
    duration: str,
    expires_at: datetime | None,
    reason: str,
    related_request_uuid: UUID | None,
) -> Policy:
    """Create an exclusion and publish it to the fleet.

    It is created as `rejected` if exclusions do not cover its crawler class. Raise `Conflict` if a live one
    has the same scope and class.
    """
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    scope_fields: dict[str, Any] = validate_scope(scope, crawler_class) | {"by_operator": False}
    caller.require_site(scope_fields["site"])
    if scope.type is ScopeType.DOMAIN:
        caller.require_second_factor()
    covered = is_covered(crawler_class)
    quotas.EXCLUSIONS.consume(caller, [scope_fields["site"]])

    if duplicate := lock_and_find_duplicate(scope_fields):
        raise Conflict(
            f"Exclusion {duplicate.uuid} already has this scope and class. Revoke it to change its duration.",
            code="duplicate_exclusion",
            exclusion_uuid=duplicate.uuid,
        )
    policy = Policy.objects.create(
        **scope_fields,
        author_id=caller.tenant_id,
        requested_path=requested_path,
        duration=duration,
        expires_at=expires_at,
        reason=reason,
        related_request_uuid=related_request_uuid,
        status=Status.PENDING if covered else Status.REJECTED,
        rejection_reason=""
        if covered
        else f"The operator has declared {crawler_class} not covered by exclusions.",
    )
    if covered:
        publish_policy(policy)
    audit.record(
        caller.actor, Event.EXCLUSION_CREATED, policy.uuid, scope=policy.description, status=policy.status
    )
    return policy


def revoke_policy(caller: SiteCaller, policy: Policy) -> None:
    """Start revoking an exclusion. The caller must own its whole scope."""
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    caller.require_site(policy.site, in_good_standing=True)
    if sites.is_domain(policy.site):
        caller.require_second_factor()
    end_policy(caller.actor, policy)


@transaction.atomic
def reject_policy(staff: StaffCaller, policy: Policy, reason: str) -> None:
    """Reject a live exclusion, and notify the site's owner.

    The status changes at once: `rejected` promises nothing, so it need not wait for the fleet.
    """
    staff.require_permission(StaffPermission.DECIDE)
    if not end_policy(staff.actor, policy, Status.REJECTED):
        raise Conflict("This exclusion has already ended.")
    policy.rejection_reason = reason
    policy.save(update_fields=["rejection_reason"])
    audit.record(staff.actor, Event.EXCLUSION_REJECTED, policy.uuid, tenant=policy.author_id, reason=reason)
    _notify_site_owner(events.ExclusionRejected(policy))


@transaction.atomic
def end_policy(
    actor: Actor, policy: Policy, status: Status = Status.REVOKING, *, not_before: datetime | None = None
) -> bool:
    """Remove a policy from the feed and set its status. Return False if it had already ended.

    `not_before` is the earliest time to record as its end.
    """
    feed.lock()
    policy.refresh_from_db()
    if not policy.is_live:
        return False
    policy.version = feed.append("remove", policy)
    policy.active_until = max(filter(None, (timezone.now(), not_before)))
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
        _notify_site_owner(events.ExclusionActive(policy, not_covered=list_uncovered_classes()))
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


# Sent with the `case_uuid` that a new block names. Cases lie above this app, and raise if there is none.
case_named = Signal()


def get_block_permission(scope_type: str) -> StaffPermission:
    """Return the permission needed to create or lift a block of this type.

    Blocking a domain or pausing a class needs a lead, since it affects sites that no case is about.
    """
    narrow = scope_type in (ScopeType.ORIGIN, ScopeType.PATH_PREFIX)
    return StaffPermission.WORK_CASES if narrow else StaffPermission.DECIDE


@transaction.atomic
def block_scope(
    staff: StaffCaller, scope: Scope, *, crawler_class: str, reason: str, case_uuid: UUID | None = None
) -> Block:
    """Block a path, an origin or a domain."""
    scope_fields = validate_scope(scope, crawler_class)
    if not is_covered(crawler_class):
        raise Invalid({"/crawler_class": f"{crawler_class} is not covered, so only a pause stops it."})
    if scope.type is ScopeType.DOMAIN and sites.is_public_suffix(host := sites.host_of(scope_fields["site"])):
        raise Invalid(
            {"/scope": f"{host} is a public suffix, which unrelated sites share. Name one of them."}
        )
    return _create_block(staff, scope_fields, reason, case_uuid)


@transaction.atomic
def pause_class(
    staff: StaffCaller, crawler_class: str, *, reason: str, case_uuid: UUID | None = None
) -> Block:
    """Pause a crawler class. Its instances get no lease, so this also stops a class that is not covered."""
    if crawler_class not in access.get_class_coverage():
        raise Invalid({"/crawler_class": "Choose the one class to pause."})
    block = _create_block(
        staff, {"site": "", "scope_type": PAUSE, "crawler_class": crawler_class}, reason, case_uuid
    )
    CrawlerClass.objects.filter(name=crawler_class).update(paused=True)
    return block


@transaction.atomic
def lift_block(staff: StaffCaller, block: Block, reason: str) -> None:
    """End a block or a pause. Raise `Conflict` if it has already been lifted."""
    policy = block.policy
    staff.require_permission(get_block_permission(policy.scope_type))
    if not end_policy(staff.actor, policy):
        raise Conflict("Someone has already lifted this block.")
    if policy.is_pause:
        CrawlerClass.objects.filter(name=policy.crawler_class).update(paused=False)
    block.lifted_by, block.lift_reason = staff.user, reason
    block.save(update_fields=["lifted_by", "lift_reason"])
    audit.record(staff.actor, Event.BLOCK_LIFTED, block.uuid, scope=policy.description)


def _create_block(
    staff: StaffCaller, scope_fields: dict[str, Any], reason: str, case_uuid: UUID | None
) -> Block:
    staff.require_permission(get_block_permission(scope_fields["scope_type"]))
    if case_uuid:
        case_named.send(Block, case_uuid=case_uuid)
    if duplicate := lock_and_find_duplicate(scope_fields | {"by_operator": True}):
        raise Conflict(
            "A block for this is already in force.", code="duplicate_block", block_uuid=duplicate.uuid
        )
    policy = Policy.objects.create(
        **scope_fields, by_operator=True, duration=INDEFINITE, status=Status.PENDING
    )
    publish_policy(policy)
    audit.record(
        staff.actor,
        Event.BLOCK_CREATED,
        policy.uuid,
        scope=policy.description,
        crawler_class=policy.crawler_class,
        case=case_uuid and str(case_uuid),
    )
    return Block.objects.create(
        uuid=policy.uuid, policy=policy, case_uuid=case_uuid, created_by=staff.user, reason=reason
    )
