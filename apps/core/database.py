"""What differs between SQLite and PostgreSQL, apart from the record store and its triggers."""

import fcntl
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from django.db import DatabaseError, InterfaceError, connection, models
from django.db.backends.signals import connection_created
from django.dispatch import receiver


class BytewiseTextField(models.TextField[str, str]):
    """Text that sorts by its bytes on both databases, so that a range is a prefix search."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}


@receiver(connection_created)
def _tune(connection: Any, **signal: Any) -> None:
    if connection.vendor == "postgresql":
        # A plan over many partitions looks dear enough to compile, which takes far longer than running it.
        connection.connection.execute("SET jit = off")


def let_others_write() -> None:
    """Between the steps of long work. SQLite's writers poll, and need a pause to find the lock free."""
    if connection.vendor == "sqlite":
        time.sleep(0.05)


@contextmanager
def lock(name: str, *, wait: bool) -> Iterator[bool]:
    """A lock across all threads and nodes, which dies with its holder. Yields whether it was won."""
    if connection.vendor == "sqlite":
        folder = Path(f"{connection.settings_dict['NAME']}-locks")
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / name).open("w") as file:
            won = False
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                won = True
            yield won
        return
    won = _advisory("pg_advisory_lock" if wait else "pg_try_advisory_lock", name) is not False
    try:
        yield won
    finally:
        # A lost connection has already released it.
        with suppress(DatabaseError, InterfaceError):
            if won:
                _advisory("pg_advisory_unlock", name)


def lock_until_commit(name: str) -> None:
    """Make transactions that name the same thing take turns. On SQLite, all of them already do."""
    if connection.vendor == "postgresql":
        _advisory("pg_advisory_xact_lock", name)


def _advisory(function: str, name: str) -> object:
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s::bigint)", [number])
        return cursor.fetchone()[0]
