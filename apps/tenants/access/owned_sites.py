"""The sites that a caller owns now, as keys, claims or a query condition."""

from collections import defaultdict

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from apps.tenants import sites
from apps.tenants.access.callers import SiteCaller
from apps.tenants.models import (
    Claim,
)


class OwnedSites:
    """The sites that a caller owns now, narrowed to those that its token is limited to.

    Lists filter by these in the database, so that they never read rows that they may not show.
    """

    def __init__(self, caller: SiteCaller) -> None:
        self._caller = caller
        self._live = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)

    @cached_property
    def parts(self) -> list[tuple[Claim, str]]:
        """Return each live claim with the key of the part of it that the caller's token covers."""
        return [(claim, part) for claim in self._live for part in self._caller.covered_parts(claim.site)]

    @cached_property
    def keys(self) -> list[str]:
        """Return the site keys of `parts`, which are much cheaper to fetch than the claims."""
        return [part for site in self._sites for part in self._caller.covered_parts(site)]

    def claims(self) -> QuerySet[Claim]:
        """Return the live claims of which the caller's token covers at least a part."""
        reached = [site for site in self._sites if self._caller.covered_parts(site)]
        return self._live.all() if len(reached) == len(self._sites) else self._live.filter(site__in=reached)

    def as_q(self) -> Q:
        """Return a condition that matches the rows whose `site` the caller owns now."""
        beneath: dict[str, list[str]] = defaultdict(list)
        under_domains = sites.within_any(list(filter(sites.is_domain, self._sites)))
        for inner in Claim.objects.filter(under_domains, ended_at=None).values_list("site", flat=True):
            for domain in sites.covering_keys(inner)[1:]:
                beneath[domain].append(inner)

        whole, carved = [], []
        for site in self._sites:
            for part in self._caller.covered_parts(site):
                # A more specific claim wins. If the organisation holds that one too, another pass of this
                # loop adds it.
                if overriding := [inner for inner in beneath[site] if sites.intersection(inner, part)]:
                    carved.append(sites.within(part) & ~sites.within_any(overriding))
                else:
                    whole.append(part)
        return sites.any_of([sites.within_any(whole), *carved])

    @cached_property
    def _sites(self) -> list[str]:
        return list(self._live.values_list("site", flat=True))
