# ruff: noqa: S608  (the only names put into SQL here are table names made from dates)
"""Creates and deletes whole days of records and tombstones. On PostgreSQL each day is a partition."""

import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

from django.db import OperationalError, connection, transaction
from django.db.models import Min

from apps.core.database import locks, prepared
from apps.core.database.append_only import permit_changes
from apps.records.models import Record, Tombstone

DAY = timedelta(days=1)
RECORDS, TOMBSTONES = Record._meta.db_table, Tombstone._meta.db_table
_TRACE_COLUMNS = 'request_uuid, "timestamp", site, target_hash'
# Each step of SQLite's expiry holds the only write lock, so it has to be short.
_SQLITE_EXPIRY_ROWS = 2000
_DROP_ATTEMPTS = 40


def lock_maintenance(*, shared: bool = False) -> None:
    """Take the lock that keeps counting, redacting and dropping a day apart. Workers that count share it."""
    locks.lock_until_commit("record-upkeep", shared=shared)


def lock_expiry(*, shared: bool = False) -> None:
    """Take the lock that keeps a day from being deleted until this transaction ends.

    Call it first in a transaction that may write to an expiring day, or the two would deadlock.
    """
    locks.lock_until_commit("record-expiry", shared=shared)


def has_any_before(model: type[Record | Tombstone], day: date) -> bool:
    return model.objects.filter(timestamp__lt=midnight(day)).exists()


def replace_with_tombstones(before: date) -> Iterator[date]:
    """Replace the records of each day before `before` with tombstones, yielding each day when it is done."""
    for day in _list_days(Record, before):
        _delete_day(RECORDS, day, leave_tombstones=True)
        yield day


def delete_expired_tombstones(before: date) -> None:
    for day in _list_days(Tombstone, before):
        _delete_day(TOMBSTONES, day, leave_tombstones=False)


def _list_days(model: type[Record | Tombstone], before: date) -> list[date]:
    if connection.vendor == "postgresql":
        return sorted(day for day in list_partition_days(model._meta.db_table) if day < before)
    days: list[date] = []
    rows = model.objects.filter(timestamp__lt=midnight(before))
    while oldest := rows.aggregate(oldest=Min("timestamp"))["oldest"]:
        days.append(oldest.date())
        rows = rows.filter(timestamp__gte=midnight(days[-1] + DAY))
    return days


def _delete_day(table: str, day: date, *, leave_tombstones: bool) -> None:
    insert_tombstones = f"INSERT INTO {TOMBSTONES} ({_TRACE_COLUMNS}) SELECT {_TRACE_COLUMNS} FROM"
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            partition = f"{table}_{day:%Y%m%d}"
            if leave_tombstones:
                create_partitions(TOMBSTONES, {day})
            with transaction.atomic():
                lock_expiry()
                if leave_tombstones:
                    cursor.execute(f"LOCK TABLE {partition} IN SHARE MODE")
                    cursor.execute(f"{insert_tombstones} {partition} ON CONFLICT DO NOTHING")
                _drop_partition(partition)
            return
        oldest = f'SELECT rowid FROM {table} WHERE "timestamp" < %s ORDER BY "timestamp", rowid LIMIT %s'
        bounds = (str(day + DAY), _SQLITE_EXPIRY_ROWS)
        removed = _SQLITE_EXPIRY_ROWS
        while removed == _SQLITE_EXPIRY_ROWS:
            with permit_changes():
                if leave_tombstones:
                    cursor.execute(
                        f"{insert_tombstones} {table} WHERE rowid IN ({oldest}) ON CONFLICT DO NOTHING",
                        bounds,
                    )
                cursor.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})", bounds)
                removed = cursor.rowcount
            locks.let_others_write()


def _drop_partition(partition: str) -> None:
    alter_without_blocking(f"DROP TABLE {partition}")


def alter_without_blocking(statement: str) -> None:
    """Run a statement that locks the records' table, waiting only briefly for the lock and retrying.

    Every query on the table queues behind such a statement while it is waiting.
    """
    for attempts_left in reversed(range(_DROP_ATTEMPTS)):
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                lock_maintenance()
                cursor.execute("SET LOCAL lock_timeout = '100ms'")
                cursor.execute(statement)
            return
        except OperationalError:
            if not attempts_left:
                raise
            time.sleep(0.25)


def create_partitions(table: str, days: set[date]) -> None:
    """Create the table's missing partitions for these days. It does nothing on SQLite."""
    if connection.vendor != "postgresql" or days <= list_partition_days(table):
        return
    with transaction.atomic(), connection.cursor() as cursor:
        locks.lock_until_commit(f"partitions-{table}")
        for day in days - list_partition_days(table):
            partition = f"{table}_{day:%Y%m%d}"
            # Unlike CREATE TABLE ... PARTITION OF, attaching blocks neither readers nor writers.
            cursor.execute(f"CREATE TABLE {partition} (LIKE {table} INCLUDING CONSTRAINTS)")
            cursor.execute(
                f"ALTER TABLE {table} ATTACH PARTITION {partition} "
                f"FOR VALUES FROM ('{midnight(day)}') TO ('{midnight(day + DAY)}')"
            )


def list_partition_days(table: str) -> set[date]:
    names = (
        "SELECT relname FROM pg_inherits JOIN pg_class ON oid = inhrelid WHERE inhparent = %s::text::regclass"
    )
    return {date.fromisoformat(name[-8:]) for (name,) in prepared.fetch_all(names, [table])}


def midnight(day: date) -> datetime:
    """Return the start of the day in UTC."""
    return datetime(day.year, day.month, day.day, tzinfo=UTC)
