# ruff: noqa: S608  (the only names put into SQL here are table names made from dates)
"""The record store. Every query on records and tombstones is here, so that it can move to another engine."""

import time
from collections.abc import Collection, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db import IntegrityError, OperationalError, connection, transaction
from django.db.models import Min, Q

from apps.core import database
from apps.core.append_only import permit_changes
from apps.core.pagination import Position, after
from apps.core.prepared import RowsBy
from apps.records import addresses
from apps.records.models import Record, Tombstone, Trace
from apps.records.targets import bare_url

RECORDS, TOMBSTONES = Record._meta.db_table, Tombstone._meta.db_table
_TRACE_COLUMNS = 'request_uuid, "timestamp", site, target_hash'
# Each step of SQLite's expiry holds the only write lock, so it has to be short.
_SQLITE_EXPIRY_ROWS = 5000
_DROP_ATTEMPTS = 20
_records_by_id, _tombstones_by_id = RowsBy(Record, "request_uuid"), RowsBy(Tombstone, "request_uuid")


class NewRecord(NamedTuple):
    request_uuid: str  # 32 hex digits, which both databases take
    timestamp: datetime
    site: str
    target_hash: bytes
    status: int | None
    method: str
    url: str
    path: str
    source_ip: str
    job: str


_NEW_COLUMNS = ", ".join(f'"{name}"' for name in (*NewRecord._fields, "crawler_class", "received_at"))


def add(records: Sequence[NewRecord], crawler_class: str, received_at: datetime) -> list[NewRecord]:
    """Store what is new. Returns the records whose id and time belong to another request already."""
    _create_partitions(RECORDS, {record.timestamp.date() for record in records})
    clashes: list[NewRecord] = []
    while records:
        try:
            with transaction.atomic():
                _insert(records, crawler_class, received_at)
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


def newest(
    reach: Q,
    cursor: Position | None,
    count: int,
    *,
    since: datetime,
    until: datetime | None = None,
    source_ip: str | None = None,
    path_prefix: str | None = None,
) -> list[Record]:
    rows = Record.objects.filter(reach, timestamp__gte=since)
    if until:
        rows = rows.filter(timestamp__lt=until)
    if source_ip:
        rows = rows.filter(addresses.indistinguishable_from(source_ip))
    if path_prefix:
        # "0" follows "/" in ASCII.
        rows = rows.filter(path__gte=f"{path_prefix}/", path__lt=f"{path_prefix}0")
    return list(after(rows, cursor, "timestamp", "request_uuid")[:count])


def redact(uuid: UUID) -> int:
    """Call this under `permit_changes`. Returns how many rows held the id."""
    changed = 0
    for record in by_id([uuid]):
        row = Record.objects.filter(request_uuid=uuid, timestamp=record.timestamp)
        changed += row.update(url=bare_url(record.url), path="/", source_ip="", job="", target_hash=b"")
    return changed + Tombstone.objects.filter(request_uuid=uuid).update(target_hash=b"")


def expire(records_before: date, tombstones_before: date) -> list[date]:
    """Turn whole days of records into tombstones, and drop old tombstones. Returns the days turned."""
    days = _days(Record, records_before)
    for day in days:
        _remove_day(RECORDS, day, leave_tombstones=True)
    for day in _days(Tombstone, tombstones_before):
        _remove_day(TOMBSTONES, day, leave_tombstones=False)
    return days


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


def _days(model: type[Record | Tombstone], before: date) -> list[date]:
    if connection.vendor == "postgresql":
        return sorted(day for day in _partition_days(model._meta.db_table) if day < before)
    days: list[date] = []
    rows = model.objects.filter(timestamp__lt=_midnight(before))
    while oldest := rows.aggregate(oldest=Min("timestamp"))["oldest"]:
        days.append(oldest.date())
        rows = rows.filter(timestamp__gte=_midnight(days[-1] + timedelta(days=1)))
    return days


def _remove_day(table: str, day: date, *, leave_tombstones: bool) -> None:
    bury = f"INSERT INTO {TOMBSTONES} ({_TRACE_COLUMNS}) SELECT {_TRACE_COLUMNS} FROM"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            partition = f"{table}_{day:%Y%m%d}"
            if leave_tombstones:
                _create_partitions(TOMBSTONES, {day})
            with transaction.atomic():
                if leave_tombstones:
                    cursor.execute(f"LOCK TABLE {partition} IN SHARE MODE")
                    cursor.execute(f"{bury} {partition} ON CONFLICT DO NOTHING")
                _drop(partition)
            return
        oldest = f'SELECT rowid FROM {table} WHERE "timestamp" < %s ORDER BY "timestamp", rowid LIMIT %s'
        bounds = (str(day + timedelta(days=1)), _SQLITE_EXPIRY_ROWS)
        removed = _SQLITE_EXPIRY_ROWS
        while removed == _SQLITE_EXPIRY_ROWS:
            with permit_changes():
                if leave_tombstones:
                    cursor.execute(f"{bury} {table} WHERE rowid IN ({oldest}) ON CONFLICT DO NOTHING", bounds)
                cursor.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", bounds)
                removed = cursor.rowcount
            # SQLite's waiting writers poll, so they need a pause in which to find the lock free.
            time.sleep(0.05)


def _drop(partition: str) -> None:
    """Everyone queues behind a waiting DROP, so it waits only briefly, and tries again."""
    for attempts_left in reversed(range(_DROP_ATTEMPTS)):
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.execute(f"SET LOCAL lock_timeout = '200ms'; DROP TABLE {partition}")
            return
        except OperationalError:
            if not attempts_left:
                raise
            time.sleep(0.5)


def _create_partitions(table: str, days: set[date]) -> None:
    if connection.vendor != "postgresql" or days <= _partition_days(table):
        return
    with transaction.atomic(), connection.cursor() as cursor:
        database.lock_until_commit(f"partitions-{table}")
        for day in days - _partition_days(table):
            partition = f"{table}_{day:%Y%m%d}"
            # Unlike CREATE TABLE ... PARTITION OF, attaching blocks neither readers nor writers.
            cursor.execute(
                f"CREATE TABLE {partition} (LIKE {table} INCLUDING CONSTRAINTS);"
                f"ALTER TABLE {table} ATTACH PARTITION {partition} "
                f"FOR VALUES FROM ('{_midnight(day)}') TO ('{_midnight(day + timedelta(days=1))}')"
            )


def _partition_days(table: str) -> set[date]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = %s::regclass",
            [table],
        )
        return {date.fromisoformat(name[-8:]) for (name,) in cursor.fetchall()}


def _midnight(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
