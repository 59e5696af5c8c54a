"""Making an exclusion longer or wider. Nothing leaves the feed, so the crawlers never have a gap."""

from typing import Any

from django.db import transaction

from apps.core.problems import Conflict, Invalid
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.actions.exclusions import create_policy
from apps.exclusions.actions.policies import validate_scope
from apps.exclusions.durations import Duration, ends_later
from apps.exclusions.models import Policy, list_covering_paths
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
from ucap.scopes import Scope, ScopeType


@transaction.atomic
def exclude_with_www(caller: SiteCaller, scope: Scope, **fields: Any) -> Policy:
    """Exclude a scope, and the same one with or without `www` if the caller owns that too.

    `fields` are those of `create_policy`. An exclusion that exists is kept, and made longer if need be.
    Return the one for `scope` itself.
    """
    policy = create_policy(caller, scope, extend_duplicate=True, **fields)
    if variant := caller.find_owned_www_variant(policy.site):
        other = scope.move_to(sites.origin_of(variant))
        create_policy(caller, other, extend_duplicate=True, **fields)
    return policy


@transaction.atomic
def extend_policy(
    caller: SiteCaller,
    policy: Policy,
    *,
    scope: Scope | None = None,
    crawler_class: str | None = None,
    duration: Duration | None = None,
    with_www: bool = False,
) -> Policy:
    """Make a live exclusion last longer or cover more, and return the exclusion that does so.

    What is not given stays as it is. Covering more takes a second exclusion, which must become active in
    its turn, so this one stays in force beside it.
    """
    caller.require_permission(Permission.WRITE_EXCLUSIONS)
    caller.require_site(policy.site)
    policy.refresh_from_db()
    if not policy.is_live:
        raise Conflict(f"This {policy.noun} has ended. Add a new one.", code="exclusion_ended")
    crawler_class = crawler_class or policy.crawler_class
    if crawler_class not in (policy.crawler_class, ALL_CLASSES):
        raise Invalid({"/crawler_class": f"Use {ALL_CLASSES}, or leave it out."})
    # Another exclusion would show the hidden path, and comparing paths would let it be guessed.
    keeps_path = scope is None and (with_www or crawler_class != policy.crawler_class)
    if policy.path_redacted and (keeps_path or (scope and (scope.path or scope.pattern))):
        raise Invalid({"/scope": "Its path is hidden, so it can be widened only to a whole site or domain."})
    scope = scope or policy.scope
    if not _includes(scope, policy):
        raise Invalid({"/scope": f"That does not include all that this {policy.noun} covers."})
    duration = duration or Duration(policy.duration, policy.expires_at)
    if ends_later(policy.expires_at, duration.expires_at):
        raise Invalid({"/duration": "That would end sooner than it does now. To end it early, revoke it."})

    is_author = policy.author_id == caller.tenant_id
    fields: dict[str, Any] = {
        "is_extension": True,
        "requests_per_minute": policy.requests_per_minute,
        "requested_path": scope.pattern or scope.path or ("/" if scope.type is ScopeType.PATH_PREFIX else ""),
        "crawler_class": crawler_class,
        "duration": duration.text,
        "expires_at": duration.expires_at,
        # A former owner's note must not become this owner's.
        "reason": policy.reason if is_author else "",
        "related_request_uuid": policy.related_request_uuid if is_author else None,
    }
    if with_www:
        return exclude_with_www(caller, scope, **fields)
    return create_policy(caller, scope, extend_duplicate=True, **fields)


def _includes(scope: Scope, policy: Policy) -> bool:
    site = validate_scope(scope, policy.crawler_class)["site"]
    return (
        sites.covers(site, policy.site)
        and scope.path in list_covering_paths(policy.path)
        and scope.pattern in ("", policy.pattern)
    )
