from datetime import timedelta
from uuid import UUID

from celery import shared_task
from django.utils import timezone

from apps.core.background import enqueue, periodic
from apps.tenants.actions import disputes, enrollment, rechecks, tokens
from apps.tenants.models import Authorization, Claim, Dispute, UsedNonce
from ucap.possession import FRESH_SECONDS

# A backlog, such as after an outage, goes out a little at a time and leaves threads for other work.
CHECKS_PER_SWEEP = 200


@shared_task
def check_authorization(uuid: str) -> None:
    enrollment.check_authorization(UUID(uuid))


@shared_task
def recheck_claim(uuid: str) -> None:
    rechecks.recheck_if_due(UUID(uuid))


@shared_task
def advance_dispute(uuid: str) -> None:
    disputes.advance_if_due(UUID(uuid))


@periodic(seconds=5)
def run_due_checks() -> None:
    for rows, task in (
        (Authorization.objects.all(), check_authorization),
        (Claim.objects.all(), recheck_claim),
        (Dispute.objects.all(), advance_dispute),
    ):
        due = rows.filter(next_check_at__lte=timezone.now()).order_by("next_check_at", "created_at")
        for uuid in due.values_list("pk", flat=True)[:CHECKS_PER_SWEEP]:
            enqueue(task, str(uuid))


@periodic(seconds=300)
def tend_tokens() -> None:
    tokens.announce_expiries()
    # A signature is fresh for that long on either side of now, and nodes' clocks differ.
    UsedNonce.objects.filter(used_at__lt=timezone.now() - timedelta(seconds=10 * FRESH_SECONDS)).delete()
