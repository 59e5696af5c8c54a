"""Decides who may see a record. Every interface goes through `decide`, and shows only what it returns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from enum import IntEnum
from typing import Any
from uuid import UUID

from msgspec import Struct

from apps.core.api.pagination import Position
from apps.records import retention, store
from apps.records.models import Record, Trace, Unlock
from apps.records.store import Span
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission
from apps.tenants.ownership import END_OF_TIME, Ownership

Periods = list[tuple[datetime, datetime]]


class Access(IntEnum):
    """How much of a request a caller may see, from least to most."""

    NONE = 0
    EXPIRED = 1
    WITHHELD = 2
    FULL = 3


class Finding(Struct, frozen=True):
    """The caller's access to one request."""

    access: Access
    # This is for the portal's own use, such as a case's copy. Show a tenant only `record`.
    trace: Trace | None = None

    @property
    def record(self) -> Record | None:
        """Return the record if the caller may see all of it."""
        return self.trace if self.access is Access.FULL and isinstance(self.trace, Record) else None


NO_ACCESS = Finding(Access.NONE)


def decide(caller: SiteCaller, traces: Sequence[Trace], ownership: Ownership | None = None) -> list[Finding]:
    """Return the caller's access to each record or tombstone, in the same order.

    The steps of one call or batch can share an `ownership`, so that they fetch each site's claims once.
    """
    site_keys, ownership = {trace.site for trace in traces}, ownership or Ownership()
    ownership.load(site_keys)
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


def look_up_all(
    caller: SiteCaller, uuids: Collection[UUID], ownership: Ownership | None = None
) -> dict[UUID, list[Finding]]:
    """Return at least one finding for each id.

    A reused id has several: the one with the most access first, then in order of arrival.
    """
    findings: dict[UUID, list[Finding]] = {uuid: [] for uuid in uuids}
    for finding in sorted(
        decide(caller, store.list_traces_by_id(uuids), ownership), key=lambda finding: -finding.access
    ):
        if finding.trace:
            findings[finding.trace.request_uuid].append(finding)
    return {uuid: found or [NO_ACCESS] for uuid, found in findings.items()}


def list_owned_spans(caller: SiteCaller, keys: Collection[str]) -> list[Span]:
    """Return spans of all time for the parts of these sites that the caller owns now."""
    cutoff = retention.get_tombstone_cutoff()
    return _list_spans(caller, keys, lambda ownership, key: [(cutoff, END_OF_TIME)])


def list_readable_spans(caller: SiteCaller, keys: Collection[str]) -> list[Span]:
    """Return the parts of these sites, and the periods, in which the caller may see every record.

    Lists and counts read only these spans, so withheld records cannot affect them.
    """
    cutoff = retention.get_record_cutoff()

    def list_periods(ownership: Ownership, key: str) -> Periods:
        periods = ownership.periods(caller.tenant_id, key)
        return [(max(since, cutoff), until) for since, until in periods if until > cutoff]

    return _list_spans(caller, keys, list_periods)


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


def _list_spans(
    caller: SiteCaller, keys: Collection[str], list_periods: Callable[[Ownership, str], Periods]
) -> list[Span]:
    """Return the spans of the sites that the caller owns now, without looking at their hosts one by one.

    Under a domain, ownership differs only where there is or was another claim. If that changes the periods,
    the claim's site is left out of the domain's spans, and gets its own.
    """
    inner_claims = Claim.objects.filter(sites.within_any(list(filter(sites.is_domain, keys))))
    site_keys = {*keys, *inner_claims.values_list("site", flat=True)}
    ownership = Ownership(site_keys)
    periods: dict[str, Periods] = {}
    excluded: dict[str, set[str]] = defaultdict(set)
    # A domain sorts before everything under it.
    for key in sorted(site_keys):
        is_owned = caller.owns(key, ownership.holder(key), in_good_standing=True)
        own_periods = list_periods(ownership, key) if is_owned else []
        if outer := next(filter(periods.__contains__, sites.covering_keys(key)), None):
            if periods[outer] == own_periods:
                continue
            excluded[outer].add(key)
        periods[key] = own_periods
    return [
        Span(key, since, until, frozenset(excluded[key]))
        for key, each in periods.items()
        for since, until in each
    ]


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
