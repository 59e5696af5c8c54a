"""Keeps schedules and pauses in the embedded portal's one process."""

import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from itertools import takewhile

from apps.crawlers.turns.allocation import IDLE_SECONDS, Schedule, Snapshot
from apps.crawlers.turns.stores import KEPT_PAUSES, Allocate, Allocation, PausePage, list_unfinished
from ucap.turn_messages import Pause


class MemoryStore:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._started_at = self._swept_at = clock()
        self._epoch = str(secrets.randbits(48))
        self._schedules: dict[str, Schedule] = {}
        self._pause_count = 0
        self._pauses: dict[str, deque[tuple[int, float, Pause]]] = defaultdict(
            lambda: deque(maxlen=KEPT_PAUSES)
        )

    def reserve(self, keys: list[str], allocate: Allocate) -> Allocation:
        with self._lock:
            if (now := self._clock()) > self._swept_at + IDLE_SECONDS:
                self._swept_at = now
                self._schedules = {
                    key: each for key, each in self._schedules.items() if each.expires_at > now
                }
            return Allocation(allocate(Snapshot(self._schedules, now, self._started_at)), self._epoch)

    def add_pauses(self, crawler_class: str, pauses: list[Pause]) -> None:
        with self._lock:
            for pause in pauses:
                self._pause_count += 1
                self._pauses[crawler_class].append((self._pause_count, self._clock(), pause))

    def list_pauses(self, crawler_class: str, cursor: str) -> PausePage:
        epoch, _, number = cursor.partition("-")
        seen = int(number) if epoch == self._epoch else 0
        with self._lock:
            new = takewhile(lambda entry: entry[0] > seen, reversed(self._pauses[crawler_class]))
            pauses = list_unfinished([entry[1:] for entry in new][::-1], self._clock())
            return PausePage(pauses, f"{self._epoch}-{self._pause_count}")
