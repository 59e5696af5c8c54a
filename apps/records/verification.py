"""Gives log lines their verdicts, for the API and the log check. An exact line unlocks a withheld record."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from django.db import transaction
from msgspec import Struct

from apps.core import audit
from apps.crawlers.gaps import Gap, list_gaps
from apps.records import disclosure, matching, misses, retention
from apps.records.disclosure import Access, Finding
from apps.records.line_sites import LineSites, Reason
from apps.records.matching import FindTaken, describe_record
from apps.records.misses import Attempt
from apps.records.models import Record, Trace, Unlock
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
from apps.tenants.ownership import Ownership
from ucap.logs import Entry
from ucap.logs.comparison import TIME_TOLERANCE, compare, has_invented_id


class Result(StrEnum):
    VERIFIED = "verified"
    MATCHED = "matched"
    MISMATCH = "mismatch"
    WITHHELD = "withheld"
    EXPIRED = "expired"
    NOT_FOUND = "not_found"
    NOT_CHECKED = "not_checked"


_WITHOUT_RECORD = {
    Access.NONE: Result.NOT_FOUND,
    Access.EXPIRED: Result.EXPIRED,
    Access.WITHHELD: Result.WITHHELD,
}


class Verdict(Struct):
    """The result of comparing one log line with the records."""

    result: Result
    mismatches: list[str] = []
    not_compared: list[str] = []
    record: Record | None = None
    # The record or tombstone with the line's id. It is for the portal's own use: show only `record`.
    trace: Trace | None = None
    reason: Reason | None = None
    records_may_be_missing: bool = False
    from_other_address: bool = False


def verify_lines(
    caller: SiteCaller,
    entries: Sequence[Entry],
    line_sites: LineSites | None = None,
    find_taken: FindTaken | None = None,
) -> list[Verdict]:
    """Return a verdict for each line, in order. No two entries may have the same line number.

    See `matching.match_lines` for `find_taken`.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    ownership = line_sites.ownership if line_sites else Ownership()
    verdicts = _verify_by_id(caller, [entry for entry in entries if entry.request_uuid], ownership)
    invented = {entry.line: Verdict(Result.NOT_FOUND) for entry in entries if has_invented_id(entry)}
    unknown = [
        entry
        for entry in entries
        if entry.line not in invented
        if entry.line not in verdicts or verdicts[entry.line].result is Result.NOT_FOUND
    ]
    if unknown:
        line_sites = line_sites or LineSites(caller, unknown)
        without_ids = [entry for entry in unknown if not entry.request_uuid]
        verdicts |= _verify_without_id(caller, without_ids, line_sites, find_taken)
        if not_found := [entry for entry in unknown if verdicts[entry.line].result is Result.NOT_FOUND]:
            _explain(not_found, verdicts, line_sites)
    verdicts |= invented
    return [verdicts[entry.line] for entry in entries]


def _verify_by_id(caller: SiteCaller, entries: Sequence[Entry], ownership: Ownership) -> dict[int, Verdict]:
    def look_up() -> list[tuple[Entry, list[Finding]]]:
        findings = disclosure.look_up_all(caller, set(uuids), ownership)
        return [(entry, findings[uuid]) for entry, uuid in zip(entries, uuids, strict=True)]

    uuids = [UUID(entry.request_uuid) for entry in entries]
    found = look_up() if entries else []
    guesses = [
        (entry, best.trace)
        for entry, findings in found
        if (best := findings[0]).access is Access.WITHHELD
        if isinstance(best.trace, Record) and entry.target and entry.timestamp
    ]
    failed = _unlock_records(caller, guesses) if guesses else {}
    if len(failed) < len(guesses):
        found = look_up()
    return {entry.line: _get_best_verdict(entry, findings) for entry, findings in found} | failed


def _get_best_verdict(entry: Entry, findings: list[Finding]) -> Verdict:
    """Return the verdict with the fewest mismatches, among the findings with the most access."""
    verdicts = [_get_verdict(entry, finding) for finding in findings if finding.access is findings[0].access]
    return verdicts[0] if len(verdicts) == 1 else min(verdicts, key=lambda verdict: len(verdict.mismatches))


def _get_verdict(entry: Entry, finding: Finding) -> Verdict:
    if not (record := finding.record):
        return Verdict(_WITHOUT_RECORD[finding.access], trace=finding.trace)
    mismatches, not_compared = compare(entry, describe_record(record))
    return Verdict(
        Result.MISMATCH if mismatches else Result.VERIFIED, mismatches, not_compared, record, record
    )


@transaction.atomic
def _unlock_records(caller: SiteCaller, guesses: list[tuple[Entry, Record]]) -> dict[int, Verdict]:
    """Unlock each record whose exact target and time were given. Return the other lines' verdicts."""
    failed = {}
    for entry, record in guesses:
        mismatches, not_compared = compare(entry, describe_record(record))
        if {"url", "timestamp", "host"}.intersection(mismatches):
            failed[entry.line] = Verdict(Result.MISMATCH, trace=record)
        elif "url" in not_compared:
            failed[entry.line] = Verdict(Result.WITHHELD, trace=record)
    attempts = [Attempt(entry, [record.site], entry.line in failed) for entry, record in guesses]
    failed |= _spend_budget(caller, attempts)

    unlocked = {record.pk for entry, record in guesses if entry.line not in failed}
    if unlocked:
        Unlock.objects.bulk_create(
            [Unlock(request_uuid=uuid, timestamp=at, tenant_id=caller.tenant_id) for uuid, at in unlocked],
            ignore_conflicts=True,
        )
        uuids = sorted(str(uuid) for uuid, _ in unlocked)
        audit.record(caller.actor, audit.Event.RECORD_UNLOCKED, len(uuids), requests=uuids)
    return failed


def _verify_without_id(
    caller: SiteCaller, entries: Sequence[Entry], line_sites: LineSites, find_taken: FindTaken | None
) -> dict[int, Verdict]:
    """Match lines by their details. Of a withheld record, a verdict says only yes or no."""
    matches = matching.match_lines(caller, entries, line_sites, find_taken)
    verdicts, attempts = {}, []
    for entry in entries:
        if found := matches.visible.get(entry.line):
            verdicts[entry.line] = Verdict(Result.MATCHED, [], found.not_compared, found.record, found.record)
            continue
        verdict = Verdict(Result.NOT_FOUND, from_other_address=entry.line in matches.from_other_address)
        if entry.target and (keys := line_sites.list_withheld_keys(entry)):
            attempts.append(Attempt(entry, keys, entry.line not in matches.withheld))
            if entry.line in matches.withheld:
                # What the record lacks is not told.
                unlogged = ["source_ip"] if entry.proxied or not entry.source_ip else []
                verdict = Verdict(Result.MATCHED, not_compared=unlogged)
        verdicts[entry.line] = verdict
    return verdicts | _spend_budget(caller, attempts) if attempts else verdicts


def _spend_budget(caller: SiteCaller, attempts: Sequence[Attempt]) -> dict[int, Verdict]:
    """Count the misses, and return a verdict for each line that came too late to be answered."""
    return {
        number: Verdict(Result.NOT_CHECKED, reason=Reason.TOO_MANY_MISSES)
        for number in misses.spend(caller, attempts)
    }


def _explain(entries: Sequence[Entry], verdicts: dict[int, Verdict], line_sites: LineSites) -> None:
    """Add to the verdicts of lines without a record why they could still be the operator's."""
    gaps, retention_gaps = list_gaps(), _list_retention_gaps()
    for entry in entries:
        verdict = verdicts[entry.line]
        verdict.reason = line_sites.find_reason(entry)
        if at := entry.timestamp:
            verdict.records_may_be_missing = _is_in_gap(at, gaps) or _is_in_gap(at, retention_gaps)


def _is_in_gap(moment: datetime, gaps: Sequence[Gap]) -> bool:
    """Return whether the time, give or take the tolerance, is in one of these sorted gaps."""
    index = bisect_left(gaps, moment - TIME_TOLERANCE, key=lambda gap: gap.until)
    return index < len(gaps) and gaps[index].since <= moment + TIME_TOLERANCE


def _list_retention_gaps() -> list[Gap]:
    """Return the period that today's retention covers, but whose ids a shorter retention deleted."""
    until = retention.find_tombstones_deleted_before()
    return [Gap(retention.get_tombstone_cutoff(), until)] if until else []
