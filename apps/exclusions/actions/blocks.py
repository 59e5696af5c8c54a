"""The operator's own blocks. Each is a separate policy, so it neither creates nor ends an exclusion."""

from typing import Any
from uuid import UUID

from django.db import transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.hooks import load_hook
from apps.core.problems import Conflict, Invalid
from apps.crawlers.models import CrawlerClass
from apps.exclusions import access
from apps.exclusions.actions.policies import (
    end_policy,
    is_covered,
    lock_and_find_duplicate,
    publish_policy,
    require_room,
    validate_scope,
)
from apps.exclusions.models import INDEFINITE, JOB, PAUSE, Block, Policy, Status
from apps.tenants import sites
from ucap.scopes import Scope, ScopeType


def get_block_permission(scope_type: str) -> StaffPermission:
    """Return the permission needed to create or lift a block of this type.

    A domain, a job or a pause needs a lead, since it affects sites that no case is about.
    """
    narrow = scope_type in (ScopeType.ORIGIN, ScopeType.PATH_PREFIX, ScopeType.PATTERN)
    return StaffPermission.WORK_CASES if narrow else StaffPermission.DECIDE


@transaction.atomic
def block_scope(
    staff: StaffCaller,
    scope: Scope,
    *,
    crawler_class: str,
    reason: str,
    requests_per_minute: int = 0,
    case_uuid: UUID | None = None,
    incident_uuid: UUID | None = None,
) -> Block:
    """Block a path, a pattern, an origin or a domain or, with a rate, limit it."""
    scope_fields = validate_scope(scope, crawler_class)
    scope_fields["requests_per_minute"] = requests_per_minute
    _require_covered(crawler_class)
    if scope.type is ScopeType.DOMAIN and sites.is_public_suffix(host := sites.host_of(scope_fields["site"])):
        raise Invalid(
            {"/scope": f"{host} is a public suffix, which unrelated sites share. Name one of them."}
        )
    return _create_block(staff, scope_fields, reason, case_uuid, incident_uuid)


@transaction.atomic
def block_job(
    staff: StaffCaller,
    job: str,
    *,
    crawler_class: str,
    reason: str,
    case_uuid: UUID | None = None,
    incident_uuid: UUID | None = None,
) -> Block:
    """Block one crawl job on every site. An instance that cannot tell its jobs apart is paused meanwhile."""
    _require_covered(crawler_class)
    scope_fields = {"site": "", "scope_type": JOB, "job": job, "crawler_class": crawler_class}
    return _create_block(staff, scope_fields, reason, case_uuid, incident_uuid)


@transaction.atomic
def pause_class(
    staff: StaffCaller,
    crawler_class: str,
    *,
    reason: str,
    case_uuid: UUID | None = None,
    incident_uuid: UUID | None = None,
) -> Block:
    """Pause a crawler class. Its instances get no lease, so this also stops a class that is not covered."""
    if crawler_class not in access.get_class_coverage():
        raise Invalid({"/crawler_class": "Choose the one class to pause."})
    block = _create_block(
        staff,
        {"site": "", "scope_type": PAUSE, "crawler_class": crawler_class},
        reason,
        case_uuid,
        incident_uuid,
    )
    CrawlerClass.objects.filter(name=crawler_class).update(paused=True)
    return block


@transaction.atomic
def lift_block(staff: StaffCaller, block: Block, reason: str) -> None:
    """End a block or a pause. Raise `Conflict` if it has already been lifted."""
    policy = block.policy
    staff.require_permission(get_block_permission(policy.scope_type))
    if not end_policy(staff.actor, policy):
        raise Conflict(f"Someone has already lifted this {policy.noun}.")
    if policy.is_pause:
        CrawlerClass.objects.filter(name=policy.crawler_class).update(paused=False)
    block.lifted_by, block.lift_reason = staff.user, reason
    block.save(update_fields=["lifted_by", "lift_reason"])
    audit.record(
        staff.actor, Event.BLOCK_LIFTED, block.uuid, scope=policy.description, **policy.audit_details
    )


def _require_covered(crawler_class: str) -> None:
    if not is_covered(crawler_class):
        raise Invalid({"/crawler_class": f"{crawler_class} is not covered, so only a pause stops it."})


def _create_block(
    staff: StaffCaller,
    scope_fields: dict[str, Any],
    reason: str,
    case_uuid: UUID | None,
    incident_uuid: UUID | None,
) -> Block:
    staff.require_permission(get_block_permission(scope_fields["scope_type"]))
    if case_uuid:
        load_hook("BLOCK_CASE_HOOK")(case_uuid)
    if incident_uuid:
        load_hook("BLOCK_INCIDENT_HOOK")(incident_uuid)
    scope_fields = scope_fields | {"by_operator": True}
    if duplicate := lock_and_find_duplicate(scope_fields):
        raise Conflict(
            f"A {duplicate.noun} for this is already in force.",
            code="duplicate_block",
            block_uuid=duplicate.uuid,
        )
    require_room(scope_fields)
    policy = Policy.objects.create(**scope_fields, duration=INDEFINITE, status=Status.PENDING)
    publish_policy(policy)
    audit.record(
        staff.actor,
        Event.BLOCK_CREATED,
        policy.uuid,
        scope=policy.description,
        crawler_class=policy.crawler_class,
        case=case_uuid and str(case_uuid),
        **policy.audit_details,
    )
    return Block.objects.create(
        uuid=policy.uuid,
        policy=policy,
        case_uuid=case_uuid,
        incident_uuid=incident_uuid,
        created_by=staff.user,
        reason=reason,
    )
