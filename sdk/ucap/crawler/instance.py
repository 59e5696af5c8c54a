"""One process's membership of the fleet, from taking a lease to releasing it."""

import hashlib
import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

from ucap.crawler import shutdown
from ucap.crawler.errors import PortalError
from ucap.crawler.lease import Lease
from ucap.crawler.pacing import Pacer
from ucap.crawler.portal import PortalClient
from ucap.crawler.presence import PresenceFile
from ucap.crawler.robots import RobotsCache
from ucap.crawler.shipper import Shipper
from ucap.crawler.spool import Spool
from ucap.crawler.syncer import Syncer
from ucap.crawler.turn_requester import TurnRequester

LAST_TRIES = 3  # The last flush is retried, because a container's spool is deleted with it.

logger = logging.getLogger("ucap")


class Instance:
    """Owns one process's lease, spool, pacer and robots.txt cache, and their background threads."""

    def __init__(self, portal: PortalClient, spool_dir: Path, max_spool_bytes: int) -> None:
        self.pid = os.getpid()
        self.lease = Lease()
        self.pacer = Pacer()
        self.robots = RobotsCache()
        self._portal = portal
        self._syncer = Syncer(portal, self.lease, self.robots, self.pacer)
        try:
            self._syncer.acquire()
            # A folder for each portal and class, so that records go only where they belong.
            owner = f"{portal.url} {self.lease.crawler_class or portal.token}"
            self.spool = Spool(spool_dir / hashlib.sha256(owner.encode()).hexdigest()[:32], max_spool_bytes)
        except BaseException as error:
            # Calling a portal that has just failed would only make the caller wait a second time.
            if not isinstance(error, PortalError):
                with suppress(PortalError):
                    portal.release(self._syncer.instance, None)
            portal.close()
            raise
        self._presence = None
        # A full disk is reported by the first request. Without the file, a crash only leaves a wider gap.
        with suppress(OSError):
            self._presence = PresenceFile.create(self.spool.folder, self._syncer.instance)
        self._shipper = Shipper(portal, self.spool)
        self._turn_requester = TurnRequester(portal, self._syncer.instance, self.pacer.turns)
        self._stop = threading.Event()
        self._closing = threading.Lock()
        # A thread for each kind of call, so that a slow batch never delays the lease or a turn.
        self._threads = [
            threading.Thread(
                target=self._syncer.run,
                args=(self._stop, self.spool.unshipped_since),
                name="ucap-sync",
                daemon=True,
            ),
            threading.Thread(target=self._shipper.run, args=(self._stop,), name="ucap-ship", daemon=True),
            threading.Thread(
                target=self._turn_requester.run, args=(self._stop,), name="ucap-turns", daemon=True
            ),
        ]
        for thread in self._threads:
            thread.start()
        shutdown.register(self.close)

    def flush(self, tries: int = 1) -> bool:
        return self._shipper.flush(self._portal.timeout, tries)

    def close(self) -> None:
        """Ship the remaining records and release the lease.

        A second caller waits for the first, so that the process does not exit halfway through.
        """
        with self._closing:
            try:
                if not self._stop.is_set():
                    self._shut_down()
            finally:
                shutdown.unregister(self.close)

    def _shut_down(self) -> None:
        # This comes first, because the portal stops waiting for this instance once the lease is released.
        self.lease.close()
        self._stop.set()
        self.pacer.turns.has_work.set()
        self.spool.close()
        try:
            self.flush(LAST_TRIES)
            self._turn_requester.report_pauses()
            self._portal.release(self._syncer.instance, self.spool.unshipped_since())
            if self._presence:
                self._presence.delete()
        except PortalError as error:
            logger.warning("The lease was not given back, and will run out by itself. %s", error)
        finally:
            if self._presence:
                self._presence.close()
            for thread in self._threads:
                thread.join(0.5)  # One that is stuck in a call can change nothing any more.
            self._portal.close()
