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
        self._at: dict[str, list[Claim]] = defaultdict(list)
        domains = set(filter(sites.is_domain, self._own))
        for claim in Claim.objects.filter(sites.within_any(domains)):
            self._at[claim.site].append(claim)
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
        return sites.any_of(
            [
                self._held(claim, key)
                & sites.any_of([self._period(own, key) for own in self._periods_on(claim, key)])
                for claim, part in self.parts
                if not claim.suspended and (key := sites.narrower(part, site) if site else part)
            ]
        )

    def _periods_on(self, holder: Claim, key: str) -> list[Claim]:
        """The tenant's claims that have covered any of what it now holds at `key` through `holder`."""
        above = [own for outer in sites.covering(key) for own in self._own.get(outer, ())]
        # A live claim further down has a part of its own.
        return above + [
            inner
            for inner in self._inside(holder, key)
            if inner.tenant_id == self._tenant_id and inner.ended_at and not sites.covers(inner.site, key)
        ]

    def _inside(self, claim: Claim, key: str) -> list[Claim]:
        """The claims, more specific than this one, that bear on `key`."""
        if not sites.is_domain(key):
            between = [outer for outer in sites.covering(key) if len(outer) > len(claim.site)]
            return [inner for outer in between for inner in self._at[outer]]
        return [inner for inner in self._beneath[claim.site] if sites.narrower(inner.site, key)]

    def _held(self, claim: Claim, key: str) -> Q:
        overriding = [inner.site for inner in self._inside(claim, key) if not inner.ended_at]
        return sites.within(key) & ~sites.within_any(overriding) if overriding else sites.within(key)

    def _period(self, claim: Claim, key: str) -> Q:
        """Live claims further down are left out, since `_held` has removed their sites altogether."""
        period = _during(claim, claim.created_at, claim.ended_at, key)
        for_others = [
            _during(inner, inner.unowned_since or inner.created_at, inner.ended_at, key)
            for inner in self._inside(claim, key)
            if inner.ended_at or sites.covers(inner.site, key)
        ]
        if for_others:
            period &= ~sites.any_of(for_others)
        if claim.history_since and not claim.ended_at:
            period |= _during(claim, claim.history_since, claim.created_at, key)
        return period


def _during(claim: Claim, since: datetime, until: datetime | None, key: str) -> Q:
    condition = Q(timestamp__gte=since, timestamp__lt=until) if until else Q(timestamp__gte=since)
    return condition if sites.covers(claim.site, key) else condition & sites.within(claim.site)
