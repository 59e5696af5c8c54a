"""Keeps a stream of large transactions from blocking SQLite's other writers, or growing its WAL file."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection

from apps.core.problems import Busy

MAX_WAIT_SECONDS = 10
# SQLite makes a waiting writer sleep for up to 100 ms between tries, so it cannot miss a gap this long.
WAKING_SECONDS = 0.12
# While others keep writing, a gap lasts a third as long as the write before it, up to this.
MAX_GAP_SECONDS = 1
# A writer that has finished is often followed by another, such as the next sync in the server's queue.
LULL_SECONDS = 0.01
# Writers in other processes, such as a command's, cannot be seen. They get a gap this often.
MAX_SECONDS_WITHOUT_GAP = 2
MAX_WAL_BYTES = 64 * 1024 * 1024
# Writers are kept out for as long as a checkpoint waits for readers.
CHECKPOINT_WAIT_MS = 250

_lock = threading.Lock()
# The threads whose statement is waiting for SQLite's write lock, and when one last stopped waiting.
_waiting_threads: set[int] = set()
_last_wait_ended_at = 0.0
_last_gap_at = _longest_gap_ends_at = 0.0


@contextmanager
def waiting_to_write() -> Iterator[None]:
    """Wrap a statement that takes SQLite's write lock, so that the next bulk write lets it go first."""
    global _last_wait_ended_at
    _waiting_threads.add(thread := threading.get_ident())
    try:
        yield
    finally:
        _last_wait_ended_at = time.monotonic()
        _waiting_threads.discard(thread)


@contextmanager
def bulk_write(*, may_refuse: bool = True) -> Iterator[None]:
    """Wrap a large transaction and its preparation. On SQLite they run one at a time, after other writers.

    The preparation is included because it would compete for the interpreter with the lock's holder.
    With `may_refuse`, a long wait for the others raises `Busy`.
    """
    global _longest_gap_ends_at
    if connection.vendor != "sqlite":
        yield
        return
    if not _lock.acquire(timeout=MAX_WAIT_SECONDS if may_refuse else -1):
        raise Busy(retry_after=5)
    try:
        _leave_gap()
        started = time.monotonic()
        yield
        _truncate_wal()
        finished = time.monotonic()
        _longest_gap_ends_at = finished + min(WAKING_SECONDS + (finished - started) / 3, MAX_GAP_SECONDS)
    finally:
        _lock.release()


def _leave_gap() -> None:
    """Wait for as long as others need the write lock, but not past the longest gap."""
    global _last_gap_at
    started = time.monotonic()
    earliest_end = started + WAKING_SECONDS * (started - _last_gap_at > MAX_SECONDS_WITHOUT_GAP)
    while (now := time.monotonic()) < _longest_gap_ends_at:
        if now >= earliest_end and not _waiting_threads and now - _last_wait_ended_at >= LULL_SECONDS:
            break
        time.sleep(LULL_SECONDS / 2)
    if now - started >= WAKING_SECONDS or now >= _longest_gap_ends_at:
        _last_gap_at = now


def _truncate_wal() -> None:
    """Truncate a large WAL file. SQLite's own checkpoints reuse it only when idle, and never shrink it."""
    wal = Path(f"{connection.settings_dict['NAME']}-wal")
    if wal.stat().st_size <= MAX_WAL_BYTES:
        return
    with connection.cursor() as cursor:
        (usual_wait,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {CHECKPOINT_WAIT_MS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual_wait}")
