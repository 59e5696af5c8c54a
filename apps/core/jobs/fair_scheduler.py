"""Shares a few of a worker's threads fairly among tasks that wait on other people's servers."""

import logging
import threading
from collections import Counter
from collections.abc import Callable

from django.db import close_old_connections

Work = Callable[[], None]

logger = logging.getLogger(__name__)


class FairScheduler:
    """Runs work in at most `max_running` of the calling threads, taking requesters in rotation.

    Other work waits in memory without a thread. If it is lost, a periodic job queues it again.
    """

    def __init__(self, max_running: int, per_requester: int) -> None:
        self._max_running, self._per_requester = max_running, per_requester
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, dict[str, Work]] = {}

    def run(self, requester: str, name: str, work: Work) -> None:
        """Queue `work`, replacing any of that name, then run queued work while there is a free slot."""
        with self._lock:
            self._waiting.setdefault(requester, {})[name] = work
        while item := self._take_next():
            requester, work = item
            try:
                work()
            except Exception:
                logger.exception("A check failed")
                close_old_connections()
            finally:
                with self._lock:
                    self._running -= Counter([requester])

    def _take_next(self) -> tuple[str, Work] | None:
        with self._lock:
            if self._running.total() >= self._max_running:
                return None
            requester = next(
                (each for each in self._waiting if self._running[each] < self._per_requester), None
            )
            if requester is None:
                return None
            queue = self._waiting.pop(requester)
            work = queue.pop(next(iter(queue)))
            if queue:
                self._waiting[requester] = queue  # Move this requester to the back.
            self._running[requester] += 1
            return requester, work
