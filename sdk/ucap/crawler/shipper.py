"""Moves records from the spool to the portal, at least once each."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from uuid import uuid4

from ucap.crawler.backoff import FIRST_WAIT, Backoff
from ucap.crawler.errors import PortalError
from ucap.crawler.portal import PortalClient
from ucap.crawler.presence import lock_dead_instances
from ucap.crawler.segments import Segment
from ucap.crawler.spool import Spool

SHIP_SECONDS = 1.0
# These statuses may concern only one batch, so the others are still sent. The refused batch is kept,
# because a truncated body or a proxy can cause any of them.
_REFUSALS = (400, 413, 422)
REFUSED_SECONDS = 30.0
_DEAD_INSTANCES_PER_PASS = 20  # Each is an open file and a call.

logger = logging.getLogger("ucap")


class Shipper:
    """Sends the spool's closed segments to the portal, and deletes each one that it accepts."""

    def __init__(self, portal: PortalClient, spool: Spool) -> None:
        self._portal = portal
        self._spool = spool
        # Without this lock, a flush could skip a segment that the stopping thread has locked.
        self._shipping = threading.Lock()
        self._retry_at: dict[Path, float] = {}  # When to resend each refused batch.

    def run(self, stop: threading.Event) -> None:
        """Ship records until `stop` is set. This is the body of a background thread."""
        backoff, wait = Backoff("ship records"), 0.0
        while not stop.wait(wait):
            try:
                # The backlog goes first, so an outage makes a few full segments and not one a second.
                with self._releasing_dead_instances(stop):
                    self._ship_closed_segments(stop)
                self._spool.rotate()
                self._ship_closed_segments(stop)
            except Exception as error:
                wait = backoff.record_failure(error)
            else:
                backoff.record_success()
                wait = SHIP_SECONDS

    def flush(self, timeout: float, tries: int) -> bool:
        """Ship what is ready now, and return False if some is left after `tries` failures or `timeout`."""
        deadline, stop = time.monotonic() + timeout, threading.Event()
        self._spool.rotate()
        ready = self._spool.list_ready_segments()
        while True:
            wait = 0.02  # Another thread or process may be shipping one of these segments.
            try:
                self._ship_closed_segments(stop, deadline, flushing=True)
            except PortalError as error:
                if not error.retry_after and (tries := tries - 1) == 0:
                    logger.warning("Records stay in the spool. %s", error)
                    return False
                wait = error.retry_after or FIRST_WAIT
            if ready.isdisjoint(self._spool.list_unshipped_segments()):
                return True
            if time.monotonic() + wait >= deadline:
                return False
            time.sleep(wait)

    @contextmanager
    def _releasing_dead_instances(self, stop: threading.Event) -> Iterator[None]:
        """Give back the leases of the instances that were dead before the block shipped their segments.

        Then the portal neither waits for those leases, nor says that their records may be missing. A segment
        that the block did not ship counts in the `unshipped_since` of the process that tried.
        """
        dead = list(islice(lock_dead_instances(self._spool.folder), _DEAD_INSTANCES_PER_PASS))
        try:
            yield
            for file in () if stop.is_set() else dead:
                try:
                    self._portal.release(file.instance, None)
                except PortalError as error:
                    if error.status != 404:  # It had another token, or the portal has forgotten it.
                        raise
                file.delete()
        finally:
            for file in dead:
                file.close()

    def _ship_closed_segments(
        self, stop: threading.Event, deadline: float = float("inf"), *, flushing: bool = False
    ) -> None:
        """Ship each closed segment. A flush retries refused ones at once, and raises if one is refused."""
        if not self._shipping.acquire(
            timeout=min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX)
        ):
            return
        refusal = None
        try:
            for segment in self._spool.lock_closed_segments():
                with closing(segment):
                    if stop.is_set() or time.monotonic() >= deadline:
                        return
                    if flushing or self._retry_at.get(segment.path, 0) <= time.monotonic():
                        refusal = self._ship(segment) or refusal
        finally:
            self._shipping.release()
            self._spool.update_used_bytes()
        if refusal and flushing:
            raise refusal

    def _ship(self, segment: Segment) -> PortalError | None:
        """Send a segment and delete it, or return the refusal that keeps it in the spool."""
        try:
            if lines := segment.read_batch():
                self._send(segment.batch_key, lines)
        except PortalError as error:
            if error.status not in _REFUSALS:
                raise
            if segment.path not in self._retry_at:
                logger.error("The batch in %s was refused, and will be sent again. %s", segment.path, error)
            self._retry_at[segment.path] = time.monotonic() + REFUSED_SECONDS
            return error
        segment.path.unlink(missing_ok=True)
        self._retry_at.pop(segment.path, None)
        return None

    def _send(self, key: str, lines: bytes, *, is_new_key: bool = False) -> None:
        """Send records, in halves or under a new key if need be. The portal stores a repeated one once."""
        try:
            rejected = self._portal.send_records(key, lines).rejected
        except PortalError as error:
            records = lines.splitlines(keepends=True)
            if error.status == 413 and (middle := len(records) // 2):
                parts = [b"".join(records[:middle]), b"".join(records[middle:])]
            elif error.status == 422 and not is_new_key:
                parts = [lines]
            else:
                raise
            for part in parts:
                self._send(str(uuid4()), part, is_new_key=True)
        else:
            if rejected:
                logger.error(
                    "The portal rejected %d records. The first: %s", len(rejected), rejected[0].detail
                )
