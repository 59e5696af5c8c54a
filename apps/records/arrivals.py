"""Processes newly stored records in the background: adds them to the rollups, and checks them.

Ingest queues each batch as an `Arrival`. One pass does both steps, so that each record is read only once. The
job `apps.exclusions.tasks.find_breaches` runs it, and supplies the check.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal

from apps.core.database.bulk_writes import bulk_write
from apps.records import retention, reuse, rollups, store
from apps.records.models import Arrival, Record

_BATCHES_PER_STEP = 100
# A step is one transaction, which on SQLite holds the only write lock. It never splits a new batch.
_RECORDS_PER_STEP = 2000

Check = Callable[[list[Record]], None]

# Sent with `records`, once for each record, in the transaction that takes it off the queue.
records_counted = Signal()

logger = logging.getLogger(__name__)


def roll_up_and_check(check: Check) -> None:
    """Add each queued record to the rollups exactly once, and call `check` on it until that succeeds.

    Records on which `check` raises stay counted, and are queued again in two halves, so that a bad record
    soon holds up no other.
    """
    for step, counted in ((_process_new_batches, False), (_retry_failed_batch, True)):
        # Checking first means that an idle run never takes the write lock.
        while Arrival.objects.filter(counted=counted).exists():
            with bulk_write(may_refuse=False):
                has_more = step(check)
            if not has_more:
                break


@transaction.atomic
def _process_new_batches(check: Check) -> bool:
    """Roll up and check the oldest new batches. Return whether more may be waiting.

    Batches leave the queue in the transaction that counts them, so no crash loses or repeats one.
    """
    store.lock_maintenance()
    batches, size = [], 0
    for batch in Arrival.objects.filter(counted=False).order_by("pk")[:_BATCHES_PER_STEP]:
        batches.append(batch)
        if (size := size + batch.size) >= _RECORDS_PER_STEP:
            break
    new, with_same_ids = _dequeue(batches)
    uses = Counter(record.request_uuid for record in with_same_ids)
    if len(uses) < len(with_same_ids):
        reuse.report_reused_ids(
            (record.request_uuid, record.crawler_class)
            for record in with_same_ids
            if uses[record.request_uuid] > 1
        )
    first_day = store.midnight(retention.get_record_cutoff().date())
    rollups.add_records([record for record in new if record.timestamp >= first_day])
    records_counted.send(Record, records=new)
    _check_or_requeue(check, new)
    return len(batches) == _BATCHES_PER_STEP or size >= _RECORDS_PER_STEP


@transaction.atomic
def _retry_failed_batch(check: Check) -> bool:
    """Check one requeued batch again. Return whether to go on: it passed, and no new batch is waiting."""
    store.lock_maintenance()
    records, _ = _dequeue(list(Arrival.objects.filter(counted=True).order_by("pk")[:1]))
    return _check_or_requeue(check, records) and not Arrival.objects.filter(counted=False).exists()


def _dequeue(batches: Sequence[Arrival]) -> tuple[list[Record], list[Record]]:
    """Delete the batches from the queue. Return their records, and all stored records with the same ids."""
    Arrival.objects.filter(pk__in=[batch.pk for batch in batches]).delete()
    arrived = {(uuid, batch.received_at) for batch in batches for uuid in batch.uuids}
    records = store.list_records_by_id({uuid for uuid, _ in arrived})
    return [record for record in records if (record.request_uuid, record.received_at) in arrived], records


def _check_or_requeue(check: Check, records: list[Record]) -> bool:
    """Check the records in a savepoint, and requeue them if that raises. Return whether it passed."""
    try:
        with transaction.atomic():
            check(records)
    except Exception:
        logger.exception("Could not check %d records. They will be tried again.", len(records))
        _requeue_in_halves(records)
        return False
    return True


def _requeue_in_halves(records: list[Record]) -> None:
    by_batch: dict[datetime, dict[UUID, Record]] = defaultdict(dict)
    for record in records:
        by_batch[record.received_at][record.request_uuid] = record
    Arrival.objects.bulk_create(
        Arrival(
            request_uuids=b"".join(record.request_uuid.bytes for record in half),
            received_at=received_at,
            first_day=min(record.timestamp for record in half).date(),
            counted=True,
        )
        for received_at, batch in by_batch.items()
        for start in (0, 1)
        if (half := list(batch.values())[start::2])
    )
