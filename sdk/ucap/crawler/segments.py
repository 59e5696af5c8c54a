"""The spool's files. Each becomes one batch, and whoever writes or ships one holds its lock."""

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
    """Lines of `ID RECORD`. An id's last line counts, and one without a record withdraws it."""

    def __init__(self, path: Path, mode: str) -> None:
        self.path = path
        self.size = 0
        self._file = FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
        _open_files.add(self._file)

    @classmethod
    def create(cls, folder: Path, oldest: datetime) -> "Segment":
        while True:
            segment = cls(folder / f"{(oldest - _EPOCH) // _MICROSECOND:017}_{uuid4()}{SUFFIX}", "x")
            if segment._lock():
                return segment
            # A shipper took the empty file for one left by a crash.

    @classmethod
    def open_locked(cls, path: Path) -> "Segment | None":
        """The segment, unless someone else is writing it, is shipping it or has shipped it."""
        try:
            segment = cls(path, "r+")
        except FileNotFoundError:
            return None
        return segment if segment._lock() else None

    @property
    def batch_key(self) -> str:
        return self.path.name.partition(SUFFIX)[0].partition("_")[2]

    def write(self, lines: bytes) -> None:
        """Unbuffered, so what is written outlives the process. After an error, write no more."""
        written = self._file.write(lines)
        self.size += written
        if written != len(lines):
            raise OSError("the disk is full")

    def read_batch(self) -> bytes:
        *lines, _torn = self._file.readall().split(b"\n")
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
    """Oldest first."""
    named = folder.glob(f"{'[0-9]' * 17}_*")
    return sorted(path for path in named if path.name.endswith((SUFFIX, _REFUSED_SUFFIX)))


def oldest_record_time(path: Path) -> datetime:
    return _EPOCH + int(path.name.partition("_")[0]) * _MICROSECOND


def _close_inherited_files() -> None:
    """A child that kept them would keep a dead parent's records locked."""
    for file in list(_open_files):
        file.close()


os.register_at_fork(after_in_child=_close_inherited_files)
