"""The spool's files. Each becomes one batch, and is locked while it is written or shipped."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from ucap.crawler.locked_files import LockedFile

# The format's version is in the name, so a file that this code cannot read is left alone.
SUFFIX = ".v1.spool"
# The first release renamed a batch that got a 400, 413 or 422, and never sent it again.
_REFUSED_SUFFIX = f"{SUFFIX}.refused"

_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


class Segment(LockedFile):
    """One spool file, with lines of `ID RECORD`.

    Only an id's last line counts, and a line without a record cancels that id.
    """

    size = 0

    @classmethod
    def create(cls, folder: Path, oldest: datetime) -> "Segment":
        """Create and lock a new segment, named after the time of its oldest record."""
        while True:
            segment = cls(folder / f"{(oldest - _EPOCH) // _MICROSECOND:017}_{uuid4()}{SUFFIX}", "x")
            if segment._lock():
                return segment
            # A shipper took the empty file for one left by a crash.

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


def list_segments(folder: Path) -> list[Path]:
    """Return the folder's segments, oldest first."""
    named = folder.glob(f"{'[0-9]' * 17}_*")
    return sorted(path for path in named if path.name.endswith((SUFFIX, _REFUSED_SUFFIX)))


def oldest_record_time(path: Path) -> datetime:
    return _EPOCH + int(path.name.partition("_")[0]) * _MICROSECOND
