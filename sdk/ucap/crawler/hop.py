"""The logic that all adapters share for one request. It does no I/O: `sending.py` runs its steps."""

import logging
import math
import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import lru_cache, partial
from ipaddress import ip_address
from typing import Any, TypeAlias

from ada_url import join_url

from ucap import usage
from ucap.addresses import is_public
from ucap.crawler import robots, shutdown
from ucap.crawler.attempt import Attempt
from ucap.crawler.clock import uptime
from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import (
    Closed,
    Disallowed,
    Excluded,
    HostPaused,
    NoLease,
    NoTurn,
    RobotsUnavailable,
    SpoolError,
    StaleAttempt,
    TurnTimeout,
    Unsignable,
    UseRefused,
)
from ucap.crawler.pacing import Slot
from ucap.crawler.robots import ROBOTS_PATH, RobotsResponse, Rules
from ucap.crawler.sleep import LONGEST_SLEEP, Sleep
from ucap.scopes import Limit
from ucap.signatures import WireURL
from ucap.signer import clean_headers
from ucap.urls import InvalidURL, parse_target

ROBOTS_TRIES = 2  # One dropped connection must not fail all of a site's requests.
# The values of Sec-Fetch-Dest for a page. With any other, the request is for something that a page loads.
PAGE_DESTINATIONS = ("", "document", "frame", "iframe", "fencedframe", "embed", "object")

# A step is a sleep or its seconds, a request for robots.txt to send, or a blocking function to call.
Step: TypeAlias = "float | Sleep | Hop | Callable[[], object]"
Steps: TypeAlias = Generator[Step, Any, Any]
# Returns a header's value, with the lines of a repeated one joined by commas.
GetHeader: TypeAlias = Callable[[str], str | None]

_NOT_IN_A_HOST = re.compile(r"[/\\?#@]")

logger = logging.getLogger("ucap")


class SlotLost(Exception):
    """The request lost its pacing slot while it waited for a connection."""


class Hop:
    """One request to one URL. A redirect is a new hop.

    For each transmission, call `wait_until_ready`, `sign`, and then `record_response` or `record_failure`.
    """

    def __init__(
        self,
        crawler: Crawler,
        method: str,
        url: str,
        host: str | None = None,
        header: GetHeader | None = None,
        *,
        timeout: float | None = None,
        job: str | None = None,
    ) -> None:
        """`url` is what the client connects to. `host` is the Host header, which may name another site.

        `header` reads the request's headers, for Sec-Fetch-* and those in `Crawler.signed_headers`.
        `timeout` is the caller's own, and bounds the wait for a turn. `job` replaces the crawler's.
        """
        self.request_uuid: str | None = None
        self.local_address: str | None = None  # The socket's address, unless there is a proxy.
        self.connect_url = WireURL.parse(url)
        self.max_host_wait = crawler.max_host_wait
        self.returns_later = False  # Whether the caller comes back for its turn after `HostPaused`.
        self._deadline = math.inf if timeout is None else uptime() + timeout
        self._is_subresource = header is not None and not _is_page(header)
        self._is_for_rules = False
        self._crawler = crawler
        self._method = method
        self._job = crawler.job if job is None else job
        self._connect_target = parse_target(str(self.connect_url))
        self._signed_url = self._build_signed_url(host, None)
        is_same_url = self._signed_url == self.connect_url
        self._target = self._connect_target if is_same_url else parse_target(str(self._signed_url))
        self._needs_robots = self._signed_url.request_target != ROBOTS_PATH
        self._rules: Rules | None = None
        self._preferences = usage.UNSTATED
        self._signed_headers = _read_signed_headers(crawler, header) if header else {}
        self._crawl_delay = 0.0
        self._slot: Slot | None = None
        self._attempt: Attempt | None = None
        self._spool_failed = False

    @property
    def host(self) -> str:
        return self._signed_url.authority

    @property
    def has_slot(self) -> bool:
        return self._slot is not None

    def is_allowed(self) -> bool:
        """Return whether there is a lease now, and no exclusion covers the request."""
        try:
            self._check_lease()
        except (Excluded, NoLease):
            return False
        return True

    def wait_until_ready(self) -> Steps:
        """Yield steps until the lease, robots.txt and pacing allow the request. Raises if it is refused."""
        self.record_failure(by_host=True)  # The client is retrying a transmission that had no response.
        yield from self._wait_for_portal()
        instance = self._crawler.instance()
        if self._needs_robots and instance.lease.conduct.obeys_robots_txt:
            yield from self._obey_robots()
            self._needs_robots = False
        while self._slot is None:
            self._slot = yield from self._wait_for_slot()

    def sign(self, target: str | None = None, host: str | None = None) -> dict[str, str]:
        """Make the final check, record the request, and return the headers to set.

        Call it once there is a connection. `target` and `host` are the values about to be written, which the
        client may have respelled.
        """
        self._check_lease()
        if self._rules and self._rules.is_outdated:
            self._rules, self._needs_robots = None, True
            raise SlotLost
        if self._slot is None or self._slot.limits != self._list_limits() or not self._slot.try_send():
            raise SlotLost
        return self._prepare(
            self._build_signed_url(host or self.host, target) if target or host else self._signed_url
        )

    def recheck(self) -> dict[str, str]:
        """Make the final check of a request that was signed before it connected, and return its headers."""
        if (attempt := self._attempt) is None:
            raise SlotLost
        try:
            self._check_lease()
            attempt.check()
        except Exception as refusal:
            attempt.cancel()
            if not isinstance(refusal, StaleAttempt):
                raise
            return self._prepare(self._signed_url)
        return attempt.headers

    def record_response(self, status: int, retry_after: str | None) -> None:
        """Record the status, and slow down if the host asks for that."""
        if self._slot:
            self._slot.record_response(status, retry_after)
        self._finish(status if 100 <= status <= 999 else None)

    def get_usage(self, header: GetHeader) -> dict[str, bool | str]:
        """Return the usage preferences for the response, from robots.txt and the response's own headers."""
        stated = usage.parse_headers(header(usage.USAGE_HEADER), header(usage.SIGNAL_HEADER))
        return (self._preferences | stated).as_dict()

    def record_failure(self, *, by_host: bool) -> None:
        """Record that no response will come. Does nothing if no transmission is in progress.

        With `by_host`, the failure counts towards the host's backoff.
        """
        if self._slot and by_host:
            self._slot.record_response(None)
        elif self._slot:
            self._slot.cancel()
        self._finish(None)

    def _finish(self, status: int | None) -> None:
        attempt, self._attempt, self._slot = self._attempt, None, None
        if attempt:
            attempt.finish(status, source_ip=_if_public(self.local_address))

    def _build_signed_url(self, host: str | None, target: str | None) -> WireURL:
        """Return the URL as the site will see it, given the Host header and request target."""
        if host and _NOT_IN_A_HOST.search(host):
            raise InvalidURL(f"{host!r} is not a Host header.")
        if target and not target.startswith("/"):  # A proxy is sent the absolute URL.
            target = WireURL.parse(target).request_target
        scheme, authority, own_target = self.connect_url
        if host in (None, authority) and target in (None, own_target):
            return self.connect_url
        return WireURL.parse(f"{scheme}://{host or authority}{target or own_target}")

    def _check_lease(self) -> None:
        lease = self._crawler.instance().lease
        lease.require(self._target, self._job)
        if self._connect_target is not self._target:
            lease.require(self._connect_target)

    def _list_limits(self) -> frozenset[Limit]:
        lease = self._crawler.instance().lease
        limits = frozenset(lease.list_limits(self._target))
        is_same_url = self._connect_target is self._target
        return limits if is_same_url else limits.union(lease.list_limits(self._connect_target))

    def _prepare(self, url: WireURL) -> dict[str, str]:
        user_agent, headers = self._crawler.conduct.user_agent, self._signed_headers
        if user_agent and "user-agent" in self._crawler.signed_headers:
            headers = headers | {"user-agent": user_agent}
        try:
            self._attempt = attempt = self._crawler.prepare(
                self._method,
                str(url),
                source_ip=_if_public(self.local_address),
                verbatim=True,
                headers=headers,
                slot=self._slot,
                job=self._job,
            )
        except SpoolError:
            self._spool_failed = True
            raise
        self.request_uuid = attempt.request_uuid
        if user_agent and "user-agent" not in headers:
            attempt.headers["User-Agent"] = user_agent
        return attempt.headers

    def _wait_for_slot(self) -> Steps:
        """Yield steps until it is the request's turn, and return its slot, or None to begin again."""
        instance, limits, deadline = self._crawler.instance(), self._list_limits(), self._deadline
        slot = instance.pacer.create_slot(
            self._target.host,
            instance.lease.conduct,
            self._crawl_delay,
            limits=limits,
            is_robots=self._is_for_rules,
            is_subresource=self._is_subresource,
        )
        with closing(slot.wait(self.max_host_wait, deadline, returns_later=self.returns_later)) as sleeps:
            for sleep in sleeps:
                yield sleep
                yield from self._wait_for_portal()
                if (limits, deadline) != (self._list_limits(), self._deadline):
                    return None
                if (
                    limits
                    and instance.pacer.turns.get_outage_seconds(uptime()) > self._crawler.max_portal_wait
                ):
                    raise NoTurn(f"{self.host} has a limit, and the portal gives no turns.")
        return slot

    def _require_time_left(self) -> None:
        if uptime() >= self._deadline:
            raise TurnTimeout(f"The robots.txt of {self.host} was not read before the timeout.")

    def _wait_for_portal(self) -> Steps:
        """Yield steps until there is a lease and, if the spool was full, room in it."""
        since = None
        while True:
            try:
                if self._crawler.is_inherited:
                    yield self._crawler.instance
                self._check_lease()
                if self._spool_failed:  # Test the spool before connecting to the site.
                    url = str(self._signed_url)
                    with suppress(NoTurn):
                        self._crawler.prepare(self._method, url, job=self._job, verbatim=True).cancel()
                    self._spool_failed = False
                if since:  # `max_portal_wait` bounds this wait instead, so that an outage costs no URL.
                    self._deadline += uptime() - since
                return
            except (NoLease, SpoolError) as refusal:
                # After SIGTERM the process is about to exit. Raising would make it drop its queued URLs.
                if isinstance(refusal, Closed) and not shutdown.is_terminating():
                    raise
                since = since or uptime()
                if (waited := uptime() - since) >= self._crawler.max_portal_wait:
                    raise
                _warn_once_a_minute(f"Requests are waiting. {refusal}", int(uptime() // 60))
            yield min(0.02 + waited, LONGEST_SLEEP)

    def _obey_robots(self) -> Steps:
        """Yield steps until the site's robots.txt is known, and raise if it forbids the request."""
        token = self._crawler.conduct.robots_token
        rules: Rules = yield from self._get_rules(token)
        # In the middle of a crawl, refusing at once would empty the site's whole queue over a short outage.
        while rules.failing_since and rules.expires - rules.failing_since <= self.max_host_wait:
            self._require_time_left()
            yield min(max(0, min(rules.expires, self._deadline) - uptime()), LONGEST_SLEEP)
            yield from self._wait_for_portal()
            rules = yield from self._get_rules(token)
        robots_url = f"{self._signed_url.scheme}://{self.host}{ROBOTS_PATH}"
        if rules.failure:
            raise RobotsUnavailable(f"{robots_url} {rules.failure}.", max(0, rules.expires - uptime()))
        # A server resolves dot segments, so the rules hold for that spelling too.
        urls = {str(self._signed_url), self._target.url}
        if not all(map(rules.allows, urls)):
            raise Disallowed(f"{robots_url} does not allow {token} to fetch {self._target.path or '/'}.")
        conduct, preferences = self._crawler.conduct, rules.get_preferences(*urls)
        if preferences.refuses_all(conduct.uses):
            raise UseRefused(
                f"{robots_url} refuses {self._target.path or '/'} for {', '.join(conduct.uses)}."
            )
        self._rules, self._preferences = rules, preferences
        self._crawl_delay = 0.0 if conduct.user_initiated else rules.crawl_delay

    def _get_rules(self, token: str) -> Steps:
        """Return the site's robots.txt rules from the cache, fetching them unless another request is."""
        cache, pause = self._crawler.instance().robots, 0.005
        site = robots.Site(self._target.host, self.connect_url[:2], self.host, token)
        while not (rules := cache.get(site)):
            if cache.start_fetch(site):
                try:
                    return (rules := (yield from self._fetch_rules(token)))
                finally:
                    cache.finish_fetch(site, rules)
            self._require_time_left()
            pause = min(pause * 1.5, LONGEST_SLEEP)
            yield max(0, min(pause, self._deadline - uptime()))
            yield from self._wait_for_portal()
        return rules

    def _fetch_rules(self, token: str) -> Steps:
        for _ in range(ROBOTS_TRIES):
            try:
                response = yield from self._fetch_robots()
            except (NoLease, SpoolError, HostPaused):
                raise
            except Exception as error:
                rules = Rules(token, failure=f"could not be fetched: {error!r}")
            else:
                rules = yield partial(Rules.read, token, response)
            if not rules.failure:
                break
        return rules

    def _fetch_robots(self) -> Steps:
        url = self._signed_url._replace(request_target=ROBOTS_PATH)
        for _ in range(1 + robots.MAX_REDIRECTS):
            same_site = url[:2] == self._signed_url[:2]
            connect_url = url._replace(authority=self.connect_url.authority) if same_site else url
            hop = Hop(self._crawler, "GET", str(connect_url), url.authority, job=self._job)
            hop._needs_robots, hop._is_for_rules, hop._deadline = False, True, self._deadline
            hop.max_host_wait, hop.returns_later = self.max_host_wait, self.returns_later
            response: RobotsResponse = yield hop
            if not (300 <= response.status < 400 and (location := response.header("Location"))):
                break
            url = WireURL.parse(join_url(str(url), location))
        return response


def _is_page(header: GetHeader) -> bool:
    # When a site's service worker passes a page's request on, only the mode still shows that it is one.
    is_navigation = (header("Sec-Fetch-Mode") or "").lower() == "navigate"
    return is_navigation or (header("Sec-Fetch-Dest") or "").lower() in PAGE_DESTINATIONS


def _read_signed_headers(crawler: Crawler, header: GetHeader) -> dict[str, str]:
    values = {name: value for name in crawler.signed_headers if (value := header(name)) is not None}
    try:
        return clean_headers(values)
    except ValueError as error:
        raise Unsignable(str(error)) from None


@lru_cache(maxsize=8)
def _warn_once_a_minute(message: str, minute: int) -> None:
    """Log a warning. The cache drops repeats of the same message and minute."""
    logger.warning("%s", message)


def _if_public(address: str | None) -> str | None:
    return address if address and is_public(ip_address(address)) else None
