"""Decides who may see a record. Every interface goes through `decide`, and shows only what it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any
from uuid import UUID

from apps.core.api.pagination import Position
from apps.records import retention, store
from apps.records.models import Record, Trace, Unlock
from apps.records.store import Span
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Permission
from apps.tenants.ownership import Ownership


class Access(IntEnum):
    """How much of a request a caller may see, from least to most."""

    NONE = 0
    EXPIRED = 1
    WITHHELD = 2
    FULL = 3


@dataclass(frozen=True)
class Finding:
    """The caller's access to one request."""

    access: Access
    # This is for the portal's own use, such as a case's copy. Show a tenant only `record`.
    trace: Trace | None = None

    @property
    def record(self) -> Record | None:
        """Return the record if the caller may see all of it."""
        return self.trace if self.access is Access.FULL and isinstance(self.trace, Record) else None


NO_ACCESS = Finding(Access.NONE)


def decide(caller: SiteCaller, traces: Sequence[Trace]) -> list[Finding]:
    """Return the caller's access to each record or tombstone, in the same order."""
    ownership = Ownership(trace.site for trace in traces)
    site_keys = {trace.site for trace in traces}
    owned = {site for site in site_keys if caller.owns(site, ownership.holder(site), in_good_standing=True)}
    oldest_served, oldest_known = retention.get_record_cutoff(), retention.get_tombstone_cutoff()

    def decide_one(trace: Trace) -> Finding:
        if trace.site not in owned or trace.timestamp <= oldest_known:
            return NO_ACCESS
        entitled = ownership.is_entitled(caller.tenant_id, trace.site, trace.timestamp)
        if not entitled and ownership.holder_at(trace.site, trace.timestamp):
            return NO_ACCESS
        if trace.timestamp <= oldest_served or not isinstance(trace, Record):
            return Finding(Access.EXPIRED, trace)
        return Finding(Access.FULL if entitled else Access.WITHHELD, trace)

    return _apply_unlocks(caller, [decide_one(trace) for trace in traces])


def look_up(caller: SiteCaller, uuids: Collection[UUID]) -> dict[UUID, Finding]:
    """Return the finding with the most access for each id."""
    return {uuid: findings[0] for uuid, findings in look_up_all(caller, uuids).items()}


def look_up_all(caller: SiteCaller, uuids: Collection[UUID]) -> dict[UUID, list[Finding]]:
    """Return at least one finding for each id.

    A reused id has several: the one with the most access first, then in order of arrival.
    """
    findings: dict[UUID, list[Finding]] = {uuid: [] for uuid in uuids}
    for finding in sorted(
        decide(caller, store.list_traces_by_id(uuids)), key=lambda finding: -finding.access
    ):
        if finding.trace:
            findings[finding.trace.request_uuid].append(finding)
    return {uuid: found or [NO_ACCESS] for uuid, found in findings.items()}


def list_owned_origins(caller: SiteCaller, keys: Collection[str]) -> list[str]:
    """Return the origins in these sites that may have records, and that the caller owns now."""
    origins = {key for key in keys if not sites.is_domain(key)}
    origins |= store.list_origins_under([key for key in keys if sites.is_domain(key)])
    ownership = Ownership(origins)
    return [key for key in sorted(origins) if caller.owns(key, ownership.holder(key), in_good_standing=True)]


def list_readable_spans(caller: SiteCaller, keys: Collection[str]) -> list[Span]:
    """Return the periods in which the caller may see every record of these sites and their origins.

    Lists and counts read only these spans, so withheld records cannot affect them.
    """
    site_keys = {*keys, *store.list_origins_under([key for key in keys if sites.is_domain(key)])}
    ownership, cutoff = Ownership(site_keys), retention.get_record_cutoff()
    return [
        Span(site, max(since, cutoff), until)
        for site in sorted(site_keys)
        if caller.owns(site, ownership.holder(site), in_good_standing=True)
        for since, until in ownership.periods(caller.tenant_id, site)
        if until > cutoff
    ]


def search(
    caller: SiteCaller, cursor: Position | None, count: int, *, site: str | None = None, **filters: Any
) -> list[Record]:
    """Return up to `count` of the caller's records, newest first.

    `site` may be a domain. See `store.list_newest_records` for the filters.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    if site:
        caller.require_site(site, in_good_standing=True)
    spans = list_readable_spans(caller, [site] if site else OwnedSites(caller).keys)
    candidates = store.list_newest_records(spans, cursor, count, **filters)
    return [finding.record for finding in decide(caller, candidates) if finding.record]


def list_unlocked_records(caller: SiteCaller, unlocks: Sequence[Unlock]) -> list[Record]:
    """Return the records of these unlocks that the caller may see, but that `search` does not list."""
    wanted = {(unlock.request_uuid, unlock.timestamp) for unlock in unlocks}
    stored = [
        record for record in store.list_records_by_id({uuid for uuid, _ in wanted}) if record.pk in wanted
    ]
    ownership = Ownership(record.site for record in stored)
    unlisted = [
        record
        for record in stored
        if not ownership.is_entitled(caller.tenant_id, record.site, record.timestamp)
    ]
    return [finding.record for finding in decide(caller, unlisted) if finding.record]


def _apply_unlocks(caller: SiteCaller, findings: list[Finding]) -> list[Finding]:
    """Return the findings with full access to each withheld record that the caller has unlocked."""
    withheld = [
        finding.trace.request_uuid
        for finding in findings
        if finding.trace and finding.access is Access.WITHHELD
    ]
    if not withheld:
        return findings
    unlocks = Unlock.objects.filter(tenant_id=caller.tenant_id, request_uuid__in=withheld)
    unlocked = set(unlocks.values_list("request_uuid", "timestamp"))
    return [
        Finding(Access.FULL, finding.trace)
        if finding.access is Access.WITHHELD and finding.trace and finding.trace.pk in unlocked
        else finding
        for finding in findings
    ]
