"""The operator's own blocks. Each is a policy of its own, so it neither makes nor ends an exclusion."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Invalid
from apps.crawlers.models import CrawlerClass
from apps.exclusions import actions
from apps.exclusions.models import INDEFINITE, PAUSE, Block, Policy, Status
from apps.tenants import sites
from ucap.scopes import Scope, ScopeType

# Sent with the `case_uuid` that a new block names. Cases lie above this app, and raise if there is none.
case_named = Signal()


def permission_for(scope_type: str) -> StaffPermission:
    """To make such a block, or lift it. A domain or a class reaches sites that no case is about."""
    narrow = scope_type in (ScopeType.ORIGIN, ScopeType.PATH_PREFIX)
    return StaffPermission.WORK_CASES if narrow else StaffPermission.DECIDE


@transaction.atomic
def block_scope(
    staff: StaffCaller, scope: Scope, *, crawler_class: str, reason: str, case_uuid: UUID | None = None
) -> Block:
    what = actions.identity_of(scope, crawler_class)
    if not actions.is_covered(crawler_class):
        raise Invalid({"/crawler_class": f"{crawler_class} is not covered, so only a pause stops it."})
    if scope.type is ScopeType.DOMAIN and sites.is_public_suffix(host := sites.host_of(what["site"])):
        raise Invalid(
            {"/scope": f"{host} is a public suffix, which unrelated sites share. Name one of them."}
        )
    return _create(staff, what, reason, case_uuid)


@transaction.atomic
def pause_class(
    staff: StaffCaller, crawler_class: str, *, reason: str, case_uuid: UUID | None = None
) -> Block:
    """Its instances get no lease, so their requests wait. That also stops a class that is not covered."""
    if crawler_class not in actions.coverage():
        raise Invalid({"/crawler_class": "Choose the one class to pause."})
    block = _create(
        staff, {"site": "", "scope_type": PAUSE, "crawler_class": crawler_class}, reason, case_uuid
    )
    CrawlerClass.objects.filter(name=crawler_class).update(paused=True)
    return block


@transaction.atomic
def lift_block(staff: StaffCaller, block: Block, reason: str) -> None:
    policy = block.policy
    staff.require_permission(permission_for(policy.scope_type))
    if not actions.end_policy(staff.actor, policy):
        raise Conflict("Someone has already lifted this block.")
    if policy.is_pause:
        CrawlerClass.objects.filter(name=policy.crawler_class).update(paused=False)
    block.lifted_by, block.lift_reason = staff.user, reason
    block.save(update_fields=["lifted_by", "lift_reason"])
    audit.record(staff.actor, Event.BLOCK_LIFTED, block.uuid, scope=policy.description)


def _create(staff: StaffCaller, what: dict[str, Any], reason: str, case_uuid: UUID | None) -> Block:
    staff.require_permission(permission_for(what["scope_type"]))
    if case_uuid:
        case_named.send(Block, case_uuid=case_uuid)
    if twin := actions.live_twin(what | {"by_operator": True}):
        raise Conflict("A block for this is already in force.", code="duplicate_block", block_uuid=twin.uuid)
    policy = Policy.objects.create(**what, by_operator=True, duration=INDEFINITE, status=Status.PENDING)
    actions.publish(policy)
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
