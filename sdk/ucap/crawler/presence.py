"""A file for each instance in the spool folder, by which the others can tell that it has died."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self
from uuid import UUID

from ucap.crawler.clock import uptime
from ucap.crawler.locked_files import LockedFile

_SUFFIX = ".v1.instance"
# A machine's time of boot seems to move a little when its clock is corrected.
_SAME_BOOT_SECONDS = 2
# Deleting a file is always safe: it only leaves the lease to run out by itself.
_STALE_SECONDS = 86400


class PresenceFile(LockedFile):
    """An empty file named `BOOT_INSTANCE`, which is locked for as long as that instance runs."""

    @classmethod
    def create(cls, folder: Path, instance: UUID) -> Self:
        # It gets its name only once it is locked, or another process could take it for a dead one's.
        file = cls(folder / f"{instance}.new", "x")
        file._lock()
        file.path = file.path.rename(folder / f"{_boot_time()}_{instance}{_SUFFIX}")
        return file

    @property
    def instance(self) -> UUID:
        return UUID(self.path.name.removesuffix(_SUFFIX).partition("_")[2])

    def delete(self) -> None:
        self.path.unlink(missing_ok=True)
        self.close()


def lock_dead_instances(folder: Path) -> Iterator[PresenceFile]:
    """Lock and yield the file of each instance that has died since this machine booted. The caller closes it.

    Nothing is known of any other: a power cut may have lost its records, or it may be running elsewhere.
    """
    for path in folder.glob(f"{'[0-9]' * 10}_{'?' * 36}{_SUFFIX}"):
        since_its_boot = _boot_time() - int(path.name.partition("_")[0])
        if abs(since_its_boot) <= _SAME_BOOT_SECONDS:
            if file := PresenceFile.open_locked(path):
                yield file
        elif since_its_boot > _STALE_SECONDS:
            path.unlink(missing_ok=True)


def _boot_time() -> int:
    return round(time.time() - uptime())
