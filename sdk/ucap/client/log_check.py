"""Checks a log's entries with the operators, and tells each as little as it can."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec import Struct, structs

from ucap.client.api import MAX_BATCH, Client
from ucap.client.models import Observed, Verdict
from ucap.logs import Entry
from ucap.origin.replay import RecentMarks
from ucap.urls import InvalidURL, parse_target

OTHER_OPERATOR = "other_operator"

_DETAILS = ("method", "url", "source_ip", "timestamp")
_HAS_DETAILS = ("verified", "mismatch", "withheld")
# Decoding leaves no trace in a target like this, so it was most likely sent just so.
_PLAIN_TARGET = re.compile(r"[A-Za-z0-9._~/-]*(?:\?[!-~]*)?")


class Finding(Struct, kw_only=True):
    entry: Entry
    result: str
    """A verdict of the batch API, or `other_operator` for a line that names none of those asked."""
    operator: str | None = None
    mismatches: list[str] = []
    not_compared: list[str] = []
    repeated: bool = False
    """An earlier line has this id too, so at most one of them is the operator's request."""
    records_may_be_missing: bool = False


def check_entries(
    entries: Iterable[Entry], clients: Sequence[Client], *, behind_proxy: bool = False
) -> Iterator[Finding]:
    """One finding for each entry, in order. A line's `Signature-Agent` only chooses among `clients`."""
    is_new = RecentMarks()
    remaining = (structs.replace(entry, proxied=True) for entry in entries) if behind_proxy else iter(entries)
    while batch := list(islice(remaining, MAX_BATCH)):
        findings = [
            Finding(entry=entry, result=OTHER_OPERATOR, repeated=not is_new(entry.request_uuid))
            for entry in batch
        ]
        for client in clients:
            _ask(client, [finding for finding in findings if finding.result in (OTHER_OPERATOR, "not_found")])
        yield from findings


def _ask(client: Client, findings: list[Finding]) -> None:
    named = [finding for finding in findings if client.service.signs_as in finding.entry.agents]
    unnamed = [finding for finding in findings if not finding.entry.agents]
    # These may be anyone's, so the operator sees the rest of a line only once it has owned up to the id.
    ids = [Observed(finding.entry.request_uuid, timestamp=finding.entry.timestamp) for finding in unnamed]
    for finding, observed, verdict in zip(unnamed, ids, client.verify(ids), strict=True):
        if verdict.result in _HAS_DETAILS:
            named.append(finding)
        else:
            _note(finding, observed, verdict, client)
    details = [_observed(finding.entry) for finding in named]
    for finding, observed, verdict in zip(named, details, client.verify(details), strict=True):
        _note(finding, observed, verdict, client)


def _observed(entry: Entry) -> Observed:
    # A withheld record allows few wrong guesses, so none is spent on a target that was surely changed.
    is_usable = entry.exact_target or _PLAIN_TARGET.fullmatch(entry.target or "")
    source_ip = None if entry.proxied else entry.source_ip
    return Observed(
        entry.request_uuid, entry.method, entry.target if is_usable else None, source_ip, entry.timestamp
    )


def _note(finding: Finding, observed: Observed, verdict: Verdict, client: Client) -> None:
    entry, record = finding.entry, verdict.record
    finding.result = verdict.result
    finding.records_may_be_missing |= verdict.records_may_be_missing
    if verdict.result != "not_found":
        finding.operator, finding.records_may_be_missing = client.service.signs_as, False
    if verdict.result not in ("verified", "mismatch"):
        return
    recorded = None
    with suppress(InvalidURL):
        recorded = parse_target(record.url) if record and record.url else None
    finding.mismatches = list(verdict.mismatches)
    finding.not_compared = [
        name for name in _DETAILS if not getattr(observed, name) or (record and not getattr(record, name))
    ]
    # A log that has the path and the query apart loses the "?" of an empty query.
    is_same = recorded and recorded.request_target == f"{entry.target}?"
    if "url" in finding.mismatches and (is_same or not entry.exact_target):
        finding.mismatches.remove("url")
        finding.not_compared += [] if is_same else ["url"]
        finding.result = "mismatch" if finding.mismatches else "verified"
    if record and record.redacted and "url" not in finding.not_compared:
        finding.not_compared.append("url")
    # Compared here, because a log seldom has the scheme and port that a whole URL would need.
    if not (entry.host and recorded) or (entry.proxied and entry.host != recorded.host):
        finding.not_compared.append("host")
    elif entry.host != recorded.host:
        finding.mismatches.append("host")
        finding.result = "mismatch"
