"""Who owns a site now, and who owned it at a given time. The most specific claim wins."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from apps.tenants import sites
from apps.tenants.models import Claim

_KEYS_PER_QUERY = 5000


class Ownership:
    """Every claim, past or present, that bears on some sites."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._covering = {key: sites.covering(key) for key in set(keys)}
        wanted = list({outer for chain in self._covering.values() for outer in chain})
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for start in range(0, len(wanted), _KEYS_PER_QUERY):
            for claim in Claim.objects.filter(site__in=wanted[start : start + _KEYS_PER_QUERY]):
                self._claims[claim.site].append(claim)

    def holder(self, key: str) -> Claim | None:
        return next((claim for claim in self._bearing_on(key) if claim.ended_at is None), None)

    def holder_at(self, key: str, moment: datetime) -> Claim | None:
        for claim in self._bearing_on(key):
            if claim.created_at <= moment and (claim.ended_at is None or moment < claim.ended_at):
                return claim
        return None

    def _bearing_on(self, key: str) -> Iterable[Claim]:
        return (claim for outer in self._covering[key] for claim in self._claims.get(outer, ()))


def holder(key: str) -> Claim | None:
    return Ownership([key]).holder(key)
