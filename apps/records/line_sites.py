"""Works out which of a caller's sites a log line may be from, and what the caller may learn of its time.

Nothing here reads a record, so its answers reveal nothing about any.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from itertools import chain

from apps.records import retention
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.ownership import Ownership
from ucap.logs import Entry, comparison

# How close in time a line without an id must be to a withheld record.
WITHHELD_TOLERANCE = timedelta(seconds=10)
# A single label, an address, or a name that is reserved for private networks.
_INTERNAL_HOST = re.compile(r"[^.]+|[0-9.]+|.+\.(?:internal|local|localhost)")


class Reason(StrEnum):
    """Why a line could be the operator's although no record was found for it."""

    NOT_YOURS = "not_yours"
    OTHER_PERIOD = "other_period"
    TOO_OLD = "too_old"
    INCOMPLETE = "incomplete"
    TOO_MANY_MISSES = "too_many_misses"


class LineSites:
    """Maps some lines to the caller's sites. Lines with no host are from `chosen`, or from any of them."""

    def __init__(self, caller: SiteCaller, entries: Sequence[Entry], chosen: str = "") -> None:
        self._caller, self._entries, self._chosen = caller, entries, chosen
        self.ownership = Ownership()
        """For all that is decided about these lines."""

    def names_site(self, entry: Entry) -> bool:
        """Return whether the line says which site it is for. A proxy's internal name does not."""
        return self._get_named_place(entry) is not None

    def list_keys(self, entry: Entry) -> tuple[str, ...]:
        """Return the caller's origins and domains that the line may be from."""
        return self._owned[self._get_named_place(entry)]

    def get_origin_key(self, entry: Entry) -> str:
        """Return the key of the line's origin, or "" unless exactly one origin is possible."""
        keys = self.list_keys(entry)
        return keys[0] if len(keys) == 1 and not sites.is_domain(keys[0]) else ""

    def list_withheld_keys(self, entry: Entry) -> list[str]:
        """Return those of `list_keys` that nobody owned at about the line's time."""
        if not (at := entry.timestamp) or at <= self._record_cutoff:
            return []
        return [
            key
            for key in self.list_keys(entry)
            if any(self._is_withheld(key, at + side * WITHHELD_TOLERANCE) for side in (-1, 0, 1))
        ]

    def find_reason(self, entry: Entry) -> Reason | None:
        """Return why the caller could not have been shown the line's record, or None if it could."""
        keys, place = self.list_keys(entry), _get_place(entry)
        if not keys or (place and not self._owned[place] and not _INTERNAL_HOST.fullmatch(place)):
            return Reason.NOT_YOURS
        at = entry.timestamp
        if at and at <= (self._tombstone_cutoff if entry.request_uuid else self._record_cutoff):
            return Reason.TOO_OLD
        if not entry.request_uuid and not (at and entry.target):
            return Reason.INCOMPLETE
        if at and not any(self._is_entitled(key, at) or self._is_withheld(key, at) for key in keys):
            return Reason.OTHER_PERIOD
        return None

    def _get_named_place(self, entry: Entry) -> str | None:
        place = _get_place(entry)
        return (
            place if place and (self._owned[place] or not comparison.may_have_internal_host(entry)) else None
        )

    # These are lazy, since a batch whose ids are all found needs none of them.
    @cached_property
    def _owned(self) -> dict[str | None, tuple[str, ...]]:
        own_keys, chosen = OwnedSites(self._caller).keys, self._chosen
        possible = _map_possible_keys(set(map(_get_place, self._entries)), own_keys)
        # To its owner, a site and its `www` are one.
        possible[None] = [chosen, sites.domain_key(get_www_twin(chosen)) + "/"] if chosen else own_keys
        self.ownership.load(chain.from_iterable(possible.values()))
        return {place: tuple(filter(self._is_readable, keys)) for place, keys in possible.items()}

    @cached_property
    def _record_cutoff(self) -> datetime:
        return retention.find_records_deleted_before() or retention.get_record_cutoff()

    @cached_property
    def _tombstone_cutoff(self) -> datetime:
        return retention.find_tombstones_deleted_before() or retention.get_tombstone_cutoff()

    def _is_readable(self, key: str) -> bool:
        return self._caller.owns(key, self.ownership.holder(key), in_good_standing=True)

    def _is_entitled(self, key: str, moment: datetime) -> bool:
        return self.ownership.is_entitled(self._caller.tenant_id, key, moment)

    def _is_withheld(self, key: str, moment: datetime) -> bool:
        return not (self.ownership.holder_at(key, moment) or self._is_entitled(key, moment))


def get_www_twin(key: str) -> str:
    """Return the site's host with `www` added, or removed if it has it."""
    host = sites.host_of(key)
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


def _get_place(entry: Entry) -> str | None:
    """Return the line's origin if it has a whole URL, and otherwise its host."""
    target = comparison.parse_logged_target(entry) if comparison.has_whole_url(entry) else None
    return target.origin if target else entry.host or None


def _map_possible_keys(places: Iterable[str | None], own_keys: list[str]) -> dict[str | None, list[str]]:
    """Return the keys that each origin or host may stand for."""
    # A logged host has no port, so it may be any of the caller's origins on that host.
    with_ports: dict[str, list[str]] = {}
    for key in own_keys:
        if key.partition("/")[2]:
            with_ports.setdefault(sites.host_of(key), []).append(key)
    return {
        place: [sites.origin_key(place)]
        if "://" in place
        else [f"{sites.domain_key(place)}/", *with_ports.get(place, ())]
        for place in filter(None, places)
    }
