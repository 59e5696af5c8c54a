"""Rules most URLs out of a large set of policies, without parsing them or searching the set."""

import re
from collections.abc import Collection

from ucap.urls import MAX_HOST_LENGTH

# A URL that the normaliser would leave as it is, at least up to the end of its first path segment.
_PLAIN = re.compile(
    r"https?://(?P<stem>(?P<host>(?:[a-z0-9-]++\.(?=[a-z0-9-]++\.))*+(?P<tail>[a-z0-9-]++\.[a-z][a-z0-9-]*+))"
    r"/(?!/)[A-Za-z0-9_.~,=+-]*+)(?:/[A-Za-z0-9_.~,=+/-]*+)?+(?:\?[!-~]*+)?"
).fullmatch
_PLACES_PER_KEY = 16
_SIZES = (2**16, 2**20, 2**24)


class Screen:
    """A Bloom filter of how scopes begin: a host, or a host and one path segment.

    It never forgets a scope. That, like any collision, only sends a URL on to the exact match.
    """

    def __init__(self, keys: Collection[str] = ()) -> None:
        """`keys` are those of `Scope`."""
        size = next((size for size in _SIZES if size > len(keys) * _PLACES_PER_KEY), _SIZES[-1])
        self.capacity = size // _PLACES_PER_KEY if size < _SIZES[-1] else float("inf")
        self._marks, self._mask = bytearray(size), size - 1
        # The last two labels of each domain.
        self._tails: set[str] = set()
        self._longest_url = MAX_HOST_LENGTH
        for key in keys:
            self.add(key)

    def add(self, key: str) -> None:
        _, has_scheme, place = key.partition("://")
        if has_scheme:
            stem = "/".join(place.split("/", 2)[:2])
            self._marks[hash(stem) & self._mask] |= _bit(stem)
        elif "." in key:
            self._tails.add(".".join(key.split(".")[-2:]))
        else:
            # A whole top-level domain is too rare to be worth a look at every URL.
            self._longest_url = 0

    def clears(self, url: str) -> bool:
        """True only if the URL is valid and no scope covers it."""
        plain = _PLAIN(url)
        if not plain or len(url) > self._longest_url or "/." in url or "xn--" in url:
            return False
        stem, host, tail = plain.groups()
        # Most places are empty, and then their bits need no working out.
        return not (
            ((bits := self._marks[hash(stem) & self._mask]) and bits & _bit(stem))
            or ((bits := self._marks[hash(host) & self._mask]) and bits & _bit(host))
            or tail in self._tails
        )


def _bit(stem: str) -> int:
    return 1 << (hash(stem) >> 24 & 7)
