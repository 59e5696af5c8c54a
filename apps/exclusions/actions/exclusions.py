"""Creating, revoking and rejecting a site's exclusions and limits."""

from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict
from apps.exclusions import events
from apps.exclusions.actions.policies import (
    _notify_site_owner,
    end_policy,
    is_covered,
    lock_and_find_duplicate,
    publish_policy,
    require_room,
    validate_scope,
)
from apps.exclusions.durations import ends_later
from apps.exclusions.models import Policy, Status
from apps.tenants import quotas, sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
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
    requests_per_minute: int = 0,
    extend_duplicate: bool = False,
    path_redacted: bool = False,
    is_replacement: bool = False,
    is_extension: bool = False,
) -> Policy:
    """Create an exclusion or, with a rate, a limit, and publish it to the fleet.

    It is created as `rejected` if exclusions do not cover its crawler class. Raise `Conflict` if a live one
    has the same scope, class and rate or, with `extend_duplicate`, return that one, made to last at least as
    long. If that one was about to be replaced, it now stays, unless this only extends it.
    A replacement does not count towards the site's number of patterns and limits.
    """
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    scope_fields = validate_scope(scope, crawler_class)
    scope_fields |= {"by_operator": False, "requests_per_minute": requests_per_minute}
    caller.require_site(scope_fields["site"])
    if scope.type is ScopeType.DOMAIN:
        caller.require_domain_factors(scope_fields["site"])
    covered = is_covered(crawler_class)
    quotas.EXCLUSIONS.consume(caller, [scope_fields["site"]])

    if duplicate := lock_and_find_duplicate(scope_fields):
        if extend_duplicate:
            if duplicate.replaced_by and not is_extension:
                duplicate.replaced_by = None
                duplicate.save(update_fields=["replaced_by"])
            _postpone_end(caller, duplicate, duration, expires_at)
            return duplicate
        terms = "scope, class and rate" if duplicate.is_limit else "scope and class"
        advice = "You can extend it."
        if successor := duplicate.replaced_by:
            advice = f"It is being replaced: to keep it, revoke {successor.noun} {successor.uuid}."
        raise Conflict(
            f"{duplicate.noun.title()} {duplicate.uuid} already has this {terms}. {advice}",
            code="duplicate_exclusion",
            exclusion_uuid=duplicate.uuid,
        )
    if not is_replacement:
        require_room(scope_fields)
    policy = Policy.objects.create(
        **scope_fields,
        author_id=caller.tenant_id,
        requested_path=requested_path,
        path_redacted=path_redacted,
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
        caller.actor,
        Event.EXCLUSION_CREATED,
        policy.uuid,
        scope=policy.description,
        status=policy.status,
        **policy.audit_details,
    )
    return policy


def revoke_policy(caller: SiteCaller, policy: Policy) -> None:
    """Start revoking an exclusion or a limit. The caller must own its whole scope."""
    require_may_loosen(caller, policy)
    end_policy(caller.actor, policy)


def require_may_loosen(caller: SiteCaller, policy: Policy) -> None:
    """Raise unless the caller may let through requests that the policy now refuses."""
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    caller.require_site(policy.site, in_good_standing=True)
    if sites.is_domain(policy.site):
        caller.require_domain_factors(policy.site)


@transaction.atomic
def reject_policy(staff: StaffCaller, policy: Policy, reason: str) -> None:
    """Reject a live exclusion, and notify the site's owner.

    The status changes at once: `rejected` promises nothing, so it need not wait for the fleet.
    """
    staff.require_permission(StaffPermission.DECIDE)
    if not end_policy(staff.actor, policy, Status.REJECTED):
        raise Conflict(f"This {policy.noun} has already ended.")
    policy.rejection_reason = reason
    policy.save(update_fields=["rejection_reason"])
    audit.record(
        staff.actor,
        Event.EXCLUSION_REJECTED,
        policy.uuid,
        tenant=policy.author_id,
        reason=reason,
        **policy.audit_details,
    )
    _notify_site_owner(events.ExclusionRejected(policy))


def _postpone_end(caller: SiteCaller, policy: Policy, duration: str, expires_at: datetime | None) -> None:
    """Move a live exclusion's end, if that makes it later. Call this under the feed's lock.

    The feed does not change, because crawlers are never told when a policy will end.
    """
    if ends_later(expires_at, policy.expires_at):
        policy.duration, policy.expires_at, policy.updated_at = duration, expires_at, timezone.now()
        policy.save(update_fields=["duration", "expires_at", "updated_at"])
        if policy.replaced_by:
            _postpone_end(caller, policy.replaced_by, duration, expires_at)
        audit.record(
            caller.actor,
            Event.EXCLUSION_EXTENDED,
            policy.uuid,
            scope=policy.description,
            duration=duration,
            **policy.audit_details,
        )
