"""Files that one process at a time holds. The system frees a lock when its process dies."""

import fcntl
import os
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Self
from weakref import WeakSet

_open_files: WeakSet[FileIO] = WeakSet()


class LockedFile:
    """An open file, private to its user, whose `flock` this process holds."""

    def __init__(self, path: Path, mode: str) -> None:
        self.path = path
        self._file = FileIO(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
        _open_files.add(self._file)

    @classmethod
    def open_locked(cls, path: Path) -> Self | None:
        """Open and lock a file. Return None if someone else holds it, or it is gone."""
        try:
            file = cls(path, "r+")
        except FileNotFoundError:
            return None
        return file if file._lock() else None

    def close(self) -> None:
        # Closing alone keeps the lock alive in a child that was forked a moment ago.
        with suppress(OSError, ValueError):  # ValueError: it is closed already.
            fcntl.flock(self._file, fcntl.LOCK_UN)
        self._file.close()

    def _lock(self) -> bool:
        with suppress(BlockingIOError):
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(self._file.fileno()).st_nlink:
                return True
        self.close()
        return False


def _close_inherited_files() -> None:
    """Close the files in a forked child, which would otherwise keep a dead parent's locks."""
    for file in list(_open_files):
        file.close()


os.register_at_fork(after_in_child=_close_inherited_files)
