"""Compares what a site logged with what the operator recorded. An exact match unlocks a withheld record."""

import secrets
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from uuid import UUID

from django.db import transaction

from apps.core import audit
from apps.core.database import locks
from apps.core.hashing import keyed_hash
from apps.crawlers.gaps import Gap, list_gaps
from apps.records import disclosure, retention
from apps.records.addresses import mask_address
from apps.records.disclosure import Access, Finding
from apps.records.models import Guesses, Record, Trace, Unlock
from apps.records.targets import hash_target
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission
from ucap.logs.comparison import TIME_TOLERANCE
from ucap.urls import InvalidURL, parse_target

MAX_WRONG_GUESSES = 5


class Result(StrEnum):
    VERIFIED = "verified"
    MISMATCH = "mismatch"
    WITHHELD = "withheld"
    EXPIRED = "expired"
    NOT_FOUND = "not_found"


_WITHOUT_RECORD = {
    Access.NONE: Result.NOT_FOUND,
    Access.EXPIRED: Result.EXPIRED,
    Access.WITHHELD: Result.WITHHELD,
}


@dataclass(frozen=True)
class LogLine:
    """A request as a site logged it. A value that the log lacks is None, and is not compared."""

    request_uuid: UUID
    method: str | None = None
    url: str | None = None
    source_ip: str | None = None
    timestamp: datetime | None = None


@dataclass
class Verdict:
    """The result of comparing one log line with the records."""

    request_uuid: UUID
    result: Result
    mismatches: list[str] = field(default_factory=list)
    record: Record | None = None
    records_may_be_missing: bool = False


def verify_lines(caller: SiteCaller, lines: Sequence[LogLine], call_id: str | None = None) -> list[Verdict]:
    """Return a verdict for each line, unlocking the withheld records that a line matches exactly.

    Pass the same `call_id` when a call is repeated, so that its wrong guesses count once.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    uuids = {line.request_uuid for line in lines}
    findings = disclosure.look_up_all(caller, uuids)
    guesses = [
        (line, best.trace)
        for line in lines
        if (best := findings[line.request_uuid][0]).access is Access.WITHHELD
        if best.trace and line.url and line.timestamp
    ]
    if guesses and _unlock_records(caller, guesses, call_id or secrets.token_hex()):
        findings = disclosure.look_up_all(caller, uuids)

    verdicts = [_get_best_verdict(line, findings[line.request_uuid]) for line in lines]
    unknown = [
        (line.timestamp, verdict)
        for line, verdict in zip(lines, verdicts, strict=True)
        if line.timestamp and verdict.result is Result.NOT_FOUND
    ]
    gaps = list_gaps() if unknown else []
    retention_gaps = _list_retention_gaps() if unknown else []
    for moment, verdict in unknown:
        verdict.records_may_be_missing = is_in_gap(moment, gaps) or is_in_gap(moment, retention_gaps)
    return verdicts


def is_in_gap(moment: datetime, gaps: Sequence[Gap]) -> bool:
    """Return whether the time, give or take the tolerance, is in one of these sorted gaps."""
    index = bisect_left(gaps, moment - TIME_TOLERANCE, key=lambda gap: gap.until)
    return index < len(gaps) and gaps[index].since <= moment + TIME_TOLERANCE


def _list_retention_gaps() -> list[Gap]:
    """Return the period that today's retention covers, but whose ids a shorter retention deleted."""
    until = retention.find_tombstones_deleted_before()
    return [Gap(retention.get_tombstone_cutoff(), until)] if until else []


def _get_best_verdict(line: LogLine, findings: list[Finding]) -> Verdict:
    """Return the verdict with the fewest mismatches, among the findings with the most access."""
    verdicts = (_compare(line, finding) for finding in findings if finding.access is findings[0].access)
    return min(verdicts, key=lambda verdict: len(verdict.mismatches))


def _compare(line: LogLine, finding: Finding) -> Verdict:
    record = finding.record
    if record is None:
        return Verdict(line.request_uuid, _WITHOUT_RECORD[finding.access])
    differs = {
        "method": line.method and line.method.upper() != record.method,
        "url": line.url and not record.redacted and not _is_same_target(line.url, record),
        "source_ip": line.source_ip
        and record.source_ip
        and mask_address(line.source_ip) != mask_address(record.source_ip),
        "timestamp": line.timestamp and not _is_same_time(line.timestamp, record),
    }
    mismatches = [name for name, different in differs.items() if different]
    return Verdict(line.request_uuid, Result.MISMATCH if mismatches else Result.VERIFIED, mismatches, record)


@transaction.atomic
def _unlock_records(caller: SiteCaller, guesses: list[tuple[LogLine, Trace]], call_id: str) -> bool:
    """Unlock each record whose exact target and time were given, and store the wrong guesses.

    Return whether any record was unlocked.
    """
    # Only an origin's owner gets this far, so a lock on the tenant serialises the guesses at a record.
    locks.lock_until_commit(f"guesses-{caller.tenant_id}")
    earlier = Guesses.objects.in_bulk([trace.request_uuid for _, trace in guesses])
    missed: dict[UUID, Guesses] = {}
    unlocks: dict[UUID, Unlock] = {}
    for line, trace in guesses:
        uuid = trace.request_uuid
        tries = earlier.setdefault(uuid, Guesses(request_uuid=uuid, timestamp=trace.timestamp))
        if len(tries.wrong) >= MAX_WRONG_GUESSES:
            continue
        if (
            line.url
            and line.timestamp
            and _is_same_target(line.url, trace)
            and _is_same_time(line.timestamp, trace)
        ):
            unlocks[uuid] = Unlock(request_uuid=uuid, timestamp=trace.timestamp, tenant_id=caller.tenant_id)
        elif (fingerprint := keyed_hash("guess", f"{call_id} {line}".encode()).hex()) not in tries.wrong:
            tries.wrong.append(fingerprint)
            missed[uuid] = tries

    Guesses.objects.bulk_create(
        missed.values(), update_conflicts=True, unique_fields=["request_uuid"], update_fields=["wrong"]
    )
    Unlock.objects.bulk_create(unlocks.values(), ignore_conflicts=True)
    if unlocks:
        audit.record(
            caller.actor, audit.Event.RECORD_UNLOCKED, len(unlocks), requests=[str(u) for u in unlocks]
        )
    return bool(unlocks)


def _is_same_target(logged: str, trace: Trace) -> bool:
    try:
        target = parse_target(sites.origin_of(trace.site) + logged if logged.startswith("/") else logged)
    except InvalidURL:
        return False
    same_site = sites.origin_key(target.origin) == trace.site
    return same_site and secrets.compare_digest(
        hash_target(trace.request_uuid.hex, target), trace.target_hash
    )


def _is_same_time(logged: datetime, trace: Trace) -> bool:
    return abs(logged - trace.timestamp) <= TIME_TOLERANCE
