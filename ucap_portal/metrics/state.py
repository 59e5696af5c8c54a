"""Gauges that are read from the database and Redis at each scrape, and so are the same on every node."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db import InterfaceError, OperationalError
from django.db.models import Min, QuerySet
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.registry import Collector
from redis import RedisError

from apps.cases.models.cases import OPEN, Case
from apps.core.database import checks
from apps.core.jobs import heartbeats
from apps.core.jobs.scheduling import last_heartbeat, periodic_jobs
from apps.core.models import Mail
from apps.crawlers import instances
from apps.exclusions.models import Breach, Policy, Status
from apps.records import queue
from apps.webhooks.models import Delivery


class PortalStateCollector(Collector):
    def collect(self) -> Iterator[Gauge]:
        up = Gauge("ucap_storage_up", "Whether this node reaches the store.", labels=["store"])
        for store, read in (("database", _database_gauges), ("redis", _job_gauges)):
            try:
                yield from read()
            except (OperationalError, InterfaceError, RedisError):
                up.add_metric([store], 0)
            else:
                up.add_metric([store], 1)
        yield up
        yield Gauge(
            "ucap_database_writable",
            "Whether this node can write to the database.",
            checks.find_write_failure() is None,
        )


def _database_gauges() -> Iterator[Gauge]:
    crawling = instances.list_leased()
    yield Gauge("ucap_crawler_instances", "Crawler processes that hold a lease.", crawling.count())
    yield Gauge(
        "ucap_ingest_lag_seconds",
        "The age of the oldest record that a running crawler has not shipped.",
        _age(crawling, "unshipped_since"),
    )
    yield Gauge(
        "ucap_unreviewed_batches", "Batches of records not yet checked for breaches.", queue.count_batches()
    )
    yield Gauge(
        "ucap_oldest_pending_exclusion_seconds",
        "How long the oldest pending exclusion has waited for the fleet.",
        _age(Policy.objects.filter(status=Status.PENDING), "updated_at"),
    )
    yield Gauge(
        "ucap_recent_breaches",
        "Requests sent under an active exclusion, found in the last day.",
        Breach.objects.filter(found_at__gt=timezone.now() - timedelta(days=1)).count(),
    )
    yield Gauge(
        "ucap_oldest_unsent_mail_seconds", "The age of the outbox.", _age(Mail.objects.all(), "created_at")
    )
    yield Gauge(
        "ucap_webhook_lag_seconds",
        "How long a message has been due for a receiver that is not failing.",
        _age(
            Delivery.objects.filter(due_at__isnull=False, webhook__paused="", webhook__failing_since=None),
            "due_at",
        ),
    )
    yield Gauge(
        "ucap_overdue_cases",
        "Open cases that are past a published deadline.",
        Case.objects.filter(OPEN, due_at__lt=timezone.now()).count(),
    )


def _job_gauges() -> Iterator[Gauge]:
    finished = heartbeats.last_finished()
    yield Gauge(
        "ucap_worker_heartbeat_age_seconds",
        "The time since any worker propagated exclusions.",
        time.time() - last_heartbeat(),
    )
    late = Gauge(
        "ucap_task_overdue_seconds", "How long ago the task should have finished again.", labels=["task"]
    )
    for job in periodic_jobs():
        # A task that has never finished is counted from when the first heartbeat of all was kept.
        if last := finished.get(job.name) or finished.get(heartbeats.FIRST):
            late.add_metric([job.name], max(0, time.time() - last - job.interval))
    yield late


def _age(rows: QuerySet[Any], field: str) -> float:
    oldest: datetime | None = rows.aggregate(oldest=Min(field))["oldest"]
    return max(0, (timezone.now() - oldest).total_seconds()) if oldest else 0
