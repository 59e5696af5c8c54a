"""Who owns a site now, and who owned it at a given time. The most specific claim wins."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from uuid import UUID

from apps.core import database
from apps.core.prepared import RowsBy
from apps.tenants import sites
from apps.tenants.models import Claim

_claims_on = RowsBy(Claim, "site")


class Ownership:
    """Every claim, past or present, that bears on some sites."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._covering = {key: sites.covering(key) for key in set(keys)}
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for claim in _claims_on({outer for chain in self._covering.values() for outer in chain}):
            self._claims[claim.site].append(claim)

    def holder(self, key: str) -> Claim | None:
        return next(self._live(key), None)

    def holder_at(self, key: str, moment: datetime) -> Claim | None:
        for outer in self._covering[key]:
            claims = self._claims.get(outer, ())
            for claim in claims:
                if claim.created_at <= moment and (claim.ended_at is None or moment < claim.ended_at):
                    return claim
            if any(
                claim.unowned_since and claim.unowned_since <= moment < claim.created_at for claim in claims
            ):
                break
        return None

    def history_granted(self, key: str, moment: datetime, tenant_id: UUID) -> bool:
        return any(
            claim.tenant_id == tenant_id
            and claim.history_since
            and claim.history_since <= moment < claim.created_at
            for claim in self._live(key)
        )

    def _live(self, key: str) -> Iterator[Claim]:
        for outer in self._covering[key]:
            yield from (claim for claim in self._claims.get(outer, ()) if claim.ended_at is None)


def holder(key: str) -> Claim | None:
    return Ownership([key]).holder(key)


def lock() -> None:
    """Changes of ownership take turns: a claim depends on those above it, which no index can express."""
    database.lock_until_commit("ownership")
