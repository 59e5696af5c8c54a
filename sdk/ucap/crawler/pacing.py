"""When a host may next be sent a request: its pace, its platform's, and backoff. No I/O."""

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
LONGEST_PLATFORM_PAUSE = 60.0  # One tenant's answer must not shut the crawler out of all the others.
TOLERATED_FAILURES = 2  # in a row; one broken page says nothing about its host
CONNECT_GRACE = 5.0  # A request that is slower than this to get a connection stops holding up the next.
IDLE_SECONDS = 600.0  # A lane that has been free for this long is forgotten.
_NEVER = float("-inf")


@dataclass(slots=True)
class _Schedule:
    """The requests to one host, or to one platform."""

    sent_at: float = _NEVER
    reserved_until: float = _NEVER  # by a request that has its turn, but no connection yet
    queue_end: float = _NEVER
    queued: int = 0
    paused_until: float = _NEVER
    failures: int = 0
    failed_at: float = _NEVER
    needed_until: float = _NEVER

    def free_at(self, delay: float) -> float:
        return max(self.sent_at + delay, self.paused_until)


class Pacer:
    """One instance's lanes. Thread-safe."""

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self.clock = clock
        self.lock = threading.RLock()  # The garbage collector may close a waiting generator at any point.
        self._schedules: dict[tuple[str, str], _Schedule] = {}
        self._next_sweep = clock() + IDLE_SECONDS

    def create_slot(self, host: str, conduct: Conduct, crawl_delay: float = 0) -> "Slot":
        delays = {("host", host): max(conduct.host_delay_seconds, crawl_delay)}
        if platform := _find_platform(host, conduct):
            delays["platform", platform.name] = platform.delay_seconds
        with self.lock:
            if (now := self.clock()) >= self._next_sweep:
                self._next_sweep = now + IDLE_SECONDS
                self._schedules = {
                    key: lane
                    for key, lane in self._schedules.items()
                    if lane.queued or lane.needed_until + IDLE_SECONDS > now
                }
            lanes = [(self._schedules.setdefault(key, _Schedule()), delay) for key, delay in delays.items()]
            for lane, _ in lanes:
                lane.needed_until = max(lane.needed_until, now)
        return Slot(self, host, lanes, conduct.backs_off)


class Slot:
    """One transmission's place in its lanes: `wait`, `depart`, and then `report` or `give_up`."""

    def __init__(
        self, pacer: Pacer, host: str, lanes: list[tuple[_Schedule, float]], backs_off: bool
    ) -> None:
        self._clock, self._lock = pacer.clock, pacer.lock
        self._host = host
        self._schedules = lanes
        self._backs_off = backs_off
        self._reserved_until: float | None = None
        self._started_at = _NEVER

    def wait(self, limit: float) -> Generator[float, None, None]:
        """Yields the seconds left until it has the turn. Raises `HostPaused` if the host needs too long."""
        while True:
            for lane, delay in self._schedules:
                yield from self._wait_in_queue(lane, delay, limit)
            # Whoever meets a pause queues again, so that its end does not wake them all at once.
            while all(lane.paused_until <= self._clock() for lane, _ in self._schedules):
                if not (seconds := self._try_reserve()):
                    return
                yield seconds

    def try_send(self) -> bool:
        """Count the request as sent now, unless another overtook it or a pause began while it connected."""
        with self._lock:
            now = self._clock()
            if any(lane.free_at(delay) > now for lane, delay in self._schedules):
                return False
            self._mark_sent(now)
            return True

    def cancel(self) -> None:
        with self._lock:
            self._release()

    def record_response(self, status: int | None, retry_after: str | None = None) -> None:
        """How the host answered. No status means that it did not."""
        with self._lock:
            now = self._clock()
            if self._reserved_until is not None:  # A connection that failed was a visit too.
                self._mark_sent(now)
            if not self._backs_off:
                return
            host = self._schedules[0][0]
            asked = 0.0
            if retry_after and status and status >= 300:
                asked = get_retry_seconds({"retry-after": retry_after}, time.time())
            overloaded = status in (429, 503)
            # Requests that were already under way at the last failure are no news about the host.
            is_news = self._started_at >= host.failed_at
            if overloaded or status is None or 500 <= status < 600:
                if is_news:
                    host.failures, host.failed_at = host.failures + 1, now
                if (strikes := host.failures - (0 if overloaded else TOLERATED_FAILURES)) > 0:
                    asked = max(asked, FIRST_PAUSE * 2 ** min(strikes - 1, 32))
            elif is_news:
                host.failures = 0
            if asked > 0:
                _pause(host, now + min(asked, LONGEST_PAUSE))
            if status == 429:
                for platform, _ in self._schedules[1:]:
                    _pause(platform, now + min(asked, LONGEST_PLATFORM_PAUSE))

    def _wait_in_queue(self, lane: _Schedule, delay: float, limit: float) -> Generator[float, None, None]:
        with self._lock:
            slot = max(self._clock(), lane.free_at(delay), lane.queue_end if lane.queued else _NEVER)
            lane.queue_end = slot + delay
            lane.queued += 1
        try:
            while (left := slot - (now := self._clock())) > 0:
                if (closed_for := lane.free_at(delay) - now) > limit:
                    raise HostPaused(f"{self._host} is left alone for {closed_for:.0f} s more.", closed_for)
                yield left
        finally:
            with self._lock:
                lane.queued -= 1

    def _try_reserve(self) -> float:
        """Zero once the turn is this request's; until then, the seconds after which to ask again."""
        with self._lock:
            now = self._clock()
            seconds = max(
                max(lane.free_at(delay) - now, min(lane.reserved_until - now, max(delay, 0.005)))
                for lane, delay in self._schedules
            )
            if seconds > 0:
                return seconds
            self._started_at, self._reserved_until = now, now + CONNECT_GRACE
            for lane, delay in self._schedules:
                if delay:
                    lane.reserved_until = self._reserved_until
            return 0

    def _mark_sent(self, now: float) -> None:
        self._release()
        for lane, delay in self._schedules:
            lane.sent_at, lane.needed_until = now, max(lane.needed_until, now + delay)

    def _release(self) -> None:
        for lane, _ in self._schedules:
            if lane.reserved_until == self._reserved_until:
                lane.reserved_until = _NEVER
        self._reserved_until = None


def _pause(lane: _Schedule, until: float) -> None:
    lane.paused_until, lane.needed_until = max(lane.paused_until, until), max(lane.needed_until, until)


def _find_platform(host: str, conduct: Conduct) -> Platform | None:
    dotted = f".{host}"
    for platform in conduct.platforms:
        if host.endswith(platform.domains) and any(dotted.endswith(f".{name}") for name in platform.domains):
            return platform
    return None
