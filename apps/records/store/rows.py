# ruff: noqa: S608  (the only names put into SQL here come from models)
"""Records by id: storing, fetching and redacting them."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime
from operator import attrgetter
from typing import NamedTuple
from uuid import UUID

from django.db import IntegrityError, connection, transaction
from psycopg.adapt import PyFormat

from apps.core.database import prepared
from apps.core.database.prepared import RowsBy
from apps.records import rollups
from apps.records.models import Arrival, Record, Tombstone, Trace
from apps.records.store.days import RECORDS, create_partitions, lock_expiry, lock_maintenance
from apps.records.targets import strip_to_origin

_records_by_id, _tombstones_by_id = RowsBy(Record, "request_uuid"), RowsBy(Tombstone, "request_uuid")


class NewRecord(NamedTuple):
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


_NEW_COLUMNS = ", ".join(f'"{name}"' for name in (*NewRecord._fields, "crawler_class", "received_at"))
# In binary, a UUID is just its bytes.
_WIRE_TYPES = ["bytea", "timestamptz", "text", "bytea", "int2", *["text"] * 6, "timestamptz"]
# `executemany` gives up the interpreter at each row, and waits milliseconds for it if another thread is busy.
_SQLITE_INSERT_ROWS = 250


def insert_records(
    batch: list[NewRecord], days: set[date], crawler_class: str, received_at: datetime
) -> list[NewRecord]:
    """Store what is new, and queue just that for the sweep. `days` are those of the records.

    Returns the records whose id and time belong to another request.
    """
    if not batch:
        return []
    create_partitions(RECORDS, days)
    with suppress(IntegrityError):
        _insert(batch, crawler_class, received_at, min(days))
        return []

    first = {record[:2]: record for record in reversed(batch)}
    targets = {key: record[2:4] for key, record in first.items()}

    def leave_out_stored() -> bool:
        waiting = len(first)
        for row in list_records_by_id({UUID(uuid) for uuid, _ in first}):
            if first.pop(key := (row.request_uuid.hex, row.timestamp), None):
                targets[key] = (row.site, bytes(row.target_hash))
        return len(first) < waiting

    leave_out_stored()
    while first:
        try:
            _insert(first.values(), crawler_class, received_at, min(days))
            break
        except IntegrityError:
            # Another node may have stored some meanwhile.
            if not leave_out_stored():
                raise
    # A redacted record has no hash left, and the line that comes again is taken to be its own.
    return [record for record in batch if targets[record[:2]] not in (record[2:4], (record.site, b""))]


def list_records_by_id(uuids: Collection[UUID]) -> list[Record]:
    """In order of arrival."""
    return sorted(_records_by_id(uuids), key=lambda row: (row.received_at, row.timestamp))


def list_traces_by_id(uuids: Collection[UUID]) -> list[Trace]:
    records = list_records_by_id(uuids)
    missing = set(uuids) - {record.request_uuid for record in records}
    return [*records, *_tombstones_by_id(missing)]


def redact_record(uuid: UUID) -> int:
    """Call this under `permit_changes`. Returns how many rows held the id."""
    lock_expiry()
    lock_maintenance()
    changed = 0
    for record in list_records_by_id([uuid]):
        waiting = Arrival.objects.filter(received_at=record.received_at, counted=False)
        if not any(uuid in arrival.uuids for arrival in waiting):
            rollups.remove_path_and_job(record)
        changed += Record.objects.filter(request_uuid=uuid, timestamp=record.timestamp).update(
            spelling=strip_to_origin(record.url), path="/", source_ip="", job="", target_hash=b""
        )
    return changed + Tombstone.objects.filter(request_uuid=uuid).update(target_hash=b"")


@transaction.atomic
def _insert(records: Iterable[NewRecord], crawler_class: str, received_at: datetime, first_day: date) -> None:
    # Three of the four indexes begin with the site, so in this order each is walked once.
    records = sorted(records, key=attrgetter("site"))
    uuids = [bytes.fromhex(record.request_uuid) for record in records]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            statement = f"COPY {RECORDS} ({_NEW_COLUMNS}) FROM STDIN (FORMAT BINARY)"
            # Left to choose by type, psycopg takes one that is written in Python.
            cursor.adapters.register_dumper(bytes, cursor.adapters.get_dumper(bytes, PyFormat.BINARY))
            with connection.wrap_database_errors, cursor.copy(statement) as copy:
                copy.set_types(_WIRE_TYPES)
                for uuid, record in zip(uuids, records, strict=True):
                    copy.write_row((uuid, *record[1:], crawler_class, received_at))
        else:
            adapt = connection.ops.adapt_datetimefield_value
            shared = (crawler_class, adapt(received_at))
            rows = [
                (record.request_uuid, adapt(record.timestamp), *record[2:], *shared) for record in records
            ]
            marks = f"({', '.join(['%s'] * len(_WIRE_TYPES))})"
            for start in range(0, len(rows), _SQLITE_INSERT_ROWS):
                some = rows[start : start + _SQLITE_INSERT_ROWS]
                statement = f"INSERT INTO {RECORDS} ({_NEW_COLUMNS}) VALUES {', '.join([marks] * len(some))}"
                cursor.execute(statement, [value for row in some for value in row])
    prepared.insert(Arrival(request_uuids=b"".join(uuids), received_at=received_at, first_day=first_day))
