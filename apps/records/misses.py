"""The daily budget of lines that fail to match a withheld record, which bounds guessing.

It is for a site and not for a record, so that forged lines with a real id cannot lock out the true line.
"""

from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from apps.core.database import locks
from apps.core.hashing import keyed_hash
from apps.records.models import Misses
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from ucap.logs import Entry, comparison

MAX_MISSES_A_DAY = 10_000
_FINGERPRINT_BYTES = 8


class Attempt(NamedTuple):
    """A line that was compared with the withheld records of some origins or domains."""

    entry: Entry
    keys: Collection[str]
    is_miss: bool


@transaction.atomic
def spend(caller: SiteCaller, attempts: Sequence[Attempt]) -> set[int]:
    """Count the misses in order, and return the numbers of the lines that came after the budget ran out.

    Their answers must not be shown. The same miss counts once a day, so a log can be checked again.
    """
    # Only a site's owner gets this far, so a lock on the tenant serialises the attempts at it.
    locks.lock_until_commit(f"misses-{caller.tenant_id}")
    today = timezone.now().date()
    spent = _get_spent(caller, today)
    keys = {key for attempt in attempts for key in attempt.keys}
    spent |= {key: set() for key in keys.difference(spent)}
    # A line that was tried on a whole domain was a guess at each origin under it.
    sharing = {key: [spent[other] for other in spent if sites.intersection(key, other)] for key in keys}

    refused: set[int] = set()
    changed: set[str] = set()
    for entry, tried, is_miss in attempts:
        if any(sum(map(len, sharing[key])) >= MAX_MISSES_A_DAY for key in tried):
            refused.add(entry.line)
        elif is_miss:
            fingerprint = _get_fingerprint(entry)
            for key in tried:
                spent[key].add(fingerprint)
            changed.update(tried)
    Misses.objects.bulk_create(
        [Misses(site=key, day=today, fingerprints=b"".join(spent[key])) for key in sorted(changed)],
        update_conflicts=True,
        unique_fields=["site", "day"],
        update_fields=["fingerprints"],
    )
    return refused


def can_spare_misses(caller: SiteCaller, count: int) -> bool:
    """Return whether so many more misses would leave half of today's budget for the owner's own lines."""
    spent = _get_spent(caller, timezone.now().date())
    return sum(map(len, spent.values())) + count <= MAX_MISSES_A_DAY // 2


def _get_spent(caller: SiteCaller, day: date) -> dict[str, set[bytes]]:
    # A token that is limited to one host must still count the misses on the domain above it.
    organisation = SiteCaller(caller.actor, caller.rate_limit_key, caller.tenant_id)
    rows = Misses.objects.filter(OwnedSites(organisation).as_q(), day=day)
    return {row.site: _unpack(row.fingerprints) for row in rows}


def _get_fingerprint(entry: Entry) -> bytes:
    guess = (entry.request_uuid, entry.host, entry.target, *comparison.get_details(entry))
    return keyed_hash("miss", ascii(guess).encode())[:_FINGERPRINT_BYTES]


def _unpack(stored: bytes | memoryview) -> set[bytes]:
    packed = bytes(stored)
    return {packed[start : start + _FINGERPRINT_BYTES] for start in range(0, len(packed), _FINGERPRINT_BYTES)}
