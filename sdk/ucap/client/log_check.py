"""Checks a log's entries with the operators, revealing as little of the log as possible."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network
from itertools import islice

from msgspec import Struct, structs

from ucap.client.api import MAX_BATCH, Client
from ucap.client.models import Observed, Record, Verdict
from ucap.logs import Entry, comparison
from ucap.logs.comparison import Candidate, CandidatePool, Details, LineWithoutId, TimeWindow
from ucap.origin.replay import RecentKeys
from ucap.urls import InvalidURL, parse_target

OTHER_OPERATOR, MATCHED, UNMATCHED = "other_operator", "matched", "unmatched"

_HAS_DETAILS = ("verified", "mismatch", "withheld")


class Finding(Struct, kw_only=True):
    """The result of checking one log entry."""

    entry: Entry
    result: str
    """A verdict of the batch API; `other_operator` for a line that names none of those asked; or, for a
    line without an id, `matched` or `unmatched`."""
    operator: str | None = None
    matched_uuid: str | None = None
    """For a line without an id, the id of the record that it matched."""
    mismatches: list[str] = []
    not_compared: list[str] = []
    repeated: bool = False
    """True if an earlier line has this id too, so at most one of them is the operator's request."""
    records_may_be_missing: bool = False


def check_entries(
    entries: Iterable[Entry], clients: Sequence[Client], *, behind_proxy: bool = False
) -> Iterator[Finding]:
    """Yield a finding for each entry, in order.

    A line's `Signature-Agent` only chooses among `clients`, so a log cannot make this call anyone else.
    """
    # `seen` holds the ids of earlier lines, and `used` those of records that a line has matched.
    seen, used = RecentKeys(), RecentKeys()
    remaining = (structs.replace(entry, proxied=True) for entry in entries) if behind_proxy else iter(entries)
    while batch := list(islice(remaining, MAX_BATCH)):
        findings = [
            Finding(entry=entry, result=OTHER_OPERATOR, repeated=not seen.add(entry.request_uuid))
            if entry.request_uuid
            else Finding(entry=entry, result=UNMATCHED)
            for entry in batch
        ]
        for client in clients:
            _verify_by_id(
                client, [finding for finding in findings if finding.result in (OTHER_OPERATOR, "not_found")]
            )
            for finding in findings:
                if finding.result == "verified" and finding.entry.request_uuid:
                    used.add(finding.entry.request_uuid)
            _match_without_id(client, [finding for finding in findings if finding.result == UNMATCHED], used)
        yield from findings


def _verify_by_id(client: Client, findings: list[Finding]) -> None:
    """Ask one operator about the lines that have an id, and update their findings."""

    def verify(batch: list[Finding], sent: list[Details]) -> Iterator[tuple[Finding, Details, Verdict]]:
        ids = (finding.entry.request_uuid or "" for finding in batch)
        observed = [Observed(uuid, *details) for uuid, details in zip(ids, sent, strict=True)]
        return zip(batch, sent, client.verify(observed), strict=True)

    named = [finding for finding in findings if client.service.signs_as in finding.entry.agents]
    unnamed = [finding for finding in findings if not finding.entry.agents]
    # These may be another operator's, so the rest of a line is sent only if this one knows the id.
    times = [Details(None, None, None, finding.entry.timestamp) for finding in unnamed]
    for finding, sent, verdict in verify(unnamed, times):
        if verdict.result in _HAS_DETAILS:
            named.append(finding)
        else:
            _apply_verdict(finding, sent, verdict, client)
    for finding, sent, verdict in verify(named, [comparison.get_details(finding.entry) for finding in named]):
        _apply_verdict(finding, sent, verdict, client)


def _apply_verdict(finding: Finding, sent: Details, verdict: Verdict, client: Client) -> None:
    finding.result = verdict.result
    finding.records_may_be_missing |= verdict.records_may_be_missing
    if verdict.result != "not_found":
        finding.operator, finding.records_may_be_missing = client.service.signs_as, False
    if verdict.result in ("verified", "mismatch"):
        compared = comparison.compare(finding.entry, sent, verdict.mismatches, verdict.record)
        finding.mismatches, finding.not_compared = compared
        finding.result = "mismatch" if finding.mismatches else "verified"


def _match_without_id(client: Client, findings: list[Finding], used: RecentKeys) -> None:
    """Match lines without an id to the operator's records, and update their findings.

    The records are downloaded and compared here, so the operator learns only the times.
    """
    by_line = {finding.entry.line: finding for finding in findings}
    for window in comparison.group_by_time(finding.entry for finding in findings):
        for line, record in (
            CandidatePool(_fetch_candidates(client, window, used))
            .match_lines(window.lines, _is_match)
            .items()
        ):
            used.add(record.request_uuid)
            finding = by_line[line]
            finding.result, finding.matched_uuid = MATCHED, record.request_uuid
            finding.operator = client.service.signs_as
            sent = comparison.get_details(finding.entry)
            finding.not_compared = comparison.compare(finding.entry, sent, (), record).not_compared


def _fetch_candidates(client: Client, window: TimeWindow, used: RecentKeys) -> Iterator[Candidate[Record]]:
    paths = {line.target.path for line in window.lines}
    for record in client.records(since=window.since, until=window.until):
        if record.url and record.timestamp and not record.redacted and record.request_uuid not in used:
            with suppress(InvalidURL):
                if (target := parse_target(record.url)).path in paths:
                    yield Candidate(record.timestamp, target, record)


def _is_match(line: LineWithoutId, candidate: Candidate[Record]) -> bool:
    entry, record = line.entry, candidate.record
    if not comparison.has_same_method_and_host(entry, candidate.target, record.method):
        return False
    if entry.proxied or not (entry.source_ip and record.source_ip):
        return True
    with suppress(ValueError):
        # An operator may give a range for an address.
        return ip_address(entry.source_ip) in ip_network(record.source_ip, strict=False)
    return False
