"""Which of a caller's sites a line may be from, and whether the caller could see a record of it."""

from collections.abc import Iterable
from datetime import datetime

from apps.logchecks.models import Note
from apps.records import retention
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.ownership import Ownership
from ucap.logs import Entry


class LineSites:
    def __init__(self, caller: SiteCaller, chosen: str, entries: Iterable[Entry]) -> None:
        self._caller = caller
        self._oldest_id = retention.find_tombstones_deleted_before() or retention.get_tombstone_cutoff()
        self._oldest_record = retention.find_records_deleted_before() or retention.get_record_cutoff()
        own = [key for _, key in OwnedSites(caller).parts]
        self._keys: dict[str | None, list[str]] = {
            entry.host: [f"{sites.domain_key(entry.host)}/"] for entry in entries if entry.host
        }
        # A log's host has no port.
        for key in own:
            if ":" in key and sites.host_of(key) in self._keys:
                self._keys[sites.host_of(key)].append(key)
        self._keys[None] = [chosen] if chosen else own
        self._ownership = Ownership(key for keys in self._keys.values() for key in keys)
        self._owned = {host: list(filter(self._is_readable, keys)) for host, keys in self._keys.items()}
        self.chosen = chosen if chosen in self._owned[None] else None

    def site_of(self, entry: Entry) -> str:
        """Empty unless it can be only one origin."""
        keys = self._owned[self._host(entry)]
        return keys[0] if len(keys) == 1 and not sites.is_domain(keys[0]) else ""

    def why_unseen(self, entry: Entry) -> Note | None:
        """Why a request could be ours although no record was found. It never depends on the records."""
        host = self._host(entry)
        if not self._owned[host]:
            return Note.NOT_YOURS
        oldest = self._oldest_id if entry.request_uuid else self._oldest_record
        if entry.timestamp and entry.timestamp <= oldest:
            return Note.TOO_OLD
        if entry.request_uuid:
            return None
        if not (entry.timestamp and entry.target):
            return Note.INCOMPLETE
        if host is None and self._owned[None] != self._keys[None]:
            return Note.NOT_YOURS
        # A log cuts its times to the second.
        moment = entry.timestamp.replace(microsecond=999_999)
        return None if all(self._was_owned(key, moment) for key in self._owned[host]) else Note.BEFORE_PROOF

    def _host(self, entry: Entry) -> str | None:
        """Behind a proxy, a log may have the name that only the proxy uses."""
        return None if entry.proxied and not self._owned[entry.host] else entry.host

    def _is_readable(self, key: str) -> bool:
        return self._caller.owns(key, self._ownership.holder(key), in_good_standing=True)

    def _was_owned(self, key: str, moment: datetime) -> bool:
        holder, tenant_id = self._ownership.holder_at(key, moment), self._caller.tenant_id
        return bool(holder and holder.tenant_id == tenant_id) or self._ownership.has_granted_history(
            key, moment, tenant_id
        )
