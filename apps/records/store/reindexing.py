# ruff: noqa: S608  (the only names put into SQL here are constants, or come from dates or the catalogue)
"""Builds the indexes of PostgreSQL's day partitions in the background, without blocking ingest or searches.

Days that version 0.1.0 stored get today's search indexes, and every day's are packed once it is over. Each
step can be interrupted, and the next run does it again.
"""

from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db import connection
from django.utils import timezone

from apps.core.database import locks
from apps.records.hashed_indexes import DEFINITIONS
from apps.records.store.days import DAY, RECORDS, alter_without_blocking, list_partition_days

# The indexes of version 0.1.0, as the migration renamed them.
OLD_INDEXES = ("old_record_by_site", "old_record_by_path", "old_record_by_address")
# Yesterday still gets late records, each of which would split a full page.
_PACKED_AFTER = 2 * DAY
_PACKED = "packed"
_PARTITIONS = f"pg_inherits AS days WHERE days.inhparent = '{RECORDS}'::regclass"
_LIST_MISSING = f"""
    SELECT days.inhrelid::regclass::text, name FROM unnest(%s::text[]) AS name, {_PARTITIONS} AND NOT EXISTS (
        SELECT 1 FROM pg_inherits AS attached JOIN pg_index ON indexrelid = attached.inhrelid
        WHERE attached.inhparent = name::regclass AND indrelid = days.inhrelid
    ) ORDER BY 1, 2
"""
_LIST_UNPACKED = f"""
    SELECT inhrelid::regclass::text FROM {_PARTITIONS} AND inhrelid::regclass::text <= %s
    AND obj_description(inhrelid, 'pg_class') IS DISTINCT FROM '{_PACKED}' ORDER BY 1
"""
_LIST_INDEXES = (
    "SELECT indexrelid::regclass::text FROM pg_index WHERE indrelid = %s::regclass AND indisvalid = %s"
)

_has_all_indexes = False


def uses_old_indexes() -> bool:
    """Return whether searches must still use the indexes of version 0.1.0, as some day has no others."""
    global _has_all_indexes
    _has_all_indexes = _has_all_indexes or connection.vendor != "postgresql" or not _list_missing()
    return not _has_all_indexes


def build_indexes(first_day: date) -> None:
    """Build the indexes that are missing, or else drop the old ones and pack the days that are over.

    It gives way to expiry while there is a day before `first_day`, as the two would wait for each other.
    """
    if connection.vendor != "postgresql":
        return
    # The old indexes go in a later run than the one that replaces them, when no search can still need them.
    if not (missing := _list_missing()):
        _drop_old_indexes()
    last = f"{RECORDS}_{timezone.now() - _PACKED_AFTER:%Y%m%d}"
    steps: list[Any] = [(_add_index, row) for row in missing] or [
        (_pack, row) for row in _run(_LIST_UNPACKED, [last])
    ]
    for step, arguments in steps:
        if min(list_partition_days(RECORDS), default=first_day) < first_day:
            return
        # Citus cannot move a table whose indexes are being built.
        with locks.lock("distribute-records", wait=False) as acquired, locks.no_lock_timeout():
            if not acquired:
                return
            step(*arguments)


def _list_missing() -> list[tuple[str, str]]:
    """Return each partition, oldest first, with the name of each search index that it lacks."""
    return _run(_LIST_MISSING, [list(DEFINITIONS)])


def _add_index(partition: str, parent: str) -> None:
    name = f"{partition}_{parent.removeprefix('record_')}"
    _drop_unfinished_indexes(partition)
    _run(f"CREATE INDEX CONCURRENTLY IF NOT EXISTS {name} ON {partition} {DEFINITIONS[parent]}")
    alter_without_blocking(f"ALTER INDEX {parent} ATTACH PARTITION {name}")


def _drop_old_indexes() -> None:
    for name in OLD_INDEXES:
        if _run("SELECT 1 WHERE to_regclass(%s) IS NOT NULL", [name]):
            alter_without_blocking(f"DROP INDEX {name}")


def _pack(partition: str) -> None:
    """Rebuild a day's indexes with full pages. Inserts in random order leave a third of each page empty."""
    _drop_unfinished_indexes(partition)
    for (name,) in _run(_LIST_INDEXES, [partition, True]):
        _run(f"ALTER INDEX {name} SET (fillfactor = 100)")
    _run(f"REINDEX TABLE CONCURRENTLY {partition}")
    _run(f"COMMENT ON TABLE {partition} IS '{_PACKED}'")


def _drop_unfinished_indexes(partition: str) -> None:
    for (name,) in _run(_LIST_INDEXES, [partition, False]):
        _run(f"DROP INDEX CONCURRENTLY {name}")


def _run(sql: str, values: Sequence[Any] | None = None) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall()) if cursor.description else []
