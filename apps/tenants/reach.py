"""`Ownership` as query conditions, so that a list does not have to read what it may not show."""

from collections import defaultdict

from django.db.models import Q, QuerySet

from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim


class Reach:
    def __init__(self, caller: SiteCaller) -> None:
        self._own = list(Claim.objects.filter(tenant_id=caller.tenant_id))
        domains = {claim.site for claim in self._own if sites.is_domain(claim.site)}
        others = Claim.objects.exclude(tenant_id=caller.tenant_id)
        self._carved_out: dict[str, list[Claim]] = defaultdict(list)
        for claim in others.filter(sites.any_of([sites.within(key) for key in domains])):
            for domain in domains.intersection(sites.covering(claim.site)[1:]):
                self._carved_out[domain].append(claim)
        # Each live claim, cut down to the part that the token covers.
        self.parts = [
            (claim, part)
            for claim in self._own
            if claim.ended_at is None
            for part in caller.parts_of(claim.site)
        ]

    def claims(self) -> QuerySet[Claim]:
        return Claim.objects.filter(pk__in=[claim.pk for claim, _ in self.parts])

    def owned_now(self) -> Q:
        return sites.any_of([self._held(claim, part) for claim, part in self.parts])

    def owned_now_and_then(self, time_field: str, site: str | None = None) -> Q:
        """Rows of sites that the caller owns, dated within its ownership. `site` narrows them to one."""
        conditions = []
        for claim, part in self.parts:
            if wanted := sites.narrower(part, site) if site else part:
                periods = [
                    self._period(own, time_field) for own in self._own if sites.narrower(own.site, wanted)
                ]
                conditions.append(self._held(claim, wanted) & sites.any_of(periods))
        return sites.any_of(conditions)

    def _held(self, claim: Claim, part: str) -> Q:
        taken = [sites.within(other.site) for other in self._carved_out[claim.site] if other.ended_at is None]
        return sites.within(part) & ~sites.any_of(taken)

    def _period(self, claim: Claim, time_field: str) -> Q:
        def during(period: Claim) -> Q:
            condition = sites.within(period.site) & Q((f"{time_field}__gte", period.created_at))
            return condition & Q((f"{time_field}__lt", period.ended_at)) if period.ended_at else condition

        return during(claim) & ~sites.any_of([during(other) for other in self._carved_out[claim.site]])
