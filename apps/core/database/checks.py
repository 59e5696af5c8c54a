"""Whether the database can store anything. A full disk or a missing privilege still lets reads succeed."""

import secrets
import shutil
import threading
import time
from pathlib import Path

from django.db import OperationalError, connection, transaction

# Anyone can ask for /readyz and /status, and must not be able to cause a write each time.
CACHE_SECONDS = 5
# SQLite can rewrite a page or two of its log on a disk that has no room for a batch of records.
MIN_FREE_BYTES = 1024 * 1024

_CAN_CREATE_TABLES = """
SELECT current_user, current_database(), coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)
"""
_TABLES_OF_OTHER_ROLES = """
SELECT relname FROM pg_class
WHERE relkind IN ('r', 'p') AND pg_table_is_visible(oid) AND NOT pg_has_role(relowner, 'USAGE')
    AND coalesce(pg_partition_root(oid), oid::regclass)::text = ANY(%s)
ORDER BY relname LIMIT 1
"""

_checking = threading.Lock()
_checked_at = -float("inf")
_failure: str | None = None


def find_write_failure() -> str | None:
    """Return why the database cannot be written to, or None. One thread checks, and a success is cached."""
    global _checked_at, _failure
    is_due = _failure is not None or time.monotonic() - _checked_at > CACHE_SECONDS
    if is_due and _checking.acquire(blocking=False):
        try:
            _failure = _try_sqlite() if connection.vendor == "sqlite" else _try_postgresql()
        except OperationalError as error:
            _failure = repr(error)
        finally:
            _checked_at = time.monotonic()
            _checking.release()
    return _failure


def find_missing_privilege() -> str | None:
    """Return what the portal's role lacks to add and drop each day's partitions, and how to grant it."""
    if connection.vendor != "postgresql":
        return None
    with connection.cursor() as cursor:
        cursor.execute(_CAN_CREATE_TABLES)
        role, database, can_create = cursor.fetchone()
        if not can_create:
            return (
                f"the role {role} cannot create tables, and each day's records need one. As a superuser, run "
                f'ALTER DATABASE "{database}" OWNER TO "{role}", or grant it CREATE on the schema.'
            )
        cursor.execute(_TABLES_OF_OTHER_ROLES, [sorted(connection.introspection.django_table_names())])
        if row := cursor.fetchone():
            return (
                f"the role {role} must own the portal's tables, and does not own {row[0]}. "
                f"Restore again with pg_restore --no-owner --role={role}."
            )
    return None


def _try_sqlite() -> str | None:
    if shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free < MIN_FREE_BYTES:
        return "the disk is full"
    with connection.cursor() as cursor:
        # Commits the header page, whatever the value. Nothing else uses this field.
        cursor.execute("PRAGMA user_version = 0")
    return None


def _try_postgresql() -> str | None:
    if missing := find_missing_privilege():
        return missing
    with transaction.atomic(), connection.cursor() as cursor:
        # A new table needs new space, whereas a row may fit into a page that has room.
        cursor.execute(f"CREATE TABLE write_check_{secrets.token_hex(8)} AS SELECT 1 AS value")
        transaction.set_rollback(True)
    return None
