"""A client with a method for each call of the site API."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import quote, urlencode, urljoin

import msgspec

from ucap.client.cache import TTLCache
from ucap.client.discovery import Service
from ucap.client.errors import APIError, ClientError
from ucap.client.models import (
    Authorization,
    Claim,
    Enrollment,
    Event,
    Exclusion,
    Observed,
    Page,
    Record,
    Report,
    Token,
    Verdict,
)
from ucap.client.sender import Reply, RetryingSender, decode, omit_none
from ucap.fetch import Fetched
from ucap.freshness import get_fresh_seconds
from ucap.keys import PrivateKey
from ucap.logs import Entry
from ucap.logs.comparison import compare
from ucap.origin.replay import RecentKeys

MAX_BATCH = 1000
MAX_BATCH_BYTES = 900_000  # Below what a proxy allows a body by default.
# A record that the operator deletes or redacts is gone from the cache within this time.
RECORD_SECONDS = 60
# The statuses with which a service refuses a call that it does not have.
NO_SUCH_CALL = (404, 405, 501)


class Client:
    """Calls one service's site API, and sends the token nowhere else. Thread-safe.

    Pass `key` if the token is bound to one.
    """

    def __init__(
        self,
        service: Service,
        token: str | None = None,
        *,
        key: PrivateKey | None = None,
        clock: Callable[[], float] = time.time,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.service = service
        self.compares_exactly = True
        """False once the service is found to lack batch verification, which alone can test query values."""
        self._token, self._key, self._clock = token, key, clock
        self._sender = RetryingSender(service, sleep)
        self._records: TTLCache[Record] = TTLCache(clock)

    def enroll(
        self, origin: str, contact_email: str, *, method: str = "dns", scope: str = "origin"
    ) -> Enrollment:
        """Start proving control of a site. With an `origins:write` token, it joins that organisation."""
        body = omit_none(origin=origin, contact_email=contact_email, method=method, scope=scope)
        url = self.service.authorization_endpoint
        return decode(self._sender.send("POST", url, body, bearer=self._token, key=self._key), Enrollment)

    def request_check(self, enrollment: Enrollment) -> None:
        """Ask the operator to check the published proof now."""
        self._send_for_enrollment("POST", enrollment, "/verify")

    def confirm_mailbox(self, enrollment: Enrollment, code: str) -> None:
        """Send the code that the operator mailed, which a claim of a whole domain needs."""
        self._send_for_enrollment("POST", enrollment, "/confirm", {"code": code})

    def authorization(self, enrollment: Enrollment) -> Authorization:
        """Return the current state of an enrollment."""
        return decode(self._send_for_enrollment("GET", enrollment, ""), Authorization)

    def collect_token(self, enrollment: Enrollment, permissions: Sequence[str] | None = None) -> Token:
        """Return the token of an enrollment whose proof has passed."""
        # A later run uses the same idempotency key, so it gets the token even if this response is lost.
        body, key = omit_none(permissions=permissions), enrollment.authorization_uuid
        return decode(self._send_for_enrollment("POST", enrollment, "/token", body, key), Token)

    def claims(self) -> Iterator[Claim]:
        """Yield the sites that the token covers."""
        return self._paginate("/origins", Page[Claim])

    def rotate_token(self, token_uuid: str) -> Token:
        path = f"/tokens/{_quote_id(token_uuid)}/rotate"
        return decode(self._send("POST", path, idempotency_key=f"rotate-{token_uuid}"), Token)

    def revoke_token(self, token_uuid: str) -> None:
        self._send("DELETE", f"/tokens/{_quote_id(token_uuid)}")

    def lookup(self, request_uuid: str) -> Record:
        """Return the operator's record of a request id.

        This shows that the operator used the id. An unsigned request may have copied it.
        """
        request_uuid = _quote_id(request_uuid)
        if record := self._records.get(request_uuid):
            return record
        response = self._send("GET", f"/requests/{request_uuid}")
        record, now = decode(response, Record), self._clock()
        seconds = min(get_fresh_seconds(response.headers, now, RECORD_SECONDS), RECORD_SECONDS)
        if record.record_retention_until:
            seconds = min(seconds, record.record_retention_until.timestamp() - now)
        self._records.set(request_uuid, record, seconds)
        return record

    def verify(self, requests: Iterable[Observed]) -> Iterator[Verdict]:
        """Compare any number of requests with the operator's records, and yield their verdicts in order.

        If the service has no call for this, each id is looked up and its record is compared here.
        """
        for batch in _split_into_batches(requests):
            try:
                if self.compares_exactly:
                    yield from self._verify_batch(batch)
                    continue
            except APIError as error:
                if error.status not in NO_SUCH_CALL:
                    raise
                self.compares_exactly = False
            yield from map(self._verify_by_lookup, batch)

    def _verify_batch(self, batch: list[Observed]) -> list[Verdict]:
        verdicts = decode(self._send("POST", "/requests/verify", {"requests": batch}), Page[Verdict]).results
        asked = [seen.request_uuid and _quote_id(seen.request_uuid) for seen in batch]
        if [verdict.request_uuid for verdict in verdicts] != asked:
            raise ClientError("The service answered about other requests than it was asked about.")
        for uuid in filter(None, asked):
            self._records.delete(uuid)
        return verdicts

    def _verify_by_lookup(self, seen: Observed) -> Verdict:
        if not seen.request_uuid:
            return Verdict(None, "not_found")
        uuid = _quote_id(seen.request_uuid)
        try:
            record = self.lookup(uuid)
        except APIError as error:
            if error.status not in (404, 410):
                raise
            return Verdict(uuid, "expired" if error.status == 410 else "not_found")
        if record.withheld or not record.verified:
            return Verdict(uuid, "withheld" if record.withheld else "not_found")
        entry = Entry(
            line=0,
            request_uuid=uuid,
            method=seen.method,
            target=seen.url,
            source_ip=seen.source_ip,
            timestamp=seen.timestamp,
        )
        mismatches = compare(entry, record.describe()).mismatches
        return Verdict(uuid, "mismatch" if mismatches else "verified", mismatches, record)

    def records(
        self,
        *,
        origin: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        source_ip: str | None = None,
        path_prefix: str | None = None,
    ) -> Iterator[Record]:
        """Yield the records of requests to the caller's sites that match the filters."""
        filters = omit_none(
            origin=origin, since=since, until=until, source_ip=source_ip, path_prefix=path_prefix
        )
        path = f"/requests?{urlencode(msgspec.to_builtins(filters))}".rstrip("?")
        for record in self._paginate(path, Page[Record]):
            # The list may show a redaction that a cached copy does not.
            self._records.delete(record.request_uuid)
            yield record

    def report(
        self,
        type: str,
        request_uuids: Sequence[str] = (),
        *,
        message: str | None = None,
        evidence: Sequence[Mapping[str, Any]] | None = None,
        origin: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        idempotency_key: str | None = None,
    ) -> Report:
        """File an abuse report. Without ids, give `origin`, `since` and, if the abuse has ended, `until`."""
        body = omit_none(
            type=type, request_uuids=list(request_uuids) or None, report_message=message, evidence=evidence
        )
        body |= omit_none(origin=origin, since=since, until=until)
        return decode(self._send("POST", "/abuse-reports", body, idempotency_key), Report)

    def get_report(self, report_uuid: str) -> Report:
        return decode(self._send("GET", f"/abuse-reports/{_quote_id(report_uuid)}"), Report)

    def reports(self) -> Iterator[Report]:
        return self._paginate("/abuse-reports", Page[Report])

    def history(self, report_uuid: str) -> Iterator[Event]:
        """Yield a report's status changes and messages."""
        return self._paginate(f"/abuse-reports/{_quote_id(report_uuid)}/history", Page[Event])

    def send_message(self, report_uuid: str, message: str) -> None:
        self._send("POST", f"/abuse-reports/{_quote_id(report_uuid)}/messages", {"message": message})

    def exclude(
        self,
        origin: str,
        *,
        path: str | None = None,
        pattern: str | None = None,
        domain: bool = False,
        requests_per_minute: int | None = None,
        duration: str = "indefinite",
        crawler_class: str = "all",
        reason: str = "site_owner_request",
        related_request_uuid: str | None = None,
        idempotency_key: str | None = None,
    ) -> Exclusion:
        """Ask the operator to stop crawling an origin, a `path` or `pattern` on it, or its whole `domain`.

        With `requests_per_minute`, ask it to slow down to that instead.
        """
        scope = _build_scope(path, pattern, domain)
        body = omit_none(origin=origin, scope=scope, crawler_class=crawler_class, duration=duration)
        body |= _build_action(requests_per_minute)
        body |= omit_none(reason=reason, related_request_uuid=related_request_uuid)
        return decode(self._send("POST", "/exclusions", body, idempotency_key), Exclusion)

    def extend_exclusion(
        self,
        exclusion_uuid: str,
        *,
        duration: str | None = None,
        origin: str | None = None,
        path: str | None = None,
        domain: bool = False,
        crawler_class: str | None = None,
    ) -> Exclusion:
        """Make an exclusion or limit last longer, or cover a `path` above, its `origin` or its `domain`.

        Return the same one if only its end has moved, and otherwise the wider one.
        """
        scope = _build_scope(path, None, domain) if origin or path or domain else None
        body = omit_none(duration=duration, origin=origin, scope=scope, crawler_class=crawler_class)
        return decode(self._send("POST", f"/exclusions/{_quote_id(exclusion_uuid)}/extend", body), Exclusion)

    def replace_exclusion(self, exclusion_uuid: str, *, requests_per_minute: int | None) -> Exclusion:
        """Slow down to another rate or, with None, stop. Return the one that takes over, with no gap."""
        path = f"/exclusions/{_quote_id(exclusion_uuid)}/replace"
        return decode(self._send("POST", path, _build_action(requests_per_minute)), Exclusion)

    def get_exclusion(self, exclusion_uuid: str) -> Exclusion:
        return decode(self._send("GET", f"/exclusions/{_quote_id(exclusion_uuid)}"), Exclusion)

    def exclusions(self) -> Iterator[Exclusion]:
        return self._paginate("/exclusions", Page[Exclusion])

    def revoke_exclusion(self, exclusion_uuid: str) -> Exclusion:
        self._send("DELETE", f"/exclusions/{_quote_id(exclusion_uuid)}")
        return self.get_exclusion(exclusion_uuid)

    def refresh_robots(self, origin: str) -> None:
        """Have the crawlers read a site's robots.txt again. `*.example.org` stands for a whole domain."""
        self._send("POST", "/robots-refreshes", {"origin": origin})

    def _send(
        self, method: str, path: str, body: object = None, idempotency_key: str | None = None
    ) -> Fetched:
        url = self.service.base + path
        return self._sender.send(
            method, url, body, bearer=self._token, key=self._key, idempotency_key=idempotency_key
        )

    def _send_for_enrollment(
        self,
        method: str,
        enrollment: Enrollment,
        path: str,
        body: object = None,
        idempotency_key: str | None = None,
    ) -> Fetched:
        url = f"{self.service.authorization_endpoint}/{_quote_id(enrollment.authorization_uuid)}{path}"
        return self._sender.send(
            method, url, body, bearer=enrollment.enrollment_secret, idempotency_key=idempotency_key
        )

    def _paginate(self, path: str, page_type: type[Page[Reply]]) -> Iterator[Reply]:
        url, visited = self.service.base + path, RecentKeys(1000)
        while visited.add(url):
            page = decode(self._sender.send("GET", url, bearer=self._token, key=self._key), page_type)
            yield from page.results
            if not page.next:
                return
            url = urljoin(url, page.next) if page.next.startswith(("/", "?")) else page.next
        raise ClientError("The service's pages go round in a circle.")


def _quote_id(uuid: str) -> str:
    if not (segment := quote(uuid.strip().lower(), safe="")).strip("."):
        raise ValueError(f"{uuid!r} is not an id.")
    return segment


def _split_into_batches(requests: Iterable[Observed]) -> Iterator[list[Observed]]:
    batch: list[Observed] = []
    size = 0
    for observed in requests:
        length = len(msgspec.json.encode(observed)) + 1
        if batch and (len(batch) == MAX_BATCH or size + length > MAX_BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(observed)
        size += length
    if batch:
        yield batch


def _build_scope(path: str | None, pattern: str | None, domain: bool) -> dict[str, str]:
    if sum(map(bool, (path, pattern, domain))) > 1:
        raise ValueError("An exclusion is for only one of a path, a pattern and a domain.")
    if pattern:
        return {"type": "pattern", "pattern": pattern}
    return {"type": "path_prefix", "path": path} if path else {"type": "domain" if domain else "origin"}


def _build_action(requests_per_minute: int | None) -> dict[str, object]:
    if requests_per_minute is None:
        return {"action": "deny"}
    return {"action": "limit", "requests_per_minute": requests_per_minute}
