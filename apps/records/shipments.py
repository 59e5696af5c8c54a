"""Audits the batches that crawlers ship, with one entry for each sender and period.

A busy process ships a batch every second, and an entry for each would be most of the audit log.
"""

from datetime import UTC, datetime, timedelta
from itertools import groupby

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.database import locks, prepared
from apps.records.models import Shipment
from ucap.wire import IngestReply

PERIOD = timedelta(minutes=5)
_ROWS_PER_STEP = 5000


def create_shipment(sender: Actor, reply: IngestReply) -> None:
    """Store that a batch was shipped. Call it in the batch's transaction."""
    prepared.insert(
        Shipment(
            actor=sender.name,
            address=sender.address,
            accepted=reply.accepted,
            rejected=len(reply.rejected),
        )
    )


def audit_past_periods() -> None:
    """Replace the shipments of periods that have ended with audit entries."""
    now = timezone.now()
    period_start = now - (now - datetime.fromtimestamp(0, UTC)) % PERIOD
    past = Shipment.objects.filter(at__lt=period_start).order_by("actor", "address", "at")
    while shipments := list(past[:_ROWS_PER_STEP]):
        _replace_with_entries(shipments)
        locks.let_others_write()


@transaction.atomic
def _replace_with_entries(shipments: list[Shipment]) -> None:
    Shipment.objects.filter(pk__in=[shipment.pk for shipment in shipments]).delete()
    for (actor, address), group in groupby(shipments, lambda row: (row.actor, row.address)):
        batches = list(group)
        audit.record(
            Actor(actor, address),
            Event.API_CALL,
            f"POST {reverse('fleet_api:records')}",
            status=200,
            batches=len(batches),
            accepted=sum(batch.accepted for batch in batches),
            rejected=sum(batch.rejected for batch in batches),
            first=batches[0].at.isoformat(),
            last=batches[-1].at.isoformat(),
        )
