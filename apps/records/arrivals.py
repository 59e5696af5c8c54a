"""Hands each newly stored record to a sweep, at least once, away from the ingest path."""

from collections import Counter
from collections.abc import Callable
from uuid import UUID

from apps.records import reuse, store
from apps.records.models import Arrival, Record

_BATCHES_PER_STEP = 100
_RECORDS_PER_STEP = 2000


def review(look: Callable[[list[Record]], None]) -> None:
    """Call `look` with the records that arrived since the last review, a step at a time."""
    waiting = Arrival.objects.order_by("pk")
    while arrivals := list(waiting[:_BATCHES_PER_STEP]):
        packed = b"".join(arrival.request_uuids for arrival in arrivals)
        uuids = [UUID(bytes=packed[start : start + 16]) for start in range(0, len(packed), 16)]
        for start in range(0, len(uuids), _RECORDS_PER_STEP):
            records = store.by_id(uuids[start : start + _RECORDS_PER_STEP])
            uses = Counter(record.request_uuid for record in records)
            if len(uses) < len(records):
                reuse.report((r.request_uuid, r.crawler_class) for r in records if uses[r.request_uuid] > 1)
            look(records)
        Arrival.objects.filter(pk__in=[arrival.pk for arrival in arrivals]).delete()
