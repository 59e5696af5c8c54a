from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Conflict, Invalid
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions import feed
from apps.exclusions.models import LIVE, Policy, Status
from apps.tenants import notices, ownership, quotas, sites
from apps.tenants.access import SiteCaller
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
    site = sites.origin_key(scope.origin)
    if scope.type is ScopeType.DOMAIN:
        site = sites.domain_key(sites.host_of(site))
    caller.require_site(site)
    rejection = _rejection(crawler_class)
    quotas.EXCLUSIONS.spend(caller, [site])

    feed.lock()
    what = {"site": site, "scope_type": scope.type.value, "path": scope.path, "crawler_class": crawler_class}
    if twin := Policy.objects.filter(**what, status__in=LIVE).first():
        raise Conflict(
            f"Exclusion {twin.uuid} already has this scope and class. Revoke it to change its duration.",
            code="duplicate_exclusion",
            exclusion_uuid=twin.uuid,
        )
    policy = Policy.objects.create(
        **what,
        author_id=caller.tenant_id,
        requested_path=requested_path,
        duration=duration,
        expires_at=expires_at,
        reason=reason,
        related_request_uuid=related_request_uuid,
        status=Status.REJECTED if rejection else Status.PENDING,
        rejection_reason=rejection,
    )
    if not rejection:
        policy.version = feed.append("add", policy)
        policy.save(update_fields=["version"])
    audit.record(
        caller.actor, Event.EXCLUSION_CREATED, policy.uuid, scope=policy.description, status=policy.status
    )
    return policy


@transaction.atomic
def revoke_policy(actor: Actor, policy: Policy) -> None:
    """Changes nothing if the policy is no longer live."""
    feed.lock()
    policy.refresh_from_db()
    if policy.status in LIVE:
        policy.version = feed.append("remove", policy)
        policy.active_until = timezone.now()
        _move(actor, policy, Status.REVOKING)


def finish_propagation(policy: Policy, status: Status) -> None:
    if status == Status.ACTIVE:
        policy.active_since = timezone.now()
    _move(SYSTEM, policy, status)
    if claim := ownership.holder(policy.site):
        notices.notify(claim.tenant, f"exclusion_{status}", policy=policy, not_covered=not_covered())


def not_covered() -> list[str]:
    return list(CrawlerClass.objects.filter(covered=False).order_by("name").values_list("name", flat=True))


def _move(actor: Actor, policy: Policy, status: Status) -> None:
    policy.status, policy.settles_by, policy.updated_at = status, None, timezone.now()
    policy.save()
    audit.record(actor, Event.EXCLUSION_STATUS_CHANGED, policy.uuid, tenant=policy.author_id, status=status)


def _rejection(crawler_class: str) -> str:
    covered = {
        ALL_CLASSES: True,
        **dict(CrawlerClass.objects.order_by("name").values_list("name", "covered")),
    }
    if crawler_class not in covered:
        raise Invalid({"/crawler_class": f"Use one of: {', '.join(covered)}."})
    return (
        ""
        if covered[crawler_class]
        else f"The operator has declared {crawler_class} not covered by exclusions."
    )
