"""Keeps each record on disk from before its request is sent until the portal has stored it."""

import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import msgspec

from ucap.crawler.clock import uptime
from ucap.crawler.errors import SpoolError
from ucap.crawler.segments import Segment, list_segments, oldest_record_time
from ucap.wire import RecordLine

OUTCOME_WAIT = 10.0  # A record whose request takes longer is shipped without a status.
# No line is under 150 bytes, so a segment stays below the portal's 10,000 records a batch.
SEGMENT_BYTES = 1_400_000
CARRIED_BYTES = 1_000_000  # About 4,000 requests at once. The rest of a new segment is room for more.

_encode = msgspec.json.Encoder().encode


class Spool:
    """Writes one process's records to a folder that other processes may share. Thread-safe."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self._max_bytes = max_bytes
        self._lock = threading.Lock()
        self._active: Segment | None = None
        # The active segment's records that await an outcome: when each was added, and its line.
        self._pending: dict[str, tuple[float, datetime, bytes]] = {}
        self._has_outcomes = False
        self._closed = False
        self._own_segments: set[Path] = set()  # Those that this process wrote or tried to ship.
        try:
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
            self.update_used_bytes()
        except OSError as error:
            raise SpoolError(f"The spool folder cannot be used: {error}.") from error

    def add(self, record: RecordLine) -> None:
        """Write the record of a request that is about to be sent, or raise `SpoolError`."""
        line = _encode_record(record)
        with self._lock:
            if self._closed:
                raise SpoolError("The spool is closed.")
            if self._used + len(line) > self._max_bytes:
                raise SpoolError(f"The spool in {self.folder} is full: the portal is not taking its records.")
            try:
                if self._active and self._active.size >= SEGMENT_BYTES:
                    self._rotate()
                self._write(line, record.timestamp)
            except OSError as error:
                raise SpoolError(f"The spool in {self.folder} cannot be written: {error}.") from error
            self._pending[record.request_uuid] = (uptime(), record.timestamp, line)

    def record_outcome(self, record: RecordLine, *, sent: bool) -> None:
        """Write a request's outcome, or cancel the record of a request that was never sent."""
        line = _encode_record(record) if sent else _encode_cancellation(record.request_uuid)
        # The record itself is safe on disk, and a response must not be lost over its status.
        with self._lock, suppress(OSError):
            if self._pending.pop(record.request_uuid, None):
                self._write(line, record.timestamp)
                self._has_outcomes = True

    def rotate(self) -> None:
        """Close the active segment for shipping, if a record has its outcome or has waited long enough."""
        with self._lock:
            first = next(iter(self._pending.values()), None)
            if self._has_outcomes or (first and uptime() - first[0] >= OUTCOME_WAIT):
                self._rotate()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._close_active()

    def lock_closed_segments(self) -> Iterator[Segment]:
        """Lock and yield each unlocked segment of any process, oldest first. The caller closes it."""
        for path in list_segments(self.folder):
            if segment := Segment.open_locked(path):
                with self._lock:
                    self._own_segments.add(path)
                yield segment

    def update_used_bytes(self) -> None:
        """Measure the folder again, since shipping and other processes change its size."""
        used = 0
        for path in self.folder.glob("*"):
            with suppress(FileNotFoundError):
                used += path.stat().st_size
        self._used = used

    def list_unshipped_segments(self) -> set[Path]:
        """Return the segments that this process wrote or tried to ship, and that still exist."""
        with self._lock:
            ours = list(self._own_segments)
        gone = [path for path in ours if not path.exists()]
        with self._lock:
            self._own_segments.difference_update(gone)
            return set(self._own_segments)

    def list_ready_segments(self) -> set[Path]:
        """Return the unshipped segments that are no longer being written."""
        active = self._active
        return self.list_unshipped_segments() - {active.path} if active else self.list_unshipped_segments()

    def unshipped_since(self) -> datetime | None:
        """Return the time of this process's oldest unshipped record."""
        return min(map(oldest_record_time, self.list_unshipped_segments()), default=None)

    def _write(self, lines: bytes, oldest: datetime) -> None:
        if self._active is None:
            self._active = Segment.create(self.folder, oldest)
            self._own_segments.add(self._active.path)
        self._used += len(lines)
        try:
            self._active.write(lines)
        except OSError:
            self._close_active()  # Its last line may be incomplete, so nothing may follow it.
            raise

    def _rotate(self) -> None:
        """Close the active segment. Records that may yet get an outcome move to a new one."""
        carried, room, cutoff = {}, CARRIED_BYTES, uptime() - OUTCOME_WAIT
        for request_id, entry in reversed(self._pending.items()):
            if entry[0] <= cutoff or (room := room - len(entry[2])) < 0:
                break
            carried[request_id] = entry
        old, self._active, self._pending, self._has_outcomes = self._active, None, {}, False
        if old is None:
            return
        with closing(old):
            if carried:
                # Copy before cancelling. A crash in between only ships them twice, which is harmless.
                _, times, lines = zip(*reversed(carried.values()), strict=True)
                self._write(b"".join(lines), min(times))
                self._pending = dict(reversed(carried.items()))
                old.write(b"".join(map(_encode_cancellation, carried)))

    def _close_active(self) -> None:
        if self._active:
            self._active.close()
        self._active, self._pending, self._has_outcomes = None, {}, False


def _encode_record(record: RecordLine) -> bytes:
    return b"%b %b\n" % (record.request_uuid.encode(), _encode(record))


def _encode_cancellation(request_id: str) -> bytes:
    return f"{request_id}\n".encode()
