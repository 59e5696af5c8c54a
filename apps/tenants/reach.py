"""`Ownership` as query conditions, so that a list does not have to read what it may not show."""

from collections import defaultdict
from datetime import datetime

from django.db.models import Q, QuerySet

from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim


class Reach:
    def __init__(self, caller: SiteCaller) -> None:
        self._tenant_id = caller.tenant_id
        own = list(Claim.objects.filter(tenant_id=caller.tenant_id))
        self._own: dict[str, list[Claim]] = defaultdict(list)
        for claim in own:
            self._own[claim.site].append(claim)
        # Anyone's claims, past or present, under each domain that the tenant has held.
        self._beneath: dict[str, list[Claim]] = defaultdict(list)
        domains = set(filter(sites.is_domain, self._own))
        for claim in Claim.objects.filter(sites.any_of([sites.within(key) for key in domains])):
            for domain in domains.intersection(sites.covering(claim.site)[1:]):
                self._beneath[domain].append(claim)
        # Each live claim, cut down to the part that the token covers.
        self.parts = [
            (claim, part) for claim in own if not claim.ended_at for part in caller.parts_of(claim.site)
        ]

    def claims(self) -> QuerySet[Claim]:
        return Claim.objects.filter(pk__in=[claim.pk for claim, _ in self.parts])

    def owned_now(self) -> Q:
        return sites.any_of([self._held(claim, part) for claim, part in self.parts])

    def readable(self, site: str | None = None) -> Q:
        """Records that the caller may list. `site` narrows them to one origin."""
        conditions = []
        for claim, part in self.parts:
            if not claim.suspended and (key := sites.narrower(part, site) if site else part):
                related = [own for outer in sites.covering(key) for own in self._own.get(outer, ())]
                related += [
                    own
                    for own in self._beneath[claim.site]
                    if own.tenant_id == self._tenant_id and own.site != key and sites.covers(key, own.site)
                ]
                conditions.append(
                    self._held(claim, key) & sites.any_of([self._period(own) for own in related])
                )
        return sites.any_of(conditions)

    def _held(self, claim: Claim, part: str) -> Q:
        overriding = [sites.within(inner.site) for inner in self._beneath[claim.site] if not inner.ended_at]
        return sites.within(part) & ~sites.any_of(overriding)

    def _period(self, claim: Claim) -> Q:
        overriding = [
            _during(inner.site, inner.unowned_since or inner.created_at, inner.ended_at)
            for inner in self._beneath[claim.site]
        ]
        period = _during(claim.site, claim.created_at, claim.ended_at) & ~sites.any_of(overriding)
        if claim.history_since and not claim.ended_at:
            return period | _during(claim.site, claim.history_since, claim.created_at)
        return period


def _during(site: str, since: datetime, until: datetime | None) -> Q:
    condition = sites.within(site) & Q(timestamp__gte=since)
    return condition & Q(timestamp__lt=until) if until else condition
