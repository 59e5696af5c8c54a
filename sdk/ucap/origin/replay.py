"""Remembers request ids and nonces, to detect replays."""

import threading
from collections import OrderedDict
from collections.abc import Callable

MAX_KEYS = 200_000  # About 35 MB. At 2,000 requests a second, that outlasts a signature of a minute.

ReplayStore = Callable[[str, int], bool]
"""Takes `(key, seconds)`, atomically stores the key for that long, and returns whether it was new."""


class RecentKeys:
    """The most recently added keys. It evicts by count and not by time, so its memory is bounded."""

    def __init__(self, capacity: int = MAX_KEYS) -> None:
        self._capacity = capacity
        self._keys: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def add(self, key: str, seconds: int = 0) -> bool:
        """Store the key, and return whether it was new. `seconds` is only there to fit `ReplayStore`."""
        with self._lock:
            if key in self._keys:
                return False
            self._keys[key] = None
            if len(self._keys) > self._capacity:
                self._keys.popitem(last=False)
            return True
