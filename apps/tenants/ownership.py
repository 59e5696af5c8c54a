"""Who owns a site now, and who owned it at a given time. The most specific claim wins."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from itertools import pairwise
from uuid import UUID

from django.db.models import Q

from apps.core.database.prepared import RowsBy
from apps.tenants import sites
from apps.tenants.models import Claim

END_OF_TIME = datetime(3000, 1, 1, tzinfo=UTC)

_claims_on = RowsBy(Claim, "site")
# Looking up this many sites costs about as much as loading one claim that is not needed.
_SITES_PER_CLAIM = 10
_MANY_SITES = 200


class Ownership:
    """Answers who owns or owned some sites. It fetches all their past and present claims at once."""

    def __init__(self, keys: Iterable[str] = ()) -> None:
        # For each site, the claims on it and on each domain above it that has any, the most specific first.
        self._levels: dict[str, list[list[Claim]]] = {}
        self.load(keys)

    def load(self, keys: Iterable[str]) -> None:
        """Fetch the claims that cover more sites. The answers for those that it has already do not change."""
        covering = {key: sites.covering_keys(key) for key in set(keys).difference(self._levels)}
        by_site: dict[str, list[Claim]] = {}
        for claim in _list_claims(covering.values()):
            by_site.setdefault(claim.site, []).append(claim)
        for key, chain in covering.items():
            self._levels[key] = [by_site[outer] for outer in chain if outer in by_site]

    def holder(self, key: str) -> Claim | None:
        """Return the live claim that covers the site, if there is one."""
        for claims in self._levels[key]:
            for claim in claims:
                if claim.ended_at is None:
                    return claim
        return None

    def holder_at(self, key: str, moment: datetime) -> Claim | None:
        """Return the claim that covered the site at that time, if there was one."""
        for claims in self._levels[key]:
            for claim in claims:
                if claim.created_at <= moment and (claim.ended_at is None or moment < claim.ended_at):
                    return claim
            if any(
                claim.unowned_since and claim.unowned_since <= moment < claim.created_at for claim in claims
            ):
                break
        return None

    def is_entitled(self, tenant_id: UUID, key: str, moment: datetime) -> bool:
        """Return whether the organisation owned the site then, or staff have granted it that time."""
        holder = self.holder_at(key, moment)
        return (holder is not None and holder.tenant_id == tenant_id) or self.has_granted_history(
            key, moment, tenant_id
        )

    def periods(self, tenant_id: UUID, key: str) -> list[tuple[datetime, datetime]]:
        """Return the periods in which `is_entitled` is true, in order. Each excludes its end."""
        changes = {
            moment
            for claims in self._levels[key]
            for claim in claims
            for moment in (claim.history_since, claim.unowned_since, claim.created_at, claim.ended_at)
            if moment
        }
        periods: list[tuple[datetime, datetime]] = []
        for since, until in pairwise([*sorted(changes), END_OF_TIME]):
            if self.is_entitled(tenant_id, key, since):
                continues = periods and periods[-1][1] == since
                periods.append((periods.pop()[0] if continues else since, until))
        return periods

    def has_granted_history(self, key: str, moment: datetime, tenant_id: UUID) -> bool:
        """Return whether staff have granted that time to a live claim of the organisation's on the site."""
        return any(
            claim.history_since
            and claim.history_since <= moment < claim.created_at
            and claim.tenant_id == tenant_id
            and claim.ended_at is None
            for claims in self._levels[key]
            for claim in claims
        )


def _list_claims(chains: Collection[list[str]]) -> list[Claim]:
    """Return the claims on these sites and the domains above them, and perhaps others."""
    # Many sites are usually the hosts of one domain, which has few claims under it.
    # A domain above the first and the last in order is above them all.
    if len(chains) >= _MANY_SITES and (shared := set(min(chains)).intersection(max(chains))):
        nearby = Claim.objects.filter(sites.within(max(shared)) | Q(site__in=shared))
        limit = len(chains) // _SITES_PER_CLAIM
        if len(claims := list(nearby[: limit + 1])) <= limit:
            return claims
    return _claims_on({outer for chain in chains for outer in chain})


def find_holder(key: str) -> Claim | None:
    """Return the live claim that covers the site, if there is one."""
    return Ownership([key]).holder(key)
