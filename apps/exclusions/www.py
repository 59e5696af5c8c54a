"""Whether an exclusion leaves out the same name with or without `www`, which its owner would not expect."""

from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.models import LIVE, Policy, Status, list_covering_paths
from apps.tenants import notices, ownership, sites

# Two policies that were added or ended this close together were so by one action.
SAME_ACTION = timedelta(seconds=10)


class WwwVariant(NamedTuple):
    """The other name of an excluded site, as one organisation may see it."""

    host: str
    is_owned: bool
    # A live policy that is at least as strict there. One with the same path, crawlers and rate comes first.
    exclusion: Policy | None
    # Whether that exclusion differs only in the name, so that the two are changed together.
    is_same: bool


def find_www_variant(policy: Policy, tenant_id: UUID) -> WwwVariant | None:
    """Return the policy's host with or without `www`, unless it has no such name or covers it too."""
    site = sites.origin_key(policy.origin)
    variant = sites.find_www_variant(site)
    if variant is None or sites.covers(policy.site, variant):
        return None
    holder = ownership.find_holder(variant)
    is_owned = holder is not None and holder.tenant_id == tenant_id
    # Of another owner's exclusions, only those that also apply to this site may be shown.
    keys = [key for key in sites.covering_keys(variant) if is_owned or sites.covers(key, site)]
    covering = list(
        Policy.objects.filter(
            by_operator=False,
            status__in=LIVE,
            site__in=keys,
            path__in=list_covering_paths(policy.path),
            pattern__in=["", policy.pattern],
            requests_per_minute__lte=policy.requests_per_minute,
            crawler_class__in=[ALL_CLASSES, policy.crawler_class],
        )
    )
    same = [other for other in covering if other.site == variant and _get_terms(other) == _get_terms(policy)]
    return WwwVariant(sites.host_of(variant), is_owned, next(iter(same + covering), None), bool(same))


def find_twin(policy: Policy, tenant_id: UUID) -> Policy | None:
    """Return the same policy with or without `www`, if the two were added, or have ended, together."""
    variant = sites.find_www_variant(policy.site)
    if variant is None or not notices.owns_all_sites(tenant_id, [variant]):
        return None
    same = Policy.objects.filter(
        site=variant, by_operator=False, expires_at=policy.expires_at, **_get_terms(policy)
    )
    if policy.active_until:
        moment = (policy.active_until - SAME_ACTION, policy.active_until + SAME_ACTION)
        ended = (Status.REVOKING, Status.REVOKED)
        return same.filter(status__in=ended, replaced_by=None, active_until__range=moment).first()
    moment = (policy.created_at - SAME_ACTION, policy.created_at + SAME_ACTION)
    return same.filter(status__in=LIVE, created_at__range=moment).first()


def _get_terms(policy: Policy) -> dict[str, object]:
    return {
        name: getattr(policy, name) for name in ("path", "pattern", "crawler_class", "requests_per_minute")
    }
