"""The sweep over newly stored records, away from the ingest path."""

from collections import Counter
from collections.abc import Callable
from datetime import datetime
from uuid import UUID

from django.db import transaction

from apps.core import database
from apps.records import retention, reuse, rollups, store
from apps.records.models import Arrival, Record

_BATCHES_PER_STEP = 100
# A step is one transaction, which on SQLite holds the only write lock. It never splits a batch.
_RECORDS_PER_STEP = 2000


def review(look: Callable[[list[Record]], None]) -> None:
    """Count the records that arrived since the last review, and call `look` with them, a step at a time."""
    # Looking first keeps an idle sweep off the write lock.
    while Arrival.objects.exists() and _step(look):
        database.let_others_write()


@transaction.atomic
def _step(look: Callable[[list[Record]], None]) -> bool:
    """Returns whether more may be waiting.

    Batches leave the queue in the transaction that counts them, so no crash loses or repeats one.
    """
    store.take_turn()
    taken: list[int] = []
    arrived: set[tuple[UUID, datetime]] = set()
    for arrival in Arrival.objects.order_by("pk")[:_BATCHES_PER_STEP]:
        taken.append(arrival.pk)
        arrived.update((uuid, arrival.received_at) for uuid in arrival.uuids)
        if len(arrived) >= _RECORDS_PER_STEP:
            break

    records = store.by_id({uuid for uuid, _ in arrived})
    uses = Counter(record.request_uuid for record in records)
    if len(uses) < len(records):
        reuse.report((r.request_uuid, r.crawler_class) for r in records if uses[r.request_uuid] > 1)
    new = [record for record in records if (record.request_uuid, record.received_at) in arrived]
    first_day = store.midnight(retention.oldest_served().date())
    rollups.add([record for record in new if record.timestamp >= first_day])
    look(new)
    Arrival.objects.filter(pk__in=taken).delete()
    return len(taken) == _BATCHES_PER_STEP or len(arrived) >= _RECORDS_PER_STEP
