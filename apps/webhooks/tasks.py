"""Celery tasks and periodic jobs that send webhook messages."""

from functools import partial
from uuid import UUID

from celery import shared_task

from apps.core.jobs.fair_scheduler import FairScheduler, list_in_turns
from apps.core.jobs.scheduling import enqueue, periodic
from apps.webhooks import pauses, sending
from apps.webhooks.models import Pause

WEBHOOKS_PER_SWEEP = 200
# A webhook uses at most one thread and a tenant two, and the worker's other threads stay free for mail.
_scheduler = FairScheduler(4, per_requester=2)


def enqueue_sending(webhook: UUID) -> None:
    """Queue a task to send the webhook's due messages once the transaction commits."""
    enqueue(send_next, str(webhook))


@shared_task
def send_next(uuid: str) -> None:
    for tenant in sending.list_ready_webhooks().filter(pk=uuid).values_list("tenant", flat=True):
        _scheduler.run(str(tenant), uuid, partial(_send_and_requeue, UUID(uuid)))


def _send_and_requeue(uuid: UUID) -> None:
    """Send one message and queue another task, so that other webhooks are served in between."""
    if sending.send_next(uuid):
        enqueue_sending(uuid)


def send_all_due() -> None:
    """Send every due message in this thread, for `ucap-portal sweep`."""
    for uuid in list(sending.list_ready_webhooks().values_list("pk", flat=True)):
        while sending.send_next(uuid):
            pass


@periodic(seconds=5, on_sweep=send_all_due)
def send_due() -> None:
    """Queue a task for each ready webhook, for retries and for tasks that were lost."""
    for uuid in list_in_turns(sending.list_ready_webhooks(), "tenant", WEBHOOKS_PER_SWEEP):
        enqueue_sending(uuid)


@periodic(seconds=60)
def clean_up_webhooks() -> None:
    """Pause orphaned webhooks, and delete expired deliveries and former secrets."""
    pauses.pause_webhooks(pauses.list_orphaned_webhooks(), Pause.ACCESS_ENDED)
    sending.delete_expired_deliveries_and_secrets()
