"""The sweep over newly stored records, away from the ingest path."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from uuid import UUID

from django.db import transaction

from apps.core.database.bulk_writes import bulk_write
from apps.records import retention, reuse, rollups, store
from apps.records.models import Arrival, Record

_BATCHES_PER_STEP = 100
# A step is one transaction, which on SQLite holds the only write lock. It never splits a new batch.
_RECORDS_PER_STEP = 2000

Look = Callable[[list[Record]], None]

logger = logging.getLogger(__name__)


def review(look: Look) -> None:
    """Count the records that arrived since the last review, and call `look` with them, a step at a time.

    Records on which it fails go back in the queue in two halves, so a bad one is soon alone there.
    """
    for step, counted in ((_take_new, False), (_look_again, True)):
        # Asking first keeps an idle sweep off the write lock.
        while Arrival.objects.filter(counted=counted).exists():
            with bulk_write(may_refuse=False):
                has_more = step(look)
            if not has_more:
                break


@transaction.atomic
def _take_new(look: Look) -> bool:
    """Returns whether more may be waiting.

    Batches leave the queue in the transaction that counts them, so no crash loses or repeats one.
    """
    store.lock_maintenance()
    batches, size = [], 0
    for batch in Arrival.objects.filter(counted=False).order_by("pk")[:_BATCHES_PER_STEP]:
        batches.append(batch)
        if (size := size + batch.size) >= _RECORDS_PER_STEP:
            break
    new, namesakes = _take(batches)
    uses = Counter(record.request_uuid for record in namesakes)
    if len(uses) < len(namesakes):
        reuse.report_reused_ids(
            (r.request_uuid, r.crawler_class) for r in namesakes if uses[r.request_uuid] > 1
        )
    first_day = store.midnight(retention.get_record_cutoff().date())
    rollups.add_records([record for record in new if record.timestamp >= first_day])
    _look_or_put_back(look, new)
    return len(batches) == _BATCHES_PER_STEP or size >= _RECORDS_PER_STEP


@transaction.atomic
def _look_again(look: Look) -> bool:
    """Returns whether that went well, and no new batch is waiting: those come first."""
    store.lock_maintenance()
    records, _ = _take(list(Arrival.objects.filter(counted=True).order_by("pk")[:1]))
    return _look_or_put_back(look, records) and not Arrival.objects.filter(counted=False).exists()


def _take(batches: Sequence[Arrival]) -> tuple[list[Record], list[Record]]:
    """Removes the batches from the queue. Returns their records, and all records with those ids."""
    Arrival.objects.filter(pk__in=[batch.pk for batch in batches]).delete()
    arrived = {(uuid, batch.received_at) for batch in batches for uuid in batch.uuids}
    records = store.list_records_by_id({uuid for uuid, _ in arrived})
    return [record for record in records if (record.request_uuid, record.received_at) in arrived], records


def _look_or_put_back(look: Look, records: list[Record]) -> bool:
    try:
        with transaction.atomic():
            look(records)
    except Exception:
        logger.exception("Could not check %d records. They will be tried again.", len(records))
        _put_back(records)
        return False
    return True


def _put_back(records: list[Record]) -> None:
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
