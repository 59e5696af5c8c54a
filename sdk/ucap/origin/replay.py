"""Remembers what may be used only once."""

import threading
from collections import OrderedDict
from collections.abc import Callable

MAX_KEYS = 200_000  # About 35 MB. At 2,000 requests a second, that outlasts a signature of a minute.

ReplayStore = Callable[[str, int], bool]
"""`(mark, seconds)`: atomically remembers a mark for that long, and says whether it was new."""


class RecentKeys:
    """A `FirstUse` for one process. It forgets by count and not by time, so its memory is bounded."""

    def __init__(self, capacity: int = MAX_KEYS) -> None:
        self._capacity = capacity
        self._marks: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, mark: str) -> bool:
        return mark in self._marks

    def __call__(self, mark: str, seconds: int = 0) -> bool:
        with self._lock:
            if mark in self._marks:
                return False
            self._marks[mark] = None
            if len(self._marks) > self._capacity:
                self._marks.popitem(last=False)
            return True
