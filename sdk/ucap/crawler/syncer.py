"""Keeps a lease alive by syncing with the portal."""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from uuid import uuid4

from ucap.crawler.backoff import FIRST_WAIT, Backoff
from ucap.crawler.errors import PortalError
from ucap.crawler.lease import Lease
from ucap.crawler.pacing import Pacer
from ucap.crawler.portal import PortalClient
from ucap.crawler.robots import RobotsCache
from ucap.turn_messages import FIRST_PAUSE_CURSOR
from ucap.wire import Feature, SyncRequest

ENFORCES = (Feature.LIMIT, Feature.PATTERN, Feature.JOB)
_MIN_WAIT = 0.02  # The shortest wait between syncs that have nothing to acknowledge.


class Syncer:
    """Takes and renews one instance's lease."""

    def __init__(self, portal: PortalClient, lease: Lease, robots: RobotsCache, pacer: Pacer) -> None:
        self.instance = uuid4()
        self._portal = portal
        self._lease = lease
        self._pacer = pacer
        self._pause_cursor = FIRST_PAUSE_CURSOR
        self._robots = robots
        self._robots_cursor: datetime | None = None
        self._wait = 0.0

    def acquire(self) -> None:
        """Sync until there is a lease or the class is paused, or raise `PortalError`.

        It waits only for a portal that is busy or has more changes to send.
        """
        deadline = time.monotonic() + self._portal.timeout
        while True:
            try:
                if self._sync(None):
                    deadline = time.monotonic() + self._portal.timeout
                    continue
                if self._lease.remaining() or self._lease.paused:
                    return
                raise PortalError(
                    f"The portal at {self._portal.url} granted no lease.", retry_after=FIRST_WAIT
                )
            except PortalError as error:
                if not error.retry_after or time.monotonic() + error.retry_after > deadline:
                    raise
                time.sleep(error.retry_after)

    def run(self, stop: threading.Event, unshipped_since: Callable[[], datetime | None]) -> None:
        """Renew the lease until `stop` is set. This is the body of a background thread."""
        backoff = Backoff("renew the lease")
        self._wait_for_next_sync(stop)
        while not stop.is_set():
            try:
                more = self._sync(unshipped_since())
            except Exception as error:
                if stop.is_set():
                    return
                self._lease.last_sync_error = str(error)
                if isinstance(error, PortalError) and error.code == "instance_released":
                    self._lease.close()  # The portal no longer waits for this instance.
                    return
                stop.wait(backoff.record_failure(error, longest=max(1, self._lease.remaining() / 3)))
            else:
                self._lease.last_sync_error = ""
                backoff.record_success()
                if not more or self._lease.has_unacknowledged_changes():
                    self._wait_for_next_sync(stop)

    def _sync(self, unshipped_since: datetime | None) -> bool:
        """Sync once, and return whether the portal has more changes to send."""
        sync = self._lease.start_sync()
        reply = self._portal.sync(
            SyncRequest(
                self.instance, sync.cursor, unshipped_since, ENFORCES, self._robots_cursor, self._pause_cursor
            )
        )
        self._pacer.apply_pauses(reply.pauses)
        self._pause_cursor = reply.pause_cursor or FIRST_PAUSE_CURSOR
        self._robots.expire(reply.refresh_robots)
        self._robots_cursor = reply.robots_cursor
        self._lease.apply(sync, reply)
        self._wait = max(_MIN_WAIT, min(reply.poll_after, self._lease.remaining() / 3 or 1))
        return reply.more

    def _wait_for_next_sync(self, stop: threading.Event) -> None:
        """Wait for the next sync, or until there is something to acknowledge."""
        end = time.monotonic() + self._wait
        while not self._lease.can_acknowledge() and (left := end - time.monotonic()) > 0:
            if stop.wait(min(left, _MIN_WAIT) if self._lease.has_unacknowledged_changes() else left):
                return
