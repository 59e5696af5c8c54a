"""Works out which of a caller's sites a log line is from, and whether the caller could see its record."""

from collections.abc import Iterable
from datetime import datetime

from apps.logchecks.models import Note
from apps.records import retention
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.ownership import Ownership
from ucap.logs import Entry


class LineSites:
    """Maps the hosts in a batch of lines to the caller's sites.

    The host None stands for lines without one.
    """

    def __init__(self, caller: SiteCaller, chosen: str, entries: Iterable[Entry]) -> None:
        self._caller = caller
        self._tombstone_cutoff = (
            retention.find_tombstones_deleted_before() or retention.get_tombstone_cutoff()
        )
        self._record_cutoff = retention.find_records_deleted_before() or retention.get_record_cutoff()
        own_keys = [key for _, key in OwnedSites(caller).parts]
        self._keys: dict[str | None, list[str]] = {
            entry.host: [f"{sites.domain_key(entry.host)}/"] for entry in entries if entry.host
        }
        # A logged host has no port, so it may be any of the caller's origins on that host.
        for key in own_keys:
            if ":" in key and sites.host_of(key) in self._keys:
                self._keys[sites.host_of(key)].append(key)
        self._keys[None] = [chosen] if chosen else own_keys
        self._ownership = Ownership(key for keys in self._keys.values() for key in keys)
        self._owned = {host: list(filter(self._is_readable, keys)) for host, keys in self._keys.items()}
        self.chosen = chosen if chosen in self._owned[None] else None

    def get_origin_key(self, entry: Entry) -> str:
        """Return the key of the line's origin, or "" unless exactly one origin is possible."""
        keys = self._owned[self._get_host(entry)]
        return keys[0] if len(keys) == 1 and not sites.is_domain(keys[0]) else ""

    def find_unchecked_reason(self, entry: Entry) -> Note | None:
        """Return why the request could be ours although no record was found, or None.

        The answer never depends on the records, so it reveals nothing about them.
        """
        host = self._get_host(entry)
        if not self._owned[host]:
            return Note.NOT_YOURS
        oldest = self._tombstone_cutoff if entry.request_uuid else self._record_cutoff
        if entry.timestamp and entry.timestamp <= oldest:
            return Note.TOO_OLD
        if entry.request_uuid:
            return None
        if not (entry.timestamp and entry.target):
            return Note.INCOMPLETE
        if host is None and self._owned[None] != self._keys[None]:
            return Note.NOT_YOURS
        # Logs truncate times to the second.
        moment = entry.timestamp.replace(microsecond=999_999)
        return None if all(self._was_owned(key, moment) for key in self._owned[host]) else Note.BEFORE_PROOF

    def _get_host(self, entry: Entry) -> str | None:
        """Return the line's host, or None if it is behind a proxy and may be the proxy's internal name."""
        return None if entry.proxied and not self._owned[entry.host] else entry.host

    def _is_readable(self, key: str) -> bool:
        return self._caller.owns(key, self._ownership.holder(key), in_good_standing=True)

    def _was_owned(self, key: str, moment: datetime) -> bool:
        holder, tenant_id = self._ownership.holder_at(key, moment), self._caller.tenant_id
        return bool(holder and holder.tenant_id == tenant_id) or self._ownership.has_granted_history(
            key, moment, tenant_id
        )
