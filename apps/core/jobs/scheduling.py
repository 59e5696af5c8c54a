"""Periodic jobs and queued tasks.

All pending work is in the database. A queued task only does sooner what a periodic job would do anyway.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

from celery import Task, shared_task
from django.db import transaction
from django.utils.module_loading import autodiscover_modules
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from apps.core.database import locks
from apps.core.jobs import heartbeats

# How long a job may hold its lock without a statement, before its worker is presumed dead.
# An ordinary job may be waiting for a mail server or parsing a log. An urgent one only uses the database.
MAX_IDLE_SECONDS = 300
URGENT_MAX_IDLE_SECONDS = 15

logger = logging.getLogger(__name__)


class Job:
    """Periodic work that never overlaps with itself, however many workers there are, unless `parallel`."""

    def __init__(
        self,
        work: Callable[[], None],
        interval: float,
        on_sweep: Callable[[], None] | None,
        urgent: bool,
        parallel: bool,
    ) -> None:
        self.name = f"{work.__module__}.{work.__name__}"
        self.interval = interval
        self.urgent = urgent
        self.work = work
        self.run_for_sweep: Callable[[], None] = on_sweep or self

        # A second thread of one process would only compete with the first for the interpreter.
        running_here = threading.Lock()

        def run_unless_running() -> None:
            if not running_here.acquire(blocking=False):
                return
            try:
                with self._lock(wait=False, shared=parallel) as acquired:
                    if acquired:
                        self.work()
                        with suppress(RedisError):
                            heartbeats.record_finished(self.name)
            finally:
                running_here.release()

        self.task: Task[[], None] = shared_task(name=self.name)(run_unless_running)

    def __call__(self) -> None:
        """Run the job in this thread, after any run that is under way."""
        with self._lock(wait=True):
            self.work()

    def enqueue(self) -> None:
        """Queue a run for when the current transaction commits, instead of waiting for the next period."""
        enqueue(self.task)

    def _lock(self, *, wait: bool, shared: bool = False) -> AbstractContextManager[bool]:
        max_idle_seconds = URGENT_MAX_IDLE_SECONDS if self.urgent else MAX_IDLE_SECONDS
        return locks.lock(self.name, wait=wait, shared=shared, max_idle_seconds=max_idle_seconds)


_jobs: list[Job] = []


def periodic(
    *,
    seconds: float,
    on_sweep: Callable[[], None] | None = None,
    urgent: bool = False,
    parallel: bool = False,
) -> Callable[[Callable[[], None]], Job]:
    """Register a periodic job.

    `on_sweep` is what `ucap-portal sweep` runs instead, for a job that does only what has fallen due.
    An `urgent` job is soon taken over from a dead worker, and the heartbeat fails while it does not run.
    A `parallel` job runs in several workers at once, if it lasts beyond its period, and must divide its work.
    """

    def register(work: Callable[[], None]) -> Job:
        _jobs.append(Job(work, seconds, on_sweep, urgent, parallel))
        return _jobs[-1]

    return register


def periodic_jobs() -> list[Job]:
    """Return the periodic jobs of every app."""
    autodiscover_modules("tasks")
    return _jobs


def last_heartbeat() -> float:
    """Return the Unix time by which every urgent job had last finished, or 0 if one never has."""
    finished = heartbeats.last_finished()
    return min(finished.get(job.name, 0) for job in periodic_jobs() if job.urgent)


def enqueue(task: "Task[Any, None]", *arguments: str) -> None:
    """Queue a task once the current transaction commits."""

    def send() -> None:
        try:
            task.delay(*arguments)
        except (BrokerError, RedisError) as error:
            logger.warning("Could not queue %s, so it waits for the next sweep: %s", task.name, error)

    transaction.on_commit(send, robust=True)
