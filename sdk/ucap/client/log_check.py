"""Checks a log's entries with the operators, revealing as little of the log as possible."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from urllib.parse import urlsplit

from msgspec import Struct, structs

from ucap.client.api import MAX_BATCH, NO_SUCH_CALL, Client
from ucap.client.errors import APIError
from ucap.client.models import Claim, Observed, Record, Verdict
from ucap.logs import Entry, comparison
from ucap.logs.addresses import CrawlerAddresses
from ucap.logs.comparison import Details, Recorded
from ucap.logs.pairing import CandidatePool, TimeWindow, group_by_time
from ucap.origin.replay import RecentKeys
from ucap.urls import InvalidURL, parse_target

OTHER_OPERATOR, MATCHED, UNMATCHED = "other_operator", "matched", "unmatched"
NOT_CHECKED, INVALID_ID = "not_checked", "invalid_id"

_HAS_DETAILS = ("verified", "mismatch", "withheld")


class Finding(Struct, kw_only=True):
    """The result of checking one log entry."""

    entry: Entry
    result: str
    """A verdict of the batch API; `other_operator` for a line that names none of those asked; or, for a
    line without an id, `matched`, `unmatched` or `invalid_id`."""
    operator: str | None = None
    matched_uuid: str | None = None
    """For a line without an id, the id of the record that it matched, unless that is withheld."""
    mismatches: list[str] = []
    not_compared: list[str] = []
    repeated: bool = False
    """True if an earlier line has this id too, so at most one of them is the operator's request."""
    records_may_be_missing: bool = False
    reason: str | None = None
    """The operator's reason why the request could be its own although it found no record."""


def check_entries(
    entries: Iterable[Entry], clients: Sequence[Client], *, behind_proxy: bool = False
) -> Iterator[Finding]:
    """Yield a finding for each entry, in order.

    A line's `Signature-Agent` only chooses among `clients`, so a log cannot make this call anyone else.
    """
    # `seen` holds the ids of earlier lines, and `used` those of records that a line has matched.
    seen, used = RecentKeys(), RecentKeys()
    operators = {client.service.signs_as for client in clients}
    sole_operator = operators if len(operators) == 1 else ()
    addresses = _get_published_addresses(clients)
    has_unsigned = any(client.service.metadata.has_unsigned_crawlers for client in clients)
    list_claims = cache(partial(_list_claims, clients))
    remaining = (structs.replace(entry, proxied=True) for entry in entries) if behind_proxy else iter(entries)
    while batch := list(islice(remaining, MAX_BATCH)):
        findings = [
            Finding(entry=entry, result=OTHER_OPERATOR, repeated=not seen.add(entry.request_uuid))
            if entry.request_uuid
            else Finding(entry=entry, result=INVALID_ID if comparison.has_invented_id(entry) else UNMATCHED)
            for entry in batch
        ]
        for client in clients:
            _verify_by_id(
                client, [finding for finding in findings if finding.result in (OTHER_OPERATOR, "not_found")]
            )
            for finding in findings:
                if finding.result == "verified" and finding.entry.request_uuid:
                    used.add(finding.entry.request_uuid)
            _match_listed_records(
                client, [finding for finding in findings if finding.result == UNMATCHED], used
            )
        for client in clients:
            # With several operators, a line that names none could be any one's, and is sent to none.
            named = [
                finding
                for finding in findings
                if finding.result == UNMATCHED
                if client.service.signs_as in (finding.entry.agents or sole_operator)
            ]
            _match_withheld_records(client, named, used)
        addresses.matched.update(filter(None, map(_get_matched_address, findings)))
        for finding in findings:
            if finding.result in ("not_found", UNMATCHED):
                _mark_if_unchecked(finding, list_claims, addresses)
            finding.records_may_be_missing |= has_unsigned and finding.result == UNMATCHED
        yield from findings


def _get_published_addresses(clients: Sequence[Client]) -> CrawlerAddresses:
    """Return the operators' ranges. The draft does not define them, so another shape counts as none."""
    with suppress(ValueError, TypeError, KeyError):
        return CrawlerAddresses(
            each["addresses"] for client in clients for each in client.service.metadata.crawler_classes or ()
        )
    return CrawlerAddresses()


def _list_claims(clients: Sequence[Client]) -> list[Claim]:
    """Return the sites that the tokens cover, or none if a service cannot say."""
    with _allow_unsupported():
        return [claim for client in clients for claim in client.claims()]
    return []


def _get_matched_address(finding: Finding) -> str | None:
    is_compared = finding.result in ("verified", MATCHED) and "source_ip" not in finding.not_compared
    return comparison.get_details(finding.entry).source_ip if is_compared else None


def _mark_if_unchecked(
    finding: Finding, list_claims: Callable[[], list[Claim]], addresses: CrawlerAddresses
) -> None:
    """Change an unknown line's result to `not_checked` if no operator could have shown its record."""
    host = None if comparison.may_have_internal_host(finding.entry) else finding.entry.host
    if host and (claims := list_claims()) and not any(_covers(claim, host) for claim in claims):
        finding.reason = "not_yours"
    elif not host and (comparison.get_details(finding.entry).source_ip or "") in addresses:
        finding.reason = finding.reason or "other_site"
    if finding.reason:
        finding.result = NOT_CHECKED


def _get_reason(finding: Finding, verdict: Verdict) -> str | None:
    """Return the reason to keep. That one token does not cover the site says nothing of the others."""
    if verdict.result != "not_found":
        return verdict.reason
    return finding.reason or (None if verdict.reason == "not_yours" else verdict.reason)


def _covers(claim: Claim, host: str) -> bool:
    own = urlsplit(claim.origin).hostname
    is_within = host == own or (claim.scope == "domain" and host.endswith(f".{own}"))
    return is_within and claim.health != "suspended"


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
    finding.result, finding.reason = verdict.result, _get_reason(finding, verdict)
    finding.records_may_be_missing |= verdict.records_may_be_missing
    if verdict.result != "not_found":
        finding.operator, finding.records_may_be_missing = client.service.signs_as, False
    if verdict.result in ("verified", "mismatch") and verdict.record:
        # Only the operator can test the query's values. The rest is compared here.
        recorded = verdict.record.describe()
        if sent.url and client.compares_exactly:
            recorded = structs.replace(recorded, has_target=lambda _: "url" not in verdict.mismatches)
        finding.mismatches, finding.not_compared = comparison.compare(finding.entry, recorded)
        finding.result = "mismatch" if finding.mismatches else "verified"
    else:
        finding.mismatches = verdict.mismatches


def _match_listed_records(client: Client, findings: list[Finding], used: RecentKeys) -> None:
    """Match lines without an id to the records that the operator lists, and update their findings.

    The records are downloaded and compared here, so the operator learns only the times.
    """
    # Lines of several files may have the same number.
    entries = (structs.replace(finding.entry, line=index) for index, finding in enumerate(findings))
    for window in group_by_time(entries):
        pool = CandidatePool(_fetch_candidates(client, window, used))
        for index, match in pool.take_matches(window.lines).items():
            used.add(match.record.request_uuid)
            finding = findings[index]
            finding.result, finding.matched_uuid, finding.reason = MATCHED, match.record.request_uuid, None
            finding.operator, finding.not_compared = client.service.signs_as, match.not_compared


def _fetch_candidates(
    client: Client, window: TimeWindow, used: RecentKeys
) -> Iterator[tuple[Recorded, Record]]:
    paths = {line.target.path for line in window.lines}
    with _allow_unsupported():
        for record in client.records(since=window.since, until=window.until):
            recorded = record.describe()
            if recorded.target and recorded.target.path in paths and record.request_uuid not in used:
                yield recorded, record


def _match_withheld_records(client: Client, findings: list[Finding], used: RecentKeys) -> None:
    """Ask the operator, yes or no, about lines without an id that fit no listed record."""
    asked = [(finding, seen) for finding in findings if (seen := _describe_without_id(finding.entry))]
    with _allow_unsupported():
        for (finding, _), verdict in zip(asked, client.verify(seen for _, seen in asked), strict=True):
            finding.reason = _get_reason(finding, verdict)
            finding.records_may_be_missing |= verdict.records_may_be_missing
            uuid = verdict.record.request_uuid if verdict.record else None
            if verdict.result == NOT_CHECKED or (verdict.result == MATCHED and (not uuid or used.add(uuid))):
                finding.result, finding.matched_uuid = verdict.result, uuid
                finding.operator, finding.records_may_be_missing = client.service.signs_as, False


def _describe_without_id(entry: Entry) -> Observed | None:
    """Return the line as the operator is asked about it, or None if it lacks a time or a path."""
    method, exact_target, source_ip, timestamp = comparison.get_details(entry)
    target = exact_target or (entry.target or "").partition("?")[0]
    if not (timestamp and target.startswith("/")):
        return None
    origin = f"https://{entry.host}" if entry.host and not comparison.may_have_internal_host(entry) else ""
    with suppress(InvalidURL):
        parse_target((origin or "https://log.invalid") + target)
        return Observed(None, method, origin + target, source_ip, timestamp, any_origin=not origin)
    return None


@contextmanager
def _allow_unsupported() -> Iterator[None]:
    """Go on if the service lacks a call, or refuses this use of it. The draft requires neither."""
    try:
        yield
    except APIError as error:
        if error.status not in (400, 403, *NO_SUCH_CALL):
            raise
