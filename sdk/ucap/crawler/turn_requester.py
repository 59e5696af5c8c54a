"""Asks the portal for turns, in batches."""

import threading
import time
from contextlib import suppress
from uuid import UUID

from ucap.crawler.backoff import Backoff
from ucap.crawler.errors import PortalError
from ucap.crawler.portal import PortalClient
from ucap.crawler.turns import Turns
from ucap.turn_messages import TurnsRequest

# A batch is sent once it is this large, has stopped growing, or has been gathered for this long.
FULL_BATCH = 80
LONGEST_GATHERING = 0.15
# How long a batch may go without growing, for each request in the last one. So a lone request hardly waits.
LULL_PER_REQUEST = 0.0005
LONGEST_LULL = 0.01
_LONGEST_IDLE = 60.0


class TurnRequester:
    """Makes one instance's calls for turns, one at a time."""

    def __init__(self, portal: PortalClient, instance: UUID, turns: Turns) -> None:
        self._portal = portal
        self._instance = instance
        self._turns = turns
        self._last_batch = 0

    def run(self, stop: threading.Event) -> None:
        """Make calls until `stop` is set, and then `turns.has_work`. This is the body of a thread."""
        backoff = Backoff("share the fleet's pace")
        while True:
            self._turns.has_work.clear()
            if stop.is_set():
                return
            if seconds := self._turns.get_seconds_to_next_call():
                self._turns.has_work.wait(min(seconds, _LONGEST_IDLE))
                continue
            self._gather_batch()
            try:
                self._call()
            except Exception as error:
                if not stop.is_set():
                    stop.wait(backoff.record_failure(error))
            else:
                backoff.record_success()

    def report_pauses(self) -> None:
        """Tell the class of any pause that is not yet reported, as the instance stops."""
        if pauses := self._turns.take_pauses():
            with suppress(PortalError):
                self._portal.request_turns(TurnsRequest(self._instance, [], pauses))

    def _call(self) -> None:
        call = self._turns.start_call()
        self._last_batch = len(call.requests)
        try:
            reply = self._portal.request_turns(TurnsRequest(self._instance, call.requests, call.pauses))
            self._turns.apply(call, reply)
        except BaseException:
            self._turns.cancel_call(call)
            raise

    def _gather_batch(self) -> None:
        lull = min(LONGEST_LULL, self._last_batch * LULL_PER_REQUEST)
        end, size = time.monotonic() + LONGEST_GATHERING, 0
        while size < (size := self._turns.wanted_count) < FULL_BATCH and time.monotonic() < end:
            time.sleep(lull)
