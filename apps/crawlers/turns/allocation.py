"""Decides who may send when. No I/O: the schedules and the time are passed in."""

import math
import zlib
from bisect import insort
from collections.abc import MutableMapping
from typing import NamedTuple

from msgspec import Struct

from ucap.turn_messages import MAX_TURN_COUNT, Grant, TurnRequest, TurnsRequest

# How long a turn under a limit outlives the last call that confirmed it. After losing its reservations,
# the portal waits this long for such turns to end.
VALID_SECONDS = 5.0
# A request may leave at any time in its turn's window, and then takes a varying time to arrive. Spreading a
# minute's turns over both as well keeps every 60 seconds of the site's log within its limit.
LIMIT_WINDOW = 2.0
NETWORK_JITTER = 1.0
# A delay's window is the delay itself, but a timer cannot be trusted to hit one shorter than this.
SHORTEST_WINDOW = 0.1
LONGEST_USUAL_WINDOW = 5.0
# How much time one grant may fill. An instance that has a pace to itself gets turns before it needs them.
RESERVED_ALONE = 1.0
RESERVED_SHARED = 0.25
IDLE_SECONDS = 10.0


class Pace(NamedTuple):
    """One rate that a turn must keep: a host's, a platform's or a limit's."""

    key: str
    period: float
    # The longest window that needs no more than `period` to be reserved.
    window: float
    is_limit: bool = False

    def get_reserved_seconds(self, window: float) -> float:
        return self.period + max(0.0, window - self.window)


class Schedule(Struct, array_like=True, gc=False):
    """The times that are reserved at one pace. It may be deleted once `expires_at` has passed."""

    reserved: list[tuple[float, float]] = []
    expires_at: float = 0
    # Stands for the instance and host that asked last.
    holder: int = 0
    shared_until: float = 0
    # The only turn so far was for robots.txt. The idle time before it makes up for that request.
    only_robots: bool = False


class Snapshot(NamedTuple):
    """What a store holds for one call, at the time `now` on its own clock."""

    schedules: MutableMapping[str, Schedule]
    now: float
    # When the store was last empty.
    started_at: float


def list_paces(crawler_class: str, request: TurnRequest) -> list[Pace]:
    """Return the paces that the request must keep. Classes share a limit, but not a delay."""
    delays = [
        ("host", request.host, request.host_delay),
        ("platform", request.platform, request.platform_delay),
    ]
    paces = [
        Pace(f"{kind}/{crawler_class}/{name}", delay, max(delay, SHORTEST_WINDOW))
        for kind, name, delay in delays
        if delay
    ]
    for limit in dict.fromkeys(request.limits):
        period = (60 + LIMIT_WINDOW + NETWORK_JITTER) / limit.requests_per_minute
        paces.append(Pace(f"limit/{limit.policy}", period, LIMIT_WINDOW, is_limit=True))
    return paces


def list_keys(crawler_class: str, call: TurnsRequest) -> list[str]:
    """Return the keys of the schedules that `allocate` needs for this call."""
    return list({pace.key for request in call.requests for pace in list_paces(crawler_class, request)})


def allocate(crawler_class: str, call: TurnsRequest, snapshot: Snapshot) -> list[Grant]:
    """Reserve turns for each of the call's requests in the snapshot's schedules, and return the grants."""
    instance = zlib.crc32(call.instance.bytes)
    return [
        _reserve(
            request, list_paces(crawler_class, request), zlib.crc32(request.host.encode(), instance), snapshot
        )
        for request in call.requests
    ]


def _reserve(request: TurnRequest, paces: list[Pace], holder: int, snapshot: Snapshot) -> Grant:
    now = snapshot.now
    window = max(request.window, min([LONGEST_USUAL_WINDOW, *(pace.window for pace in paces)]))
    if not paces:
        return Grant(0, request.count, 0, window)
    schedules = [_open_schedule(pace, request, holder, snapshot) for pace in paces]
    interval = max(pace.get_reserved_seconds(window) for pace in paces)
    count = _count_turns(request, interval, is_shared=any(each.shared_until > now for each in schedules))
    lengths = [(count - 1) * interval + pace.get_reserved_seconds(window) for pace in paces]

    # A turn that was lost with the store may be in use until `VALID_SECONDS` after that.
    earliest = [snapshot.started_at + VALID_SECONDS + pace.period for pace in paces if pace.is_limit]
    start = _find_free_time(max([now, *earliest]), schedules, lengths)
    if start - now > request.max_wait:
        return Grant(start - now, 0, interval, window)
    for pace, schedule, length in zip(paces, schedules, lengths, strict=True):
        _add_reservation(schedule, start, start + length)
        schedule.expires_at = max(schedule.expires_at, start + length + max(IDLE_SECONDS, pace.period))
    return Grant(start - now, count, interval, window)


def _open_schedule(pace: Pace, request: TurnRequest, holder: int, snapshot: Snapshot) -> Schedule:
    """Return the pace's schedule without its past, after noting who is asking."""
    now, schedule = snapshot.now, snapshot.schedules.get(pace.key)
    if schedule is None or schedule.expires_at <= now:
        only_robots = request.robots and not pace.is_limit
        schedule = snapshot.schedules[pace.key] = Schedule([], now + IDLE_SECONDS, holder, 0, only_robots)
        return schedule
    if holder != schedule.holder:
        schedule.holder, schedule.shared_until = holder, now + IDLE_SECONDS
    elif schedule.only_robots:
        schedule.reserved = []
    schedule.only_robots = False
    schedule.reserved = [times for times in schedule.reserved if times[1] > now]
    return schedule


def _count_turns(request: TurnRequest, interval: float, *, is_shared: bool) -> int:
    if request.robots:
        return 1
    most, seconds = (request.count, RESERVED_SHARED) if is_shared else (MAX_TURN_COUNT, RESERVED_ALONE)
    return max(1, math.floor(min(most, seconds / interval)))


def _find_free_time(start: float, schedules: list[Schedule], lengths: list[float]) -> float:
    """Return the first time from `start` on at which each schedule is free for its length.

    Gaps count, so a turn that a slow limit puts far ahead does not hold up the rest of its host or platform.
    """
    while True:
        tried = start
        for schedule, length in zip(schedules, lengths, strict=True):
            for reserved_from, reserved_until in schedule.reserved:
                if start + length <= reserved_from:
                    break
                start = max(start, reserved_until)
        if start == tried:
            return start


def _add_reservation(schedule: Schedule, start: float, end: float) -> None:
    """Reserve a free time. It joins the one that ends where it starts, so a long queue is one entry."""
    for index, (reserved_from, reserved_until) in enumerate(schedule.reserved):
        if reserved_until == start:
            schedule.reserved[index] = (reserved_from, end)
            return
    insort(schedule.reserved, (start, end))
