"""Shares a few of a worker's threads fairly among tasks that wait on other people's servers."""

import logging
import threading
from collections import Counter
from collections.abc import Callable

from django.db import close_old_connections

Work = Callable[[], None]

logger = logging.getLogger(__name__)


class FairScheduler:
    """Work that finds no free lane waits here without a thread. If it is lost, the sweep brings it back."""

    def __init__(self, lanes: int, per_requester: int) -> None:
        self._lanes, self._per_requester = lanes, per_requester
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, dict[str, Work]] = {}

    def run(self, requester: str, name: str, work: Work) -> None:
        """Work of the same name waits only once."""
        with self._lock:
            self._waiting.setdefault(requester, {})[name] = work
        while turn := self._next():
            requester, work = turn
            try:
                work()
            except Exception:
                logger.exception("A check failed")
                close_old_connections()
            finally:
                with self._lock:
                    self._running -= Counter([requester])

    def _next(self) -> tuple[str, Work] | None:
        with self._lock:
            if self._running.total() >= self._lanes:
                return None
            requester = next(
                (each for each in self._waiting if self._running[each] < self._per_requester), None
            )
            if requester is None:
                return None
            queue = self._waiting.pop(requester)
            work = queue.pop(next(iter(queue)))
            if queue:
                self._waiting[requester] = queue  # At the back, behind everyone else.
            self._running[requester] += 1
            return requester, work
