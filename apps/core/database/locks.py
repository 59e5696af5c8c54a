"""Named locks that work across threads and nodes, on both SQLite and PostgreSQL."""

import fcntl
import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from django.db import DatabaseError, InterfaceError, connection

_POLL_SECONDS = 0.02


def let_others_write() -> None:
    """Pause between the steps of long work, so that SQLite's other writers, which poll, can get the lock."""
    if connection.vendor == "sqlite":
        time.sleep(0.05)


@contextmanager
def lock(name: str, *, wait: bool, shared: bool = False, max_idle_seconds: int = 0) -> Iterator[bool]:
    """Take a lock across all threads and nodes, and yield whether it was acquired.

    Any number can hold it `shared`, while nobody holds it otherwise.

    The lock is released if its holder dies. With `max_idle_seconds`, PostgreSQL also ends the session of a
    holder that sends no statement for that long. A frozen or disconnected node then loses the lock, and
    fails at its next statement.
    """
    if connection.vendor == "sqlite":
        folder = Path(f"{connection.settings_dict['NAME']}-locks")
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / name).open("w") as file:
            acquired = False
            with suppress(BlockingIOError):
                fcntl.flock(
                    file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
                )
                acquired = True
            yield acquired
        return
    # Set first, since the holder may freeze at any moment after it has the lock.
    with _postgresql_setting("idle_session_timeout", f"{max_idle_seconds}s"):
        # A statement that waited for the lock would deadlock with a holder that builds an index concurrently,
        # since that waits for every older statement.
        while not (acquired := bool(_advisory("pg_try_advisory_lock", name, shared))) and wait:
            time.sleep(_POLL_SECONDS)
        try:
            yield acquired
        finally:
            if acquired:
                with _closing_on_error():
                    _advisory("pg_advisory_unlock", name, shared)


def no_lock_timeout() -> AbstractContextManager[None]:
    """Let statements wait for locks as long as it takes, as a migration may have to."""
    return _postgresql_setting("lock_timeout", "0") if connection.vendor == "postgresql" else nullcontext()


def lock_until_commit(name: str, *, shared: bool = False) -> None:
    """Serialise the transactions that lock the same name. On SQLite, all transactions already are.

    Those that lock it `shared` do not wait for each other.
    """
    if connection.vendor == "postgresql":
        _advisory("pg_advisory_xact_lock", name, shared)


def try_lock_until_commit(name: str) -> bool:
    """Take the lock of `lock_until_commit` if it is free, and return whether it was."""
    return connection.vendor != "postgresql" or bool(_advisory("pg_try_advisory_xact_lock", name))


@contextmanager
def _postgresql_setting(name: str, value: str) -> Iterator[None]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting(%s), set_config(%s, %s, false)", [name, name, value])
        previous = cursor.fetchone()[0]
    try:
        yield
    finally:
        with _closing_on_error(), connection.cursor() as cursor:
            cursor.execute("SELECT set_config(%s, %s, false)", [name, previous])


@contextmanager
def _closing_on_error() -> Iterator[None]:
    """Close the connection if its cleanup fails, which also drops its locks and settings."""
    try:
        yield
    except (DatabaseError, InterfaceError):
        connection.close()


def _advisory(function: str, name: str, shared: bool = False) -> object:
    number = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}{'_shared' if shared else ''}(%s::bigint)", [number])
        return cursor.fetchone()[0]
