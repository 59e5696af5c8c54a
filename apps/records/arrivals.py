"""Processes newly stored records in the background: adds them to the rollups, and checks them.

Ingest puts each batch on the `queue`, and any number of workers take from it at once. The job
`apps.exclusions.tasks.find_breaches` runs this, and supplies the check.
"""

import logging
from collections.abc import Callable

from django.db import connection, transaction
from django.dispatch import Signal

from apps.core.database.bulk_writes import bulk_write
from apps.records import domain_rollups, queue, retention, reuse, rollups, store
from apps.records.models import Arrival, QueuedBatch, Record
from apps.records.queue import QueuedRecord

# A step is one transaction, which on SQLite holds the only write lock. The longer it is, the more records
# share each write of a rollup.
_RECORDS_PER_STEP = {"sqlite": 5000, "postgresql": 20_000}

Check = Callable[[list[QueuedRecord]], None]

# Sent with `records`, once for each record, at the end of the transaction that counts it.
records_counted = Signal()

logger = logging.getLogger(__name__)


def roll_up_and_check(check: Check) -> None:
    """Add each queued record to the rollups exactly once, and call `check` on it until that succeeds.

    Records on which `check` raises stay counted, and are queued again in two halves, so that a bad record
    soon holds up no other.
    """
    steps = (
        (Arrival.objects.all(), _move_arrival_to_queue),
        (QueuedBatch.objects.filter(counted=False), lambda: _process_new_batches(check)),
        (QueuedBatch.objects.filter(counted=True), lambda: _retry_failed_batch(check)),
    )
    for waiting, step in steps:
        # Checking first means that an idle run never takes the write lock.
        while waiting.exists():
            with bulk_write(may_refuse=False):
                has_more = step()
            if not has_more:
                break


@transaction.atomic
def _process_new_batches(check: Check) -> bool:
    """Roll up and check some new batches. Return whether more may be waiting.

    Batches leave the queue in the transaction that counts them, so no crash loses or repeats one.
    """
    store.lock_maintenance(shared=True)
    records, has_more = queue.take_uncounted(_RECORDS_PER_STEP[connection.vendor])
    if not records:
        return False
    if reused := store.find_repeated_ids([record.request_uuid for record in records]):
        reuse.report_reused_ids(
            (record.request_uuid, record.crawler_class) for record in store.list_records_by_id(reused)
        )
    kept = _exclude_expired(records)
    rollups.add_records(kept)
    domain_rollups.add_records(kept)
    _check_or_requeue(check, records)
    # This comes last, because all workers add to the operator's totals, whose rows stay locked until commit.
    records_counted.send(Record, records=records)
    return has_more


@transaction.atomic
def _retry_failed_batch(check: Check) -> bool:
    """Check one requeued batch again. Return whether to go on: it passed, and no new batch is waiting."""
    store.lock_maintenance(shared=True)
    if not (records := queue.take_unchecked()):
        return False
    return _check_or_requeue(check, records) and not QueuedBatch.objects.filter(counted=False).exists()


@transaction.atomic
def _move_arrival_to_queue() -> bool:
    """Queue the records of the oldest `Arrival`. Return whether there was one."""
    store.lock_maintenance(shared=True)
    if not (arrival := Arrival.objects.select_for_update(skip_locked=True).order_by("pk").first()):
        return False
    stored = store.list_records_by_id(set(arrival.uuids))
    records = [QueuedRecord.from_model(row) for row in stored if row.received_at == arrival.received_at]
    queue.add(records, counted=arrival.counted)
    arrival.delete()
    return True


def _check_or_requeue(check: Check, records: list[QueuedRecord]) -> bool:
    """Check the records in a savepoint, and requeue them if that raises. Return whether it passed."""
    try:
        with transaction.atomic():
            check(records)
    except Exception:
        logger.exception("Could not check %d records. They will be tried again.", len(records))
        # The queue's copy of a record must not outlast the record.
        kept = _exclude_expired(records)
        for half in (kept[::2], kept[1::2]):
            queue.add(half, counted=True)
        return False
    return True


def _exclude_expired(records: list[QueuedRecord]) -> list[QueuedRecord]:
    first_day = store.midnight(retention.get_record_cutoff().date())
    return [record for record in records if record.timestamp >= first_day]
