"""The spool's files. Each becomes one batch, and is locked while it is written or shipped."""

import fcntl
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import FileIO
from pathlib import Path
from uuid import uuid4
from weakref import WeakSet

# The format's version is in the name, so a file that this code cannot read is left alone.
SUFFIX = ".v1.spool"
# The first release renamed a batch that got a 400, 413 or 422, and never sent it again.
_REFUSED_SUFFIX = f"{SUFFIX}.refused"

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)
_open_files: WeakSet[FileIO] = WeakSet()


class Segment:
    """One spool file, with lines of `ID RECORD`.

    Only an id's last line counts, and a line without a record cancels that id.
    """

    def __init__(self, path: Path, mode: str) -> None:
        self.path = path
        self.size = 0
        self._file = FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
        _open_files.add(self._file)

    @classmethod
    def create(cls, folder: Path, oldest: datetime) -> "Segment":
        """Create and lock a new segment, named after the time of its oldest record."""
        while True:
            segment = cls(folder / f"{(oldest - _EPOCH) // _MICROSECOND:017}_{uuid4()}{SUFFIX}", "x")
            if segment._lock():
                return segment
            # A shipper took the empty file for one left by a crash.

    @classmethod
    def open_locked(cls, path: Path) -> "Segment | None":
        """Open and lock a segment. Return None if it is being written or shipped, or is gone."""
        try:
            segment = cls(path, "r+")
        except FileNotFoundError:
            return None
        return segment if segment._lock() else None

    @property
    def batch_key(self) -> str:
        """The `Idempotency-Key` that the segment is shipped with."""
        return self.path.name.partition(SUFFIX)[0].partition("_")[2]

    def write(self, lines: bytes) -> None:
        """Append lines without buffering, so that they survive a crash. Do not write after an error."""
        written = self._file.write(lines)
        self.size += written
        if written != len(lines):
            raise OSError("the disk is full")

    def read_batch(self) -> bytes:
        """Return the latest record of each id as NDJSON, ignoring an incomplete last line."""
        *lines, _incomplete = self._file.readall().split(b"\n")
        latest = {request_id: record for request_id, _, record in (line.partition(b" ") for line in lines)}
        return b"".join(record + b"\n" for record in latest.values() if record)

    def close(self) -> None:
        # Closing alone keeps the lock alive in a child that was forked a moment ago.
        with suppress(OSError):
            fcntl.flock(self._file, fcntl.LOCK_UN)
        self._file.close()

    def _lock(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(self._file.fileno()).st_nlink:
                return True
        self.close()
        return False


def list_segments(folder: Path) -> list[Path]:
    """Return the folder's segments, oldest first."""
    named = folder.glob(f"{'[0-9]' * 17}_*")
    return sorted(path for path in named if path.name.endswith((SUFFIX, _REFUSED_SUFFIX)))


def oldest_record_time(path: Path) -> datetime:
    return _EPOCH + int(path.name.partition("_")[0]) * _MICROSECOND


def _close_inherited_files() -> None:
    """Close segments in a forked child, which would otherwise keep a dead parent's records locked."""
    for file in list(_open_files):
        file.close()


os.register_at_fork(after_in_child=_close_inherited_files)
