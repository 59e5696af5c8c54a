"""Decides when a request may leave, by the fleet's turns, this instance's own last request, and backoff.

No I/O.
"""

import math
import random
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ucap.crawler.clock import uptime
from ucap.crawler.errors import HostPaused, NoTurn, TurnTimeout
from ucap.crawler.sleep import LONGEST_SLEEP, Sleep
from ucap.crawler.turns import NEVER, Turn, TurnQueue, Turns
from ucap.freshness import get_retry_seconds
from ucap.scopes import Limit
from ucap.turn_messages import MAX_SECONDS, MAX_WAIT, LimitRate, Pause, TurnRequest
from ucap.wire import Conduct, Platform

FIRST_PAUSE = 1.0
LONGEST_PAUSE = MAX_SECONDS
LONGEST_PLATFORM_PAUSE = 60.0  # One site's 429 must not pause the platform's other sites for long.
TOLERATED_FAILURES = 2  # In a row. One broken page says nothing about its host.
MOST_COUNTED_FAILURES = 32
CONNECT_GRACE = 5.0  # A request that is slower than this to get a connection stops holding up the next.
IDLE_SECONDS = 60.0  # What is known of a host is deleted once it has been unused for this long,
FAILING_IDLE_SECONDS = 600.0  # or this long, if the host was failing.
OUTAGE_RETRY_SECONDS = 10.0  # The wait that is expected of a limited request while the portal is down.
REPLY_SECONDS = 0.1  # The wait that is expected of a call for turns.

Key: TypeAlias = tuple[Literal["host", "platform"], str]


@dataclass(slots=True)
class _Schedule:
    """This instance's requests to one host or platform, and the class's backoff from it."""

    sent_at: float = NEVER
    reserved_until: float = NEVER  # By a request that has a slot, but no connection yet.
    paused_until: float = NEVER
    failures: int = 0
    failed_at: float = NEVER
    needed_until: float = NEVER

    def pause(self, until: float) -> None:
        self.paused_until = max(self.paused_until, until)
        self.needed_until = max(self.needed_until, until)


class Pacer:
    """Keeps one instance's schedules and turns. Thread-safe."""

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self.clock = clock
        self.turns = Turns(clock)
        # Its place among its class's instances, when each must keep the pace by itself.
        self.phase = random.random()  # noqa: S311
        self._schedules: dict[Key, _Schedule] = {}
        self._next_sweep = clock() + IDLE_SECONDS

    def create_slot(
        self,
        host: str,
        conduct: Conduct,
        crawl_delay: float = 0,
        *,
        limits: Iterable[Limit] = (),
        is_robots: bool = False,
        is_subresource: bool = False,
    ) -> "Slot":
        """Return a slot for one request to the host."""
        delays: dict[Key, float] = {("host", host): max(conduct.host_delay_seconds, crawl_delay)}
        if platform := _find_platform(host, conduct):
            delays["platform", platform.name] = platform.delay_seconds
        longest = 0 if is_subresource and conduct.renders_pages else MAX_SECONDS
        delays = {key: min(delay, longest) for key, delay in delays.items()}
        self._sweep()
        return Slot(self, delays, frozenset(limits), backs_off=conduct.backs_off, is_robots=is_robots)

    def apply_pauses(self, pauses: Sequence[Pause]) -> None:
        """Back off as other instances of the class have."""
        self._sweep()
        with self.turns.lock:
            now = self.clock()
            for pause in pauses:
                schedule = self.get_schedule((pause.kind, pause.name), now)
                schedule.pause(now + pause.seconds)
                if pause.failures > schedule.failures:
                    schedule.failures, schedule.failed_at = pause.failures, now

    def get_schedule(self, key: Key, now: float) -> _Schedule:
        """Return a schedule, and keep it for a while. The lock must be held."""
        if (schedule := self._schedules.get(key)) is None:
            schedule = self._schedules[key] = _Schedule()
        schedule.needed_until = max(schedule.needed_until, now)
        return schedule

    def _sweep(self) -> None:
        """Delete idle schedules and queues, now and then."""
        if (now := self.clock()) < self._next_sweep:
            return
        with self.turns.lock:
            self._next_sweep = now + IDLE_SECONDS
            self.turns.delete_idle_queues(now - IDLE_SECONDS)
            self._schedules = {
                key: schedule
                for key, schedule in self._schedules.items()
                if now - schedule.needed_until < (FAILING_IDLE_SECONDS if schedule.failures else IDLE_SECONDS)
            }


class Slot:
    """One transmission's place in the pace of its host, its platform and the limits that cover it.

    Call `wait`, `try_send`, and then `record_response` or `cancel`.
    """

    def __init__(
        self,
        pacer: Pacer,
        delays: dict[Key, float],
        limits: frozenset[Limit],
        *,
        backs_off: bool,
        is_robots: bool,
    ) -> None:
        self.limits = limits
        self._pacer, self._turns, self._clock = pacer, pacer.turns, pacer.clock
        self._delays = delays
        self._host_key = next(iter(delays))
        self._host = self._host_key[1]
        self._backs_off = backs_off
        self._is_robots = is_robots
        self._kind = _describe_turn(delays, limits, is_robots) if limits or any(delays.values()) else None
        self._queue: TurnQueue | None = None  # The one that it is waiting in.
        self._turn: Turn | None = None
        self._reserved_until: float | None = None
        self._started_at = NEVER
        self._is_finished = False

    @property
    def has_started(self) -> bool:
        """Whether `wait` ran to its end."""
        return self._started_at > NEVER

    def wait(
        self, max_wait: float, deadline: float = math.inf, *, returns_later: bool = False
    ) -> Generator[Sleep, None, None]:
        """Yield sleeps until the request may connect.

        Raises `HostPaused` for a wait over `max_wait`, and `TurnTimeout` for one that passes `deadline`.
        With `returns_later`, a turn is reserved even then, for the caller's next try.
        """
        try:
            while True:
                with self._turns.lock:
                    now = self._clock()
                    patience = MAX_WAIT if returns_later else min(max_wait, deadline - now)
                    if (seconds := self._try_start(now, patience)) is None:
                        return
                    if (left := self._get_least_wait(now)) > max_wait:
                        if returns_later and self._queue and self._queue.turns:
                            self._queue.is_awaited = True
                        raise HostPaused(f"{self._host} is left alone for {left:.0f} s more.", left)
                    if now + left >= deadline:
                        raise TurnTimeout(f"The next turn for {self._host} comes after the timeout.", left)
                    sleep = Sleep(min(seconds, deadline - now))
                    if self._queue:
                        self._queue.waiting[self] = sleep
                yield sleep
        finally:
            with self._turns.lock:
                self._leave_queue()

    def try_send(self) -> bool:
        """Count the request as sent now, and return True.

        Return False if its turn ended, another request went first or a pause began while it was connecting.
        """
        with self._turns.lock:
            now = self._clock()
            if not self.has_started or self._get_free_time(now) > now:
                return False
            if self._turn and not self._check_turn(now):
                return False
            self._mark_sent(now)
            return True

    def send_now(self) -> None:
        """Take a turn without waiting. Raises `NoTurn` if none is at hand, and asks for one."""
        with self._turns.lock:
            now = self._clock()
            if self._kind is None:
                return
            queue = self._turns.get_queue(self._kind, now)
            turn = self._turns.find_turn(queue, now)
            if turn and self._turns.is_usable(turn, self._kind, now):
                self._turn = queue.take_turn()
                return
            if turn is None:
                self._turns.request(queue, now, MAX_WAIT)
            queue.is_awaited = True
            wait = max(self._get_least_wait(now), REPLY_SECONDS)
        raise NoTurn(f"{self._host} has a limit, and it is not this request's turn.", wait)

    def is_within(self, limits: Iterable[Limit]) -> bool:
        """Return whether the slot has a turn under all of these limits that is still good."""
        if not self.limits.issuperset(limits):
            return False
        if not self.limits:
            return True
        with self._turns.lock:
            return self._check_turn(self._clock())

    def cancel(self) -> None:
        """Release the slot of a request that was not sent."""
        with self._turns.lock:
            self._is_finished = True
            self._release(self._clock())

    def record_response(self, status: int | None, retry_after: str | None = None) -> None:
        """Update the host's backoff from its response, or None for none. Only the first call counts."""
        with self._turns.lock:
            now = self._clock()
            if self._reserved_until is not None:  # A failed connection counts as a request too.
                self._mark_sent(now)
            if self._backs_off and not self._is_finished:
                self._back_off(status, retry_after, now)
            self._is_finished = True

    def _try_start(self, now: float, patience: float) -> float | None:
        """Reserve the slot and return None, or return the seconds to sleep before trying again."""
        if (paused_for := self._get_pause_end(now) - now) > 0:
            self._leave_queue()  # Other hosts may be waiting in it.
            return paused_for
        if self._kind:
            queue = self._queue = self._turns.get_queue(self._kind, now)
            queue.waiting.setdefault(self)
            if next(iter(queue.waiting)) is not self:
                return math.inf
            if (seconds := self._get_own_wait(now)) > 0 or (seconds := self._take_turn(queue, now, patience)):
                return seconds
        self._started_at, self._reserved_until = now, now + CONNECT_GRACE
        for key, delay in self._delays.items():
            if delay and (key is self._host_key or not self._turn):
                self._pacer.get_schedule(key, now).reserved_until = self._reserved_until
        return None

    def _take_turn(self, queue: TurnQueue, now: float, patience: float) -> float:
        """Take the queue's next turn and return 0, or return the seconds to sleep."""
        # The request has yet to connect, so the end of a turn is of no use.
        if turn := self._turns.find_turn(queue, now, share_left=0.5):
            if not self._turns.is_usable(turn, queue.kind, now):
                return turn.start - now if turn.start > now else REPLY_SECONDS
            self._turn = queue.take_turn()
            return 0
        if (outage := self._turns.get_outage_seconds(now)) and not self.limits:
            # Each instance keeps to its share of the pace, and they do not all begin at once.
            instances = self._turns.instances
            until_first = self._pacer.phase * (instances - 1) * max(self._delays.values()) - outage
            return min(max(until_first, self._get_own_wait(now, instances, platform=True)), LONGEST_SLEEP)
        self._turns.request(queue, now, patience)
        return LONGEST_SLEEP

    def _check_turn(self, now: float) -> bool:
        """Return whether the slot's turn is still good, after swapping one that has ended for the next."""
        if self._turn is None or self._kind is None:
            return False
        if self._turns.is_usable(self._turn, self._kind, now):
            queue = self._turns.find_queue(self._kind)
            if queue and now - self._started_at < queue.needed_window / 4:
                queue.needed_window /= 2
            return True
        queue = self._turns.get_queue(self._kind, now)
        if (turn := self._turns.find_turn(queue, now)) and self._turns.is_usable(turn, self._kind, now):
            self._turn = queue.take_turn()
            return True
        if now >= self._turn.end:
            queue.widen_window(max(queue.granted_window, self._turn.end - self._turn.start))
        return False

    def _get_pause_end(self, now: float) -> float:
        return max(self._pacer.get_schedule(key, now).paused_until for key in self._delays)

    def _get_free_time(self, now: float) -> float:
        """Return when any pause is over, and the host's delay since this instance's last request."""
        host = self._pacer.get_schedule(self._host_key, now)
        return max(host.sent_at + self._delays[self._host_key], self._get_pause_end(now))

    def _get_own_wait(self, now: float, factor: int = 1, *, platform: bool = False) -> float:
        """Return the wait that this instance's other requests impose, at `factor` times the delay."""
        waits = [0.0]
        for key, delay in self._delays.items():
            if delay and (platform or key is self._host_key):
                schedule = self._pacer.get_schedule(key, now)
                waits.append(schedule.sent_at + delay * factor - now)
                waits.append(min(schedule.reserved_until - now, max(delay, 0.005)))
        return max(waits)

    def _get_least_wait(self, now: float) -> float:
        """Return the seconds for which the request is known to have to wait."""
        until = self._get_free_time(now)
        if self._kind:
            queue = self._turns.get_queue(self._kind, now)
            if self.limits and self._turns.get_outage_seconds(now):
                until = max(until, now + OUTAGE_RETRY_SECONDS)
            elif turn := self._turns.find_turn(queue, now):
                until = max(until, turn.start)
            elif now < queue.retry_at:
                until = max(until, queue.free_at)
        return max(0.0, until - now)

    def _leave_queue(self) -> None:
        if queue := self._queue:
            was_first = next(iter(queue.waiting)) is self
            del queue.waiting[self]
            self._queue = None
            if was_first and (sleep := queue.get_first_sleep()):
                sleep.wake()
            self._turns.delete_if_empty(queue)

    def _mark_sent(self, now: float) -> None:
        self._release(now)
        for key, delay in self._delays.items():
            schedule = self._pacer.get_schedule(key, now)
            # Reading robots.txt before a first request does not make that request wait.
            if delay and not (self._is_robots and schedule.needed_until <= now and schedule.sent_at == NEVER):
                schedule.sent_at = now
            schedule.needed_until = max(schedule.needed_until, now + delay * self._turns.instances)

    def _release(self, now: float) -> None:
        for key in self._delays:
            if (schedule := self._pacer.get_schedule(key, now)).reserved_until == self._reserved_until:
                schedule.reserved_until = NEVER
        self._reserved_until = None

    def _back_off(self, status: int | None, retry_after: str | None, now: float) -> None:
        host = self._pacer.get_schedule(self._host_key, now)
        seconds = 0.0
        if retry_after and status and status >= 300:
            seconds = get_retry_seconds({"retry-after": retry_after}, time.time())
        overloaded = status in (429, 503)
        # A request that started before the last failure says nothing new about the host.
        is_new_evidence = self._started_at >= host.failed_at
        if overloaded or status is None or 500 <= status < 600:
            if is_new_evidence:
                host.failures, host.failed_at = min(host.failures + 1, MOST_COUNTED_FAILURES), now
            if (counted_failures := host.failures - (0 if overloaded else TOLERATED_FAILURES)) > 0:
                seconds = max(seconds, FIRST_PAUSE * 2 ** (counted_failures - 1))
        elif is_new_evidence:
            host.failures = 0
        if seconds <= 0:
            return
        self._pause(Pause(*self._host_key, min(seconds, LONGEST_PAUSE), host.failures), now)
        if status == 429:
            for platform in self._delays.keys() - {self._host_key}:
                self._pause(Pause(*platform, min(seconds, LONGEST_PLATFORM_PAUSE)), now)

    def _pause(self, pause: Pause, now: float) -> None:
        schedule = self._pacer.get_schedule((pause.kind, pause.name), now)
        if now + pause.seconds > schedule.paused_until:
            schedule.pause(now + pause.seconds)
            self._turns.report(pause, now)


def _describe_turn(delays: dict[Key, float], limits: frozenset[Limit], is_robots: bool) -> TurnRequest:
    """Return the kind of turn that keeps these delays and limits. A delay of 0 is left out."""
    named = {kind: (name, delay) for (kind, name), delay in delays.items() if delay}
    rates = tuple(LimitRate(*limit) for limit in sorted(limits))
    return TurnRequest(*named.get("host", ("", 0)), *named.get("platform", ("", 0)), rates, is_robots)


def _find_platform(host: str, conduct: Conduct) -> Platform | None:
    dotted = f".{host}"
    for platform in conduct.platforms:
        if host.endswith(platform.domains) and any(dotted.endswith(f".{name}") for name in platform.domains):
            return platform
    return None
