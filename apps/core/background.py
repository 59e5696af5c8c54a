"""Background work. The database is the truth: a task only hastens what a periodic job would do anyway."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Task, shared_task
from django.db import transaction
from django.utils.module_loading import autodiscover_modules
from kombu.exceptions import OperationalError as BrokerError
from redis import RedisError

from apps.core import database, heartbeats

logger = logging.getLogger(__name__)


class Job:
    """Periodic work that never overlaps with itself, however many workers there are."""

    def __init__(self, work: Callable[[], None], every: float, in_full: Callable[[], None] | None) -> None:
        self.name = f"{work.__module__}.{work.__name__}"
        self.every = every
        self.work = work
        self.run_in_full: Callable[[], object] = in_full or self

        def run_unless_running() -> None:
            if self(wait=False):
                with suppress(RedisError):
                    heartbeats.note_finished(self.name)

        self.task: Task[[], None] = shared_task(name=self.name)(run_unless_running)

    def __call__(self, *, wait: bool = True) -> bool:
        """Whether it ran."""
        with database.lock(self.name, wait=wait) as won:
            if won:
                self.work()
        return won

    def hasten(self) -> None:
        enqueue(self.task)


_jobs: list[Job] = []


def periodic(
    *, seconds: float, in_full: Callable[[], None] | None = None
) -> Callable[[Callable[[], None]], Job]:
    """`in_full` is what `ucap-portal sweep` runs instead, for a job that does only what has fallen due."""

    def register(work: Callable[[], None]) -> Job:
        _jobs.append(Job(work, seconds, in_full))
        return _jobs[-1]

    return register


def periodic_jobs() -> list[Job]:
    autodiscover_modules("tasks")
    return _jobs


def enqueue(task: "Task[Any, None]", *arguments: str) -> None:
    """Queue a task once the current transaction commits."""

    def send() -> None:
        try:
            task.delay(*arguments)
        except BrokerError as error:
            logger.warning("Could not queue %s, so it waits for the next sweep: %s", task.name, error)

    transaction.on_commit(send, robust=True)
