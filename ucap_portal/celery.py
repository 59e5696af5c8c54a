"""The Celery application, and the worker with its scheduler."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery import Celery
from celery.beat import Scheduler, Service
from django.conf import settings
from redis import RedisError

from apps.core.jobs import heartbeats
from apps.core.jobs.scheduling import periodic_jobs

# Tasks wait on DNS, mail and the database, so threads serve as well as processes.
WORKER_THREADS = 24

# Celery puts the current folder first on the import path, where another project's `apps` would hide ours.
_import_path = list(sys.path)
app = Celery("ucap_portal")
sys.path[:] = _import_path
app.set_default()
app.conf.update(
    broker_url=settings.UCAP_REDIS_URL or "memory://localhost",
    # The health check replaces a connection that has stalled while waiting for a task.
    broker_transport_options={"socket_connect_timeout": 2, "socket_timeout": 5, "health_check_interval": 5}
    if settings.UCAP_REDIS_URL
    else {"polling_interval": 0.05},
    broker_connection_max_retries=None,
    broker_connection_retry_on_startup=True,
    # The sweeps redo lost tasks, so a caller never needs to wait for a broker that is down.
    task_publish_retry=False,
    task_ignore_result=True,
    worker_pool="threads",
    worker_concurrency=WORKER_THREADS,
    # With a limit, the thread pool stalls between polls while its acknowledgements wait.
    worker_prefetch_multiplier=0,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
_WORKER_OPTIONS: dict[str, Any] = {"without_gossip": True, "without_heartbeat": True, "without_mingle": True}


class SharedScheduler(Scheduler):
    """A scheduler that runs in every worker. The first to find a task due queues it for all."""

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        # Without Redis there is no queue either, and the worker has already said so.
        with suppress(RedisError):
            if heartbeats.claim_period(entry.name, entry.schedule.seconds):
                super().apply_entry(entry, producer)


def run_worker() -> int:
    """Run a worker until a signal stops it, and return its exit status."""
    _start_scheduler()
    worker: Any = app.Worker(quiet=True, **_WORKER_OPTIONS)
    worker.start()
    return int(worker.exitcode or 0)


def start_embedded_worker() -> Callable[[], None]:
    """Start a worker in this process, the only one that can see a `memory://` queue.

    Returns a function that stops it. Call that before exiting, or the worker will go on giving tasks to
    a thread pool that Python has shut down.
    """
    scheduler = _start_scheduler()
    worker: Any = app.WorkController(**_WORKER_OPTIONS)
    threading.Thread(target=worker.start, name="worker", daemon=True).start()

    def stop() -> None:
        scheduler.stop(wait=True)
        worker.stop()

    return stop


def _start_scheduler() -> Service:
    for job in periodic_jobs():
        app.add_periodic_task(job.interval, job.task.s(), name=job.name, expires=max(job.interval, 5))
    scheduler = Service(app, scheduler_cls=SharedScheduler)
    threading.Thread(target=scheduler.start, name="scheduler", daemon=True).start()
    return scheduler
