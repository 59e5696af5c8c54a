"""Keeps a stream of large transactions from blocking SQLite's other writers, or growing its WAL file."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.db import connection

from apps.core.problems import Busy

MAX_WAIT_SECONDS = 10
# A gap is a third as long as the write before it. Waiting writers need that to wake, as SQLite makes them
# sleep for up to 100 ms between tries, and then to do their work.
MAX_GAP_SECONDS = 1
MAX_WAL_BYTES = 64 * 1024 * 1024
# Writers are kept out for as long as a checkpoint waits for readers.
CHECKPOINT_WAIT_MS = 250

_lock = threading.Lock()
_next_start = 0.0


@contextmanager
def bulk_write(*, may_refuse: bool = True) -> Iterator[None]:
    """Wrap a large transaction and its preparation. On SQLite they run one at a time, with gaps between.

    The preparation is included because it would compete for the interpreter with the lock's holder.
    With `may_refuse`, a long wait for the others raises `Busy`.
    """
    global _next_start
    if connection.vendor != "sqlite":
        yield
        return
    if not _lock.acquire(timeout=MAX_WAIT_SECONDS if may_refuse else -1):
        raise Busy(retry_after=5)
    try:
        time.sleep(max(0, _next_start - time.monotonic()))
        started = time.monotonic()
        yield
        _truncate_wal()
        finished = time.monotonic()
        _next_start = finished + min((finished - started) / 3, MAX_GAP_SECONDS)
    finally:
        _lock.release()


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
