"""Parses robots.txt (RFC 9309), and caches each site's rules. No I/O."""

import re
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

from protego import Protego

from ucap.crawler.clock import uptime

ROBOTS_PATH = "/robots.txt"
MAX_BYTES = 512 * 1024  # RFC 9309 asks for at least 500 KiB.
MAX_REDIRECTS = 5
FETCH_SECONDS = 30
RULES_SECONDS = 3600.0
FAILURE_SECONDS = 60.0
FETCH_LOCK_SECONDS = 120.0  # After this, another request takes over a fetch that is stuck.
CACHE_BYTES = 256 * 1024 * 1024
# Parsed rules take up to thirty times the memory of their text. These estimate it.
ENTRY_BYTES, LINE_BYTES, WILDCARD_BYTES = 1500, 350, 100

_AGENT_LINE = re.compile(r"^[ \t]*user[- ]?agent\b[ \t]*:?[ \t]*(\*?[\w-]*).*", re.IGNORECASE | re.MULTILINE)


class RobotsResponse(NamedTuple):
    """A response to a request for robots.txt. The body is undecoded, and may be cut after `MAX_BYTES`."""

    status: int
    header: Callable[[str], str | None]
    body: bytes


class Rules:
    """One site's rules for one product token."""

    def __init__(self, token: str, text: str = "", *, failure: str = "") -> None:
        def rewrite_agent_line(line: re.Match[str]) -> str:
            name = line[1].lower()
            return f"User-agent: {'*' if name == '*' else 'us' if name.strip('*') == token.lower() else 'x'}"

        self.failure = failure  # Why the site's rules are not known.
        self.failing_since: float | None = None  # Set only if the site's robots.txt used to work.
        lines = text.splitlines()
        self.size = ENTRY_BYTES + 2 * len(text) + LINE_BYTES * len(lines) + WILDCARD_BYTES * text.count("*")
        self.expires = uptime() + (FAILURE_SECONDS if failure else RULES_SECONDS)
        # Protego would give ExampleBot the group of "Example", and not that of "ExampleBot/1.0". So the
        # names are matched here, and rewritten to "us" for this crawler and "x" for any other.
        self._parsed = Protego.parse(_AGENT_LINE.sub(rewrite_agent_line, "\n".join(lines)))
        self.crawl_delay = self._parsed.crawl_delay("us") or 0.0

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
        if len(body) > MAX_BYTES:  # Half a line could allow more than the whole.
            body = body[: max(body.rfind(b"\n", 0, MAX_BYTES), body.rfind(b"\r", 0, MAX_BYTES), 0)]
        return cls(token, body.decode("utf-8-sig", "replace"))

    def allows(self, url: str) -> bool:
        return self._parsed.can_fetch(url, "us")


class RobotsCache:
    """An LRU cache of rules. On a miss, one request fetches while the others wait. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._rules: OrderedDict[Hashable, Rules] = OrderedDict()
        self._fetch_deadlines: dict[Hashable, float] = {}
        self._size = 0

    def get(self, site: Hashable) -> Rules | None:
        with self._lock:
            if (rules := self._rules.get(site)) is None or rules.expires <= uptime():
                return None
            self._rules.move_to_end(site)
            return rules

    def start_fetch(self, site: Hashable) -> bool:
        """Return whether the caller should fetch the rules. If so, it must call `finish_fetch`."""
        with self._lock:
            if self.get(site) or self._fetch_deadlines.get(site, 0) > uptime():
                return False
            self._fetch_deadlines[site] = uptime() + FETCH_LOCK_SECONDS
            return True

    def finish_fetch(self, site: Hashable, rules: Rules | None) -> None:
        """Store the rules, if there are any, and let other requests fetch again."""
        with self._lock:
            self._fetch_deadlines.pop(site, None)
            if rules is None:
                return
            if old := self._rules.pop(site, None):
                self._size -= old.size
                if rules.failure:
                    rules.failing_since = old.failing_since if old.failure else uptime()
            self._rules[site] = rules
            self._size += rules.size
            while self._size > CACHE_BYTES:
                self._size -= self._rules.popitem(last=False)[1].size
