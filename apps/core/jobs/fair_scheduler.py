"""Shares background work fairly among those who asked for it: a sweep's rows, and a worker's threads."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any

from django.db import close_old_connections
from django.db.models import QuerySet, Window
from django.db.models.functions import Random, RowNumber

Work = Callable[[], None]

logger = logging.getLogger(__name__)


def list_in_turns(rows: QuerySet[Any], requester: str, count: int) -> list[Any]:
    """Return up to `count` primary keys: one for each value of the field `requester`, then a second.

    Otherwise the order is random, so that rows which stay due cannot keep others out.
    """
    turn = Window(RowNumber(), partition_by=requester, order_by=Random())
    return list(rows.order_by(turn, "?").values_list("pk", flat=True)[:count])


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
