# ruff: noqa: S608  (the only names put into SQL here come from models)
"""Inserts records, and fetches and redacts them by id."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import IntegrityError, connection, transaction
from psycopg.adapt import PyFormat

from apps.core.database.bulk_inserts import insert_rows
from apps.core.database.prepared import RowsBy
from apps.records import queue, rollups
from apps.records.models import Record, Tombstone, Trace
from apps.records.queue import QueuedRecord
from apps.records.store.cluster import split_by_shard
from apps.records.store.days import RECORDS, create_partitions, lock_expiry, lock_maintenance
from apps.records.targets import TARGET_HASH_BYTES, strip_to_origin

_records_by_id, _tombstones_by_id = RowsBy(Record, "request_uuid"), RowsBy(Tombstone, "request_uuid")


class NewRecord(NamedTuple):
    """The column values of a record that is about to be inserted."""

    request_uuid: str  # 32 hex digits, which both databases take
    timestamp: datetime
    site: str
    target_hash: bytes
    status: int | None
    method: str
    spelling: str
    path: str
    source_ip: str
    job: str


_NEW_FIELDS = (*NewRecord._fields, "crawler_class", "received_at")
_NEW_COLUMNS = ", ".join(f'"{name}"' for name in _NEW_FIELDS)
# The column types for COPY. In the binary format a UUID is just its bytes, so it is sent as bytea.
_WIRE_TYPES = ["bytea", "timestamptz", "text", "bytea", "int2", *["text"] * 6, "timestamptz"]


def insert_records(
    batch: list[NewRecord], days: set[date], crawler_class: str, received_at: datetime
) -> list[NewRecord]:
    """Insert the records that are not stored yet, and queue those to be counted.

    `days` are the records' days. Return the records whose id and time belong to a different request.
    """
    if not batch:
        return []
    create_partitions(RECORDS, days)
    with suppress(IntegrityError):
        _insert(batch, crawler_class, received_at)
        return []

    # Some are duplicates. Keep the first record for each id and time, and note its site and target hash.
    pending = {record[:2]: record for record in reversed(batch)}
    targets = {key: record[2:4] for key, record in pending.items()}

    def remove_already_stored() -> bool:
        count_before = len(pending)
        for row in list_records_by_id({UUID(uuid) for uuid, _ in pending}):
            if pending.pop(key := (row.request_uuid.hex, row.timestamp), None):
                targets[key] = (row.site, bytes(row.target_hash[:TARGET_HASH_BYTES]))
        return len(pending) < count_before

    remove_already_stored()
    while pending:
        try:
            _insert(pending.values(), crawler_class, received_at)
            break
        except IntegrityError:
            # Another node may have stored some meanwhile.
            if not remove_already_stored():
                raise
    # A redacted record has no hash to compare, so a resent line for the same site is taken to be it.
    return [record for record in batch if targets[record[:2]] not in (record[2:4], (record.site, b""))]


def list_records_by_id(uuids: Collection[UUID]) -> list[Record]:
    """Return the records with these ids, in order of arrival."""
    return sorted(_records_by_id(uuids), key=lambda row: (row.received_at, row.timestamp))


def list_traces_by_id(uuids: Collection[UUID]) -> list[Trace]:
    """Return the records with these ids, and the tombstones of the ids that have no record."""
    records = list_records_by_id(uuids)
    missing = set(uuids) - {record.request_uuid for record in records}
    return [*records, *_tombstones_by_id(missing)]


def find_repeated_ids(uuids: Collection[UUID]) -> list[UUID]:
    """Return those of the ids that have more than one record. It needs only the primary key's index."""
    # In order, neighbouring ids share their pages of the index.
    keys = sorted({uuid.hex for uuid in uuids})
    repeated = f"SELECT request_uuid FROM {RECORDS} WHERE request_uuid {{}} GROUP BY 1 HAVING count(*) > 1"
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # The planner expects each partition to match every key, and so would read them all whole.
            cursor.execute("SET LOCAL enable_seqscan = off")
            test, lists = "= ANY(%s::uuid[])", split_by_shard(f"{{{','.join(keys)}}}")
        else:
            test, lists = "IN (SELECT value FROM json_each(%s))", [msgspec.json.encode(keys).decode()]
        found: list[UUID] = []
        for ids in lists:
            cursor.execute(repeated.format(test), [ids])
            found += (UUID(str(key)) for (key,) in cursor.fetchall())
        return found


def redact_record(uuid: UUID) -> int:
    """Remove the path, address and job of the records with this id, and return how many rows had it.

    Call it within `permit_changes`.
    """
    lock_expiry()
    lock_maintenance()
    changed = 0
    for record in list_records_by_id([uuid]):
        row = Record.objects.filter(request_uuid=uuid, timestamp=record.timestamp)
        changed += row.update(
            spelling=strip_to_origin(record.url), path="/", source_ip="", job="", target_hash=b""
        )
        if not queue.replace(row.get()):
            rollups.remove_path_and_job(record)
    return changed + Tombstone.objects.filter(request_uuid=uuid).update(target_hash=b"")


@transaction.atomic
def _insert(records: Iterable[NewRecord], crawler_class: str, received_at: datetime) -> None:
    # The search indexes begin with the site or its domain, so this order keeps their writes close together.
    records = sorted(records, key=attrgetter("site"))
    rows = [(bytes.fromhex(record[0]), *record[1:], crawler_class, received_at) for record in records]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            statement = f"COPY {RECORDS} ({_NEW_COLUMNS}) FROM STDIN (FORMAT BINARY)"
            # Without this, psycopg picks a slower dumper for bytea that is written in Python.
            cursor.adapters.register_dumper(bytes, cursor.adapters.get_dumper(bytes, PyFormat.BINARY))
            with connection.wrap_database_errors, cursor.copy(statement) as copy:
                copy.set_types(_WIRE_TYPES)
                for row in rows:
                    copy.write_row(row)
        else:
            adapt = connection.ops.adapt_datetimefield_value
            shared = (crawler_class, adapt(received_at))
            values = [
                (record.request_uuid, adapt(record.timestamp), *record[2:], *shared) for record in records
            ]
            insert_rows(Record, _NEW_FIELDS, values)
    queue.add(msgspec.convert(rows, list[QueuedRecord]))
