"""Applies robots.txt (RFC 9309), and caches each site's rules. No I/O."""

import operator
import re
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import NamedTuple

from ucap import usage
from ucap.crawler import robots_lines, robots_paths
from ucap.crawler.clock import uptime
from ucap.crawler.robots_lines import Record
from ucap.crawler.robots_paths import PatternIndex
from ucap.usage import UNSTATED, Preferences

ROBOTS_PATH = "/robots.txt"
MAX_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.
MAX_REDIRECTS = 5
FETCH_SECONDS = 30
RULES_SECONDS = 3600.0
FAILURE_SECONDS = 60.0
FETCH_LOCK_SECONDS = 120.0  # After this, another request takes over a fetch that is stuck.
CACHE_BYTES = 256 * 1024 * 1024
ENTRY_BYTES = 1500  # What a site's rules take in memory, beside their patterns.
MAX_CRAWL_DELAY = 86400.0

_DELAY = re.compile(
    r"\+?(?:(?P<thousands>[1-9]\d{0,2}(?:,\d{3})+\b)|(?P<decimal>\d*[.,]?\d+))\s*(?P<unit>ms|milli|m|h|)"
)
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "": 1, "m": 60, "h": 3600}


class Site(NamedTuple):
    """What rules are cached under."""

    host: str  # as in `Target.host`
    connect_origin: tuple[str, ...]
    host_header: str
    token: str


class RobotsResponse(NamedTuple):
    """A response to a request for robots.txt. The body is undecoded, and may be cut after `MAX_BYTES`."""

    status: int
    header: Callable[[str], str | None]
    body: bytes


class Rules:
    """One site's rules for one product token."""

    def __init__(self, token: str, text: str = "", *, failure: str = "") -> None:
        self.failure = failure  # Why the site's rules are not known.
        self.failing_since: float | None = None  # Set only if the site's robots.txt used to work.
        self.expires = uptime() + (FAILURE_SECONDS if failure else RULES_SECONDS)
        self.is_outdated = False  # The site's owner has asked for the file to be read again.
        self.crawl_delay = 0.0
        # A URL must pass each of these, so a group that may not be ours can forbid but never allow.
        self._access: list[PatternIndex[bool]] = []
        self._preferences: list[PatternIndex[Preferences]] = []
        for records in robots_lines.select_records(text, token):
            self._add_records(records)
        self.size = ENTRY_BYTES + sum(index.size for index in self._access)
        self.size += sum(index.size for index in self._preferences)

    @classmethod
    def read(cls, token: str, response: RobotsResponse) -> "Rules":
        """Return the rules that a response gives. A 4xx other than 429 allows everything."""
        if 400 <= response.status < 500 and response.status != 429:
            return cls(token)
        if not 200 <= response.status < 300:
            return cls(token, failure=f"answered {response.status}")
        body = response.body
        if (coding := (response.header("Content-Encoding") or "").lower()) not in ("", "identity", "utf-8"):
            try:
                body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BYTES + 1)
            except zlib.error:
                return cls(token, failure=f"cannot be decoded as {coding!r}")
        text = robots_lines.decode(body[:MAX_BYTES])
        if len(body) > MAX_BYTES:  # Half a line could allow more than the whole.
            text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
        return cls(token, text)

    def allows(self, url: str) -> bool:
        spellings = robots_paths.list_spellings(url) if self._access else ()
        return ROBOTS_PATH in spellings or all(index.find(spellings, True) for index in self._access)

    def get_preferences(self, *urls: str) -> Preferences:
        """Return the usage preferences for a resource, which may have several URLs."""
        preferences = UNSTATED
        for index in self._preferences:
            for url in urls:
                preferences |= index.find(robots_paths.list_spellings(url), UNSTATED)
        return preferences

    def _add_records(self, records: list[Record]) -> None:
        access: list[tuple[str, bool]] = []
        stated: dict[str, list[tuple[str, Preferences]]] = {}
        for key, value in records:
            if key == "allow":
                access += [(pattern, True) for pattern in robots_paths.list_allowed_patterns(value)]
            elif key == "disallow":
                access += [(pattern, False) for pattern in robots_paths.list_disallowed_patterns(value)]
            elif key == "delay":
                self.crawl_delay = max(self.crawl_delay, _parse_delay(value))
            else:
                stated.setdefault(key, []).append(_parse_preference(key, value))
        if access:  # Of two rules that are equally long, Allow wins.
            self._access.append(PatternIndex(access, operator.or_))
        self._preferences += [PatternIndex(entries, operator.or_) for entries in stated.values()]


def _parse_delay(value: str) -> float:
    """Return the seconds in a Crawl-delay, which may have a unit or a decimal comma."""
    if not (match := _DELAY.match(value.lower())):
        return 0.0
    number = match["thousands"].replace(",", "") if match["thousands"] else match["decimal"].replace(",", ".")
    return min(float(number) * _UNIT_SECONDS[match["unit"]], MAX_CRAWL_DELAY)


def _parse_preference(key: str, value: str) -> tuple[str, Preferences]:
    """Return the pattern and the preferences of a Content-Usage or Content-Signal line."""
    path = value.split(maxsplit=1)[0] if value.startswith(("/", "*")) else ""
    parse = usage.parse_usage if key == "usage" else usage.parse_signal
    return robots_paths.normalise_pattern(path), parse(value.removeprefix(path))


class RobotsCache:
    """An LRU cache of rules. On a miss, one request fetches while the others wait. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._rules: OrderedDict[Site, Rules] = OrderedDict()
        self._fetch_deadlines: dict[Site, float] = {}
        self._outdated_fetches: set[Site] = set()
        self._size = 0

    def get(self, site: Site) -> Rules | None:
        with self._lock:
            if (rules := self._rules.get(site)) is None or rules.is_outdated or rules.expires <= uptime():
                return None
            self._rules.move_to_end(site)
            return rules

    def start_fetch(self, site: Site) -> bool:
        """Return whether the caller should fetch the rules. If so, it must call `finish_fetch`."""
        with self._lock:
            if self.get(site) or self._fetch_deadlines.get(site, 0) > uptime():
                return False
            self._fetch_deadlines[site] = uptime() + FETCH_LOCK_SECONDS
            return True

    def finish_fetch(self, site: Site, rules: Rules | None) -> None:
        """Store the rules, if there are any, and let other requests fetch again."""
        with self._lock:
            self._fetch_deadlines.pop(site, None)
            is_outdated = site in self._outdated_fetches
            self._outdated_fetches.discard(site)
            if rules is None:
                return
            rules.is_outdated = is_outdated
            if old := self._rules.pop(site, None):
                self._size -= old.size
                if rules.failure:
                    rules.failing_since = old.failing_since if old.failure else uptime()
            self._rules[site] = rules
            self._size += rules.size
            while self._size > CACHE_BYTES:
                self._size -= self._rules.popitem(last=False)[1].size

    def expire(self, hosts: Collection[str]) -> None:
        """Make these hosts' rules be fetched again. The hosts are those of `SyncReply.refresh_robots`."""
        if not hosts:
            return
        names = {host.removeprefix("*.").removeprefix("www.") for host in hosts}
        domains = tuple(host.removeprefix("*") for host in hosts if host.startswith("*."))

        def is_named(site: Site) -> bool:
            return site.host.removeprefix("www.") in names or site.host.endswith(domains)

        with self._lock:
            self._outdated_fetches.update(filter(is_named, self._fetch_deadlines))
            for site in filter(is_named, self._rules):
                self._rules[site].is_outdated = True
