"""What a caller owns now, as query conditions, so that a list does not have to read what it may not show."""

from collections import defaultdict

from django.db.models import Q, QuerySet
from django.utils.functional import cached_property

from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim


class Reach:
    def __init__(self, caller: SiteCaller) -> None:
        self._caller = caller
        self._live = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)

    @cached_property
    def parts(self) -> list[tuple[Claim, str]]:
        """Each live claim, cut down to the part that the token covers."""
        return [(claim, part) for claim in self._live for part in self._caller.parts_of(claim.site)]

    @cached_property
    def keys(self) -> list[str]:
        """The sites of `parts`, which are much cheaper to fetch than the claims."""
        return [part for site in self._sites for part in self._caller.parts_of(site)]

    def claims(self) -> QuerySet[Claim]:
        reached = [site for site in self._sites if self._caller.parts_of(site)]
        return self._live.all() if len(reached) == len(self._sites) else self._live.filter(site__in=reached)

    def owned_now(self) -> Q:
        beneath: dict[str, list[str]] = defaultdict(list)
        under_domains = sites.within_any(list(filter(sites.is_domain, self._sites)))
        for inner in Claim.objects.filter(under_domains, ended_at=None).values_list("site", flat=True):
            for domain in sites.covering(inner)[1:]:
                beneath[domain].append(inner)

        whole, carved = [], []
        for site in self._sites:
            for part in self._caller.parts_of(site):
                # A more specific claim wins. If it is the tenant's own, it has its own part.
                if overriding := [inner for inner in beneath[site] if sites.narrower(inner, part)]:
                    carved.append(sites.within(part) & ~sites.within_any(overriding))
                else:
                    whole.append(part)
        return sites.any_of([sites.within_any(whole), *carved])

    @cached_property
    def _sites(self) -> list[str]:
        return list(self._live.values_list("site", flat=True))
