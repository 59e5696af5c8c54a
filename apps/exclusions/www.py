"""Whether an exclusion leaves out the same name with or without `www`, which its owner would not expect."""

from typing import NamedTuple
from uuid import UUID

from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.models import LIVE, Policy, list_covering_paths
from apps.tenants import ownership, sites


class WwwVariant(NamedTuple):
    """The other name of an excluded site, as one organisation may see it."""

    host: str
    is_owned: bool
    # A live exclusion that stops at least as much there. One with the same path and crawlers comes first.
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
            crawler_class__in=[ALL_CLASSES, policy.crawler_class],
        )
    )
    same = [
        other
        for other in covering
        if (other.site, other.path, other.crawler_class) == (variant, policy.path, policy.crawler_class)
    ]
    return WwwVariant(sites.host_of(variant), is_owned, next(iter(same + covering), None), bool(same))
