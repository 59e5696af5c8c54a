from functools import partial
from uuid import UUID

from celery import shared_task

from apps.core.jobs.fair_scheduler import FairScheduler
from apps.core.jobs.scheduling import enqueue, periodic
from apps.webhooks import pauses, sending
from apps.webhooks.models import Pause

WEBHOOKS_PER_SWEEP = 200
# One webhook takes one lane at most, and one tenant two. The worker's other threads stay free for mail.
_lanes = FairScheduler(4, per_requester=2)


def hasten(webhook: UUID) -> None:
    enqueue(send_next, str(webhook))


@shared_task
def send_next(uuid: str) -> None:
    for tenant in sending.ready().filter(pk=uuid).values_list("tenant", flat=True):
        _lanes.run(str(tenant), uuid, partial(_take_turn, UUID(uuid)))


def _take_turn(uuid: UUID) -> None:
    """One message, and then to the back of the queue."""
    if sending.send_next(uuid):
        hasten(uuid)


def send_all_due() -> None:
    for uuid in list(sending.ready().values_list("pk", flat=True)):
        while sending.send_next(uuid):
            pass


@periodic(seconds=5, in_full=send_all_due)
def send_due() -> None:
    for uuid in sending.ready().order_by("?").values_list("pk", flat=True)[:WEBHOOKS_PER_SWEEP]:
        hasten(uuid)


@periodic(seconds=60)
def tend_webhooks() -> None:
    pauses.pause(pauses.orphans(), Pause.ACCESS_ENDED)
    sending.forget_old()
