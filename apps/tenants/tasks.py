"""Background checks of proofs, and periodic upkeep of tokens and invitations."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from uuid import UUID

from celery import Task, shared_task
from django.utils import timezone

from apps.core.jobs.fair_scheduler import FairScheduler, list_in_turns
from apps.core.jobs.scheduling import enqueue, periodic
from apps.tenants import actions
from apps.tenants.models import Authorization, Claim, Dispute, UsedNonce
from apps.tenants.models.claims import Challenged
from ucap.possession import FRESH_SECONDS

# A backlog, such as after an outage, is queued a little at a time.
CHECKS_PER_SWEEP = 200
# This limit keeps the worker's other threads free for exclusions and mail, however slowly sites answer.
_scheduler = FairScheduler(10, per_requester=4)
# The field that says whose turn a row's check uses.
_REQUESTERS: dict[type[Challenged], str] = {
    Authorization: "requester",
    Claim: "tenant",
    Dispute: "challenger__requester",
}


@shared_task
def check_authorization(uuid: str) -> None:
    _run_fairly(Authorization, uuid, actions.check_authorization)


@shared_task
def recheck_claim(uuid: str) -> None:
    _run_fairly(Claim, uuid, actions.recheck_claim_if_due)


@shared_task
def advance_dispute(uuid: str) -> None:
    _run_fairly(Dispute, uuid, actions.advance_dispute_if_due)


def _run_fairly(model: type[Challenged], uuid: str, check: Callable[[UUID], None]) -> None:
    """Run a row's check through the scheduler, in its requester's turn."""
    for who in model._default_manager.filter(pk=uuid).values_list(_REQUESTERS[model], flat=True):
        _scheduler.run(str(who), uuid, partial(check, UUID(uuid)))


_CHECKED: list[tuple[type[Challenged], "Task[[str], None]"]] = [
    (Authorization, check_authorization),
    (Claim, recheck_claim),
    (Dispute, advance_dispute),
]


def run_all_checks() -> None:
    """Run every scheduled check now, whether or not it is due."""
    for model, task in _CHECKED:
        booked = model._default_manager.filter(next_check_at__isnull=False)
        for uuid in list(booked.values_list("pk", flat=True)):
            booked.filter(pk=uuid).update(next_check_at=timezone.now())
            task(str(uuid))


@periodic(seconds=5, on_sweep=run_all_checks)
def run_due_checks() -> None:
    """Queue the checks of authorizations, claims and disputes that are due."""
    for model, task in _CHECKED:
        due = model._default_manager.filter(next_check_at__lte=timezone.now())
        for uuid in list_in_turns(due, _REQUESTERS[model], CHECKS_PER_SWEEP):
            enqueue(task, str(uuid))


@periodic(seconds=300)
def maintain_tokens() -> None:
    """Warn of tokens that will soon expire, and delete the nonces of expired signatures."""
    actions.send_token_expiry_warnings()
    # A signature is fresh for that long on either side of now, and nodes' clocks differ.
    UsedNonce.objects.filter(used_at__lt=timezone.now() - timedelta(seconds=10 * FRESH_SECONDS)).delete()


@periodic(seconds=3600)
def delete_expired_invitations() -> None:
    actions.delete_expired_invitations()
