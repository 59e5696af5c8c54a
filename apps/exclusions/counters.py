"""Which limits count their requests together.

To an owner, a name with and without `www` is one site. So two limits that differ only in that share a rate.
"""

from collections.abc import Collection
from hashlib import sha256
from typing import Any

from apps.exclusions.models import LIVE, Policy
from apps.tenants import sites

_TERMS = ("path", "pattern", "crawler_class", "requests_per_minute", "by_operator")


def get_counter_numbers(policy_ids: Collection[int]) -> dict[int, int]:
    """Return a number for each of these limits, which is the same for those that count together.

    Reserving turns calls this as `LIMIT_COUNTERS_HOOK`. A number depends only on its own limit, so it does
    not change when the other one is added or ends.
    """
    rows = Policy.objects.filter(pk__in=policy_ids).values_list("pk", "site", *_TERMS)
    return {pk: _compute_number(site, terms) for pk, site, *terms in rows}


def list_counted_limits(limit: Policy) -> list[Policy]:
    """Return this limit, and then any live one that shares its rate. It checks no permission."""
    if (variant := sites.find_www_variant(limit.site)) is None:
        return [limit]
    terms = {name: getattr(limit, name) for name in _TERMS}
    return [limit, *Policy.objects.filter(site=variant, status__in=LIVE, **terms)]


def _compute_number(site: str, terms: list[Any]) -> int:
    shared_site = min(site, sites.find_www_variant(site) or site)
    return int.from_bytes(sha256(repr([shared_site, *terms]).encode()).digest()[:8])
