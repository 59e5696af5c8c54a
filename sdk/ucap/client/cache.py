"""A small cache whose entries expire."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

MAX_ENTRIES = 1000

Value = TypeVar("Value")


class TTLCache(Generic[Value]):
    """Keeps each value for its own number of seconds, and drops the oldest when full. Thread-safe."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._entries: OrderedDict[str, tuple[float, float, Value]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> Value | None:
        with self._lock:
            if (entry := self._entries.get(key)) and entry[0] <= self._clock() < entry[1]:
                return entry[2]
            self._entries.pop(key, None)
            return None

    def set(self, key: str, value: Value, seconds: float) -> None:
        if seconds > 0:
            with self._lock:
                now = self._clock()
                self._entries[key] = now, now + seconds, value
                if len(self._entries) > MAX_ENTRIES:
                    self._entries.popitem(last=False)

    def delete(self, key: str) -> None:
        with self._lock:
            self._entries.pop(key, None)
