"""Decides when a host may next be sent a request, by its delay, its platform's and backoff. No I/O."""

import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

from ucap.crawler.clock import uptime
from ucap.crawler.errors import HostPaused
from ucap.freshness import get_retry_seconds
from ucap.wire import Conduct, Platform

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 86_400.0
LONGEST_PLATFORM_PAUSE = 60.0  # One site's 429 must not pause the platform's other sites for long.
TOLERATED_FAILURES = 2  # In a row. One broken page says nothing about its host.
CONNECT_GRACE = 5.0  # A request that is slower than this to get a connection stops holding up the next.
IDLE_SECONDS = 600.0  # A schedule that has been unused for this long is deleted.
_NEVER = float("-inf")


@dataclass(slots=True)
class _Schedule:
    """The timing of requests to one host, or to one platform."""

    sent_at: float = _NEVER
    reserved_until: float = _NEVER  # By a request that has a slot, but no connection yet.
    queue_end: float = _NEVER
    queued: int = 0
    paused_until: float = _NEVER
    failures: int = 0
    failed_at: float = _NEVER
    needed_until: float = _NEVER

    def free_at(self, delay: float) -> float:
        return max(self.sent_at + delay, self.paused_until)


class Pacer:
    """Keeps one instance's schedules for hosts and platforms. Thread-safe."""

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self.clock = clock
        self.lock = threading.RLock()  # The garbage collector may close a waiting generator at any point.
        self._schedules: dict[tuple[str, str], _Schedule] = {}
        self._next_sweep = clock() + IDLE_SECONDS

    def create_slot(self, host: str, conduct: Conduct, crawl_delay: float = 0) -> "Slot":
        """Return a slot for one request to the host, and delete idle schedules now and then."""
        delays = {("host", host): max(conduct.host_delay_seconds, crawl_delay)}
        if platform := _find_platform(host, conduct):
            delays["platform", platform.name] = platform.delay_seconds
        with self.lock:
            if (now := self.clock()) >= self._next_sweep:
                self._next_sweep = now + IDLE_SECONDS
                self._schedules = {
                    key: schedule
                    for key, schedule in self._schedules.items()
                    if schedule.queued or schedule.needed_until + IDLE_SECONDS > now
                }
            schedules = [
                (self._schedules.setdefault(key, _Schedule()), delay) for key, delay in delays.items()
            ]
            for schedule, _ in schedules:
                schedule.needed_until = max(schedule.needed_until, now)
        return Slot(self, host, schedules, conduct.backs_off)


class Slot:
    """One transmission's place in the schedules of its host and platform.

    Call `wait`, `try_send`, and then `record_response` or `cancel`.
    """

    def __init__(
        self, pacer: Pacer, host: str, schedules: list[tuple[_Schedule, float]], backs_off: bool
    ) -> None:
        self._clock, self._lock = pacer.clock, pacer.lock
        self._host = host
        self._schedules = schedules
        self._backs_off = backs_off
        self._reserved_until: float | None = None
        self._started_at = _NEVER

    def wait(self, limit: float) -> Generator[float, None, None]:
        """Yield seconds to sleep until the slot is reserved. Raises `HostPaused` for a pause over `limit`."""
        while True:
            for schedule, delay in self._schedules:
                yield from self._wait_in_queue(schedule, delay, limit)
            # After a pause each request queues again, so that they are not all sent at once.
            while all(schedule.paused_until <= self._clock() for schedule, _ in self._schedules):
                if not (seconds := self._try_reserve()):
                    return
                yield seconds

    def try_send(self) -> bool:
        """Count the request as sent now, and return True.

        Return False if another request went first, or a pause began, while this one was connecting.
        """
        with self._lock:
            now = self._clock()
            if any(schedule.free_at(delay) > now for schedule, delay in self._schedules):
                return False
            self._mark_sent(now)
            return True

    def cancel(self) -> None:
        """Release the slot of a request that was not sent."""
        with self._lock:
            self._release()

    def record_response(self, status: int | None, retry_after: str | None = None) -> None:
        """Update the host's backoff from its response. A `status` of None means that there was none."""
        with self._lock:
            now = self._clock()
            if self._reserved_until is not None:  # A failed connection counts as a request too.
                self._mark_sent(now)
            if not self._backs_off:
                return
            host = self._schedules[0][0]
            pause_seconds = 0.0
            if retry_after and status and status >= 300:
                pause_seconds = get_retry_seconds({"retry-after": retry_after}, time.time())
            overloaded = status in (429, 503)
            # A request that started before the last failure says nothing new about the host.
            is_new_evidence = self._started_at >= host.failed_at
            if overloaded or status is None or 500 <= status < 600:
                if is_new_evidence:
                    host.failures, host.failed_at = host.failures + 1, now
                if (counted_failures := host.failures - (0 if overloaded else TOLERATED_FAILURES)) > 0:
                    pause_seconds = max(pause_seconds, FIRST_PAUSE * 2 ** min(counted_failures - 1, 32))
            elif is_new_evidence:
                host.failures = 0
            if pause_seconds > 0:
                _pause(host, now + min(pause_seconds, LONGEST_PAUSE))
            if status == 429:
                for platform, _ in self._schedules[1:]:
                    _pause(platform, now + min(pause_seconds, LONGEST_PLATFORM_PAUSE))

    def _wait_in_queue(self, schedule: _Schedule, delay: float, limit: float) -> Generator[float, None, None]:
        with self._lock:
            due_at = max(
                self._clock(), schedule.free_at(delay), schedule.queue_end if schedule.queued else _NEVER
            )
            schedule.queue_end = due_at + delay
            schedule.queued += 1
        try:
            while (left := due_at - (now := self._clock())) > 0:
                if (paused_for := schedule.free_at(delay) - now) > limit:
                    raise HostPaused(f"{self._host} is left alone for {paused_for:.0f} s more.", paused_for)
                yield left
        finally:
            with self._lock:
                schedule.queued -= 1

    def _try_reserve(self) -> float:
        """Reserve the slot and return 0, or return the seconds to wait before trying again."""
        with self._lock:
            now = self._clock()
            seconds = max(
                max(schedule.free_at(delay) - now, min(schedule.reserved_until - now, max(delay, 0.005)))
                for schedule, delay in self._schedules
            )
            if seconds > 0:
                return seconds
            self._started_at, self._reserved_until = now, now + CONNECT_GRACE
            for schedule, delay in self._schedules:
                if delay:
                    schedule.reserved_until = self._reserved_until
            return 0

    def _mark_sent(self, now: float) -> None:
        self._release()
        for schedule, delay in self._schedules:
            schedule.sent_at, schedule.needed_until = now, max(schedule.needed_until, now + delay)

    def _release(self) -> None:
        for schedule, _ in self._schedules:
            if schedule.reserved_until == self._reserved_until:
                schedule.reserved_until = _NEVER
        self._reserved_until = None


def _pause(schedule: _Schedule, until: float) -> None:
    schedule.paused_until, schedule.needed_until = (
        max(schedule.paused_until, until),
        max(schedule.needed_until, until),
    )


def _find_platform(host: str, conduct: Conduct) -> Platform | None:
    dotted = f".{host}"
    for platform in conduct.platforms:
        if host.endswith(platform.domains) and any(dotted.endswith(f".{name}") for name in platform.domains):
            return platform
    return None
