"""Works out which of a caller's sites a log line may be from, and what the caller may learn of its time.

Nothing here reads a record, so its answers reveal nothing about any.
"""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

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
        self._tombstone_cutoff = (
            retention.find_tombstones_deleted_before() or retention.get_tombstone_cutoff()
        )
        self._record_cutoff = retention.find_records_deleted_before() or retention.get_record_cutoff()

    def names_site(self, entry: Entry) -> bool:
        """Return whether the line says which site it is for. A proxy's internal name does not."""
        place = _get_place(entry)
        return bool(place and (self._owned[place] or not comparison.may_have_internal_host(entry)))

    def list_keys(self, entry: Entry) -> list[str]:
        """Return the caller's origins and domains that the line may be from."""
        return self._owned[_get_place(entry) if self.names_site(entry) else None]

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

    # These are lazy, since a batch whose ids are all found needs none of them.
    @cached_property
    def _possible(self) -> dict[str | None, list[str]]:
        own_keys, chosen = OwnedSites(self._caller).keys, self._chosen
        places = filter(None, set(map(_get_place, self._entries)))
        keys: dict[str | None, list[str]] = {place: _list_possible_keys(place, own_keys) for place in places}
        # To its owner, a site and its `www` are one.
        keys[None] = [chosen, sites.domain_key(get_www_twin(chosen)) + "/"] if chosen else own_keys
        return keys

    @cached_property
    def _ownership(self) -> Ownership:
        return Ownership(key for each in self._possible.values() for key in each)

    @cached_property
    def _owned(self) -> dict[str | None, list[str]]:
        return {place: list(filter(self._is_readable, each)) for place, each in self._possible.items()}

    def _is_readable(self, key: str) -> bool:
        return self._caller.owns(key, self._ownership.holder(key), in_good_standing=True)

    def _is_entitled(self, key: str, moment: datetime) -> bool:
        return self._ownership.is_entitled(self._caller.tenant_id, key, moment)

    def _is_withheld(self, key: str, moment: datetime) -> bool:
        return not (self._ownership.holder_at(key, moment) or self._is_entitled(key, moment))


def get_www_twin(key: str) -> str:
    """Return the site's host with `www` added, or removed if it has it."""
    host = sites.host_of(key)
    return host.removeprefix("www.") if host.startswith("www.") else f"www.{host}"


def _get_place(entry: Entry) -> str | None:
    """Return the line's origin if it has a whole URL, and otherwise its host."""
    target = comparison.parse_logged_target(entry) if comparison.has_whole_url(entry) else None
    return target.origin if target else entry.host or None


def _list_possible_keys(place: str, own_keys: list[str]) -> list[str]:
    if "://" in place:
        return [sites.origin_key(place)]
    # A logged host has no port, so it may be any of the caller's origins on that host.
    usual = f"{sites.domain_key(place)}/"
    return [usual, *(key for key in own_keys if key.startswith(usual) and key != usual)]
