# ruff: noqa: S608  (the only name put into SQL here comes from a model)
"""The queue of stored records that wait to be counted and checked. `arrivals.py` empties it.

It holds copies of the records, so that they need not be read back. It is divided into shards by domain. One
worker at a time counts a shard, so workers never wait for each other's rollups.
"""

import random
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime, time
from functools import lru_cache
from uuid import UUID

import msgspec
from django.db import connection
from django.db.models import Min

from apps.core.database import locks, prepared
from apps.core.database.bulk_inserts import insert_rows
from apps.records.models import Arrival, QueuedBatch, Record
from apps.tenants import sites

# This many workers can count at once. Change it only with a migration that divides the queue anew.
SHARDS = 16
_BATCHES_PER_SHARD = 500
_LIST_OLDEST = (
    f"SELECT id, size FROM {QueuedBatch._meta.db_table} WHERE shard = %s AND NOT counted "
    f"ORDER BY id LIMIT {_BATCHES_PER_SHARD}"
)


class QueuedRecord(msgspec.Struct, array_like=True, gc=False):
    """A record's fields, which are far quicker to load than a model. Their order is the stored format."""

    request_uuid: UUID
    timestamp: datetime
    site: str
    target_hash: bytes
    status: int | None
    method: str
    spelling: str
    path: str
    source_ip: str
    job: str
    crawler_class: str
    received_at: datetime

    @classmethod
    def from_model(cls, record: Record) -> "QueuedRecord":
        return msgspec.convert(record, cls, from_attributes=True)

    def to_model(self) -> Record:
        return Record(**msgspec.structs.asdict(self))

    @property
    def redacted(self) -> bool:
        return not self.target_hash


_encode = msgspec.msgpack.Encoder(uuid_format="bytes").encode
_decode = msgspec.msgpack.Decoder(list[QueuedRecord]).decode


def add(records: Iterable[QueuedRecord], *, counted: bool = False) -> None:
    """Queue records. Call it in the transaction that stores them, or that took them off the queue."""
    parts: dict[tuple[int, datetime], list[QueuedRecord]] = defaultdict(list)
    for record in records:
        parts[_get_shard(record.site), record.received_at].append(record)
    adapt = connection.ops.adapt_datetimefield_value
    rows = [
        (shard, adapt(at), " ".join({record.site for record in part}), len(part), counted, _encode(part))
        for (shard, at), part in parts.items()
    ]
    insert_rows(QueuedBatch, ("shard", "received_at", "sites", "size", "counted", "records"), rows)


def take_uncounted(limit: int) -> tuple[list[QueuedRecord], bool]:
    """Remove about `limit` records from shards that no other worker has, and lock those until commit.

    Return the records, and whether more may be waiting.
    """
    keys, size, has_more = [], 0, False
    # In a fixed order, a backlog in the first shard would hold up all the others.
    for shard in random.sample(range(SHARDS), SHARDS):
        if not locks.try_lock_until_commit(f"record-queue-{shard}"):
            continue
        batches = prepared.fetch_all(_LIST_OLDEST, [shard])
        has_more |= len(batches) == _BATCHES_PER_SHARD
        for key, batch_size in batches:
            keys.append(key)
            if (size := size + batch_size) >= limit:
                return _take(keys), True
    return _take(keys), has_more


def take_unchecked() -> list[QueuedRecord]:
    """Remove and return the oldest batch whose check failed, of those that no other worker has."""
    failed = QueuedBatch.objects.filter(counted=True).select_for_update(skip_locked=True)
    return _take(list(failed.order_by("pk").values_list("pk", flat=True)[:1]))


def replace(record: Record) -> bool:
    """Replace the queue's copy of a record, if it has one. Return whether it has yet to be counted.

    The caller must hold `store.lock_maintenance`.
    """
    for batch in QueuedBatch.objects.filter(shard=_get_shard(record.site), received_at=record.received_at):
        records = _decode(batch.records)
        for index, queued in enumerate(records):
            if (queued.request_uuid, queued.timestamp) == record.pk:
                records[index] = QueuedRecord.from_model(record)
                QueuedBatch.objects.filter(pk=batch.pk).update(records=_encode(records))
                return not batch.counted
    older = Arrival.objects.filter(received_at=record.received_at, counted=False)
    return any(record.request_uuid in arrival.uuids for arrival in older)


def count_batches() -> int:
    """Return how many of the crawlers' batches have records that are not yet checked."""
    return QueuedBatch.objects.values("received_at").distinct().count() + Arrival.objects.count()


def list_uncounted_sites(domains: Collection[str]) -> set[str]:
    """Return the origins under these domains that have records which are not yet in the rollups."""
    # The older queue is read first, so that a batch which moves on meanwhile is not missed.
    found: set[str] = set()
    if day := Arrival.objects.filter(counted=False).aggregate(day=Min("first_day"))["day"]:
        recent = Record.objects.filter(
            sites.within_any(domains), timestamp__gte=datetime.combine(day, time(), UTC)
        )
        found.update(recent.values_list("site", flat=True).distinct())
    prefixes = tuple(domains)
    batches = QueuedBatch.objects.filter(counted=False, shard__in=set(map(_get_shard, domains)))
    for text in batches.values_list("sites", flat=True):
        found.update(site for site in text.split() if site.startswith(prefixes))
    return found


def _take(keys: Sequence[int]) -> list[QueuedRecord]:
    batches = QueuedBatch.objects.filter(pk__in=keys)
    records = [record for encoded in batches.values_list("records", flat=True) for record in _decode(encoded)]
    batches.delete()
    return records


@lru_cache(maxsize=65_536)
def _get_shard(site: str) -> int:
    """Return a site's shard, by the last two labels of its host, so that a domain's hosts are together."""
    return zlib.crc32(".".join(site.split(".", 2)[:2]).encode()) % SHARDS
