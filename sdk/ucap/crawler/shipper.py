"""Moves records from the spool to the portal, at least once each."""

import logging
import threading
import time
from contextlib import closing

from ucap.crawler.errors import PortalError
from ucap.crawler.portal import Portal
from ucap.crawler.retries import FIRST_WAIT, Retries
from ucap.crawler.segments import Segment
from ucap.crawler.spool import Spool

SHIP_SECONDS = 1.0
# The portal will never take this batch, so trying again would only hold up the others.
_FINAL_STATUSES = (400, 413, 422)

logger = logging.getLogger("ucap")


class Shipper:
    def __init__(self, portal: Portal, spool: Spool) -> None:
        self._portal = portal
        self._spool = spool
        # Or a flush would skip a segment that the thread holds, and is about to drop because it must stop.
        self._shipping = threading.Lock()

    def run(self, stop: threading.Event) -> None:
        retries, wait = Retries("ship records"), 0.0
        while not stop.wait(wait):
            try:
                # The backlog goes first, so an outage makes a few full segments and not one a second.
                self._ship_sealed(stop)
                self._spool.seal()
                self._ship_sealed(stop)
            except Exception as error:
                wait = retries.failed(error)
            else:
                retries.succeeded()
                wait = SHIP_SECONDS

    def flush(self, timeout: float, tries: int) -> bool:
        """Ship what is ready now. False after `tries` failures, or if some is left when the time is up."""
        deadline, stop = time.monotonic() + timeout, threading.Event()
        self._spool.seal()
        ready = self._spool.sealed_unshipped()
        while True:
            wait = 0.02  # for another thread or process, which may be shipping one of ours
            try:
                self._ship_sealed(stop, deadline)
            except PortalError as error:
                if not error.retry_after and (tries := tries - 1) == 0:
                    logger.warning("Records stay in the spool. %s", error)
                    return False
                wait = error.retry_after or FIRST_WAIT
            if ready.isdisjoint(self._spool.unshipped()):
                return True
            if time.monotonic() + wait >= deadline:
                return False
            time.sleep(wait)

    def _ship_sealed(self, stop: threading.Event, deadline: float = float("inf")) -> None:
        if not self._shipping.acquire(
            timeout=min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX)
        ):
            return
        try:
            for segment in self._spool.claim_sealed():
                with closing(segment):
                    if stop.is_set() or time.monotonic() >= deadline:
                        return
                    self._ship(segment)
        finally:
            self._shipping.release()
            self._spool.measure()

    def _ship(self, segment: Segment) -> None:
        if lines := segment.read_batch():
            try:
                rejected = self._portal.send_records(segment.batch_key, lines).rejected
            except PortalError as error:
                if error.status not in _FINAL_STATUSES:
                    raise
                kept = segment.path.rename(f"{segment.path}.refused")
                logger.error("A batch of records was refused, and is kept in %s. %s", kept, error)
                return
            if rejected:
                logger.error(
                    "The portal rejected %d records. The first: %s", len(rejected), rejected[0].detail
                )
        segment.path.unlink(missing_ok=True)
