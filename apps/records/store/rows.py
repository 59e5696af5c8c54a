# ruff: noqa: S608  (the only names put into SQL here come from models)
"""Records by id: storing, fetching and redacting them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db import IntegrityError, connection, transaction

from apps.core.prepared import RowsBy
from apps.records import rollups
from apps.records.models import Arrival, Record, Tombstone, Trace
from apps.records.store.days import RECORDS, create_partitions, take_turn
from apps.records.targets import bare_url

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


def add(records: Sequence[NewRecord], crawler_class: str, received_at: datetime) -> list[NewRecord]:
    """Store what is new, and queue just that for the sweep.

    Returns the records whose id and time belong to another request already.
    """
    days = {record.timestamp.date() for record in records}
    create_partitions(RECORDS, days)
    clashes: list[NewRecord] = []
    while records:
        try:
            with transaction.atomic():
                _insert(records, crawler_class, received_at)
                Arrival.objects.create(
                    request_uuids=bytes.fromhex("".join([record.request_uuid for record in records])),
                    received_at=received_at,
                    first_day=min(days),
                )
            break
        except IntegrityError:
            found = by_id({UUID(record.request_uuid) for record in records})
            stored = {
                (row.request_uuid.hex, row.timestamp): (row.site, bytes(row.target_hash)) for row in found
            }
            repeated = [record for record in records if record[:2] in stored]
            if not repeated:
                raise
            # A redacted record has no hash left, and the line that comes again is taken to be its own.
            clashes += [r for r in repeated if stored[r[:2]] not in (r[2:4], (r.site, b""))]
            records = [record for record in records if record[:2] not in stored]
    return clashes


def by_id(uuids: Collection[UUID]) -> list[Record]:
    """In order of arrival."""
    return sorted(_records_by_id(uuids), key=lambda row: (row.received_at, row.timestamp))


def traces_by_id(uuids: Collection[UUID]) -> list[Trace]:
    records = by_id(uuids)
    missing = set(uuids) - {record.request_uuid for record in records}
    return [*records, *_tombstones_by_id(missing)]


def redact(uuid: UUID) -> int:
    """Call this under `permit_changes`. Returns how many rows held the id."""
    take_turn()
    changed = 0
    for record in by_id([uuid]):
        waiting = Arrival.objects.filter(received_at=record.received_at)
        if not any(uuid in arrival.uuids for arrival in waiting):
            rollups.forget_details(record)
        changed += Record.objects.filter(request_uuid=uuid, timestamp=record.timestamp).update(
            spelling=bare_url(record.url), path="/", source_ip="", job="", target_hash=b""
        )
    return changed + Tombstone.objects.filter(request_uuid=uuid).update(target_hash=b"")


def _insert(records: Sequence[NewRecord], crawler_class: str, received_at: datetime) -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            shared = (crawler_class, received_at.isoformat())
            with (
                connection.wrap_database_errors,
                cursor.copy(f"COPY {RECORDS} ({_NEW_COLUMNS}) FROM STDIN") as copy,
            ):
                for record in records:
                    copy.write_row(record + shared)
        else:
            adapt = connection.ops.adapt_datetimefield_value
            shared = (crawler_class, str(adapt(received_at)))
            marks = ", ".join(["%s"] * (len(NewRecord._fields) + len(shared)))
            cursor.executemany(
                f"INSERT INTO {RECORDS} ({_NEW_COLUMNS}) VALUES ({marks})",
                [(record[0], adapt(record[1]), *record[2:], *shared) for record in records],
            )
