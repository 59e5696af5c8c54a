"""The crawler's side of the turn protocol: the turns that it holds, and what to ask for next. No I/O."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from ucap.crawler.sleep import Sleep
from ucap.turn_messages import (
    MAX_TURN_COUNT,
    MAX_TURN_REQUESTS,
    MAX_WAIT,
    MAX_WINDOW,
    Grant,
    Pause,
    TurnRequest,
    TurnsReply,
)

OUTAGE_SECONDS = 3.0  # Once calls have gone unanswered for this long, delays are kept without the portal.
# Until a reply gives the number. A large fleet that starts at once may be why the first call is slow.
ASSUMED_INSTANCES = 50
MAX_UNREPORTED_PAUSES = 10_000
NEVER = -math.inf


class Turn(NamedTuple):
    """Permission for one request to leave between two times."""

    start: float
    end: float
    epoch: str


@dataclass(slots=True, eq=False)
class TurnQueue:
    """The requests that need the same kind of turn, in order, and the turns that are held for them."""

    kind: TurnRequest
    used_at: float
    # Each waiting request, and its current sleep.
    waiting: dict[object, Sleep | None] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    is_requested: bool = False
    # Whether a caller that cannot wait has been told to come back for the next turn.
    is_awaited: bool = False
    max_wait: float = MAX_WAIT
    granted_window: float = 0
    needed_window: float = 0
    # After a call that reserved nothing: when the first free turn was, and when to ask again.
    free_at: float = NEVER
    retry_at: float = NEVER

    def get_first_sleep(self) -> Sleep | None:
        return next(iter(self.waiting.values()), None)

    def take_turn(self) -> Turn:
        self.is_awaited = False
        return self.turns.pop(0)

    def widen_window(self, missed: float) -> None:
        """Ask for longer turns, since one of `missed` seconds ended before its request could leave."""
        self.needed_window = min(MAX_WINDOW, 2 * missed)


class PendingCall(NamedTuple):
    """A call for turns that has no reply yet."""

    queues: list[TurnQueue]
    requests: list[TurnRequest]
    pauses: list[Pause]
    started_at: float


class Turns:
    """Keeps one instance's turns. The calls' methods take `lock`, and the others need it to be held."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.lock = threading.RLock()  # The garbage collector may close a waiting generator at any point.
        self.has_work = threading.Event()
        self.instances = ASSUMED_INSTANCES
        self._clock = clock
        self._queues: dict[TurnRequest, TurnQueue] = {}
        self._wanted: dict[TurnQueue, None] = {}
        self._unreported: dict[tuple[str, str], tuple[Pause, float]] = {}
        self._epoch = ""
        self._unanswered_since = math.inf
        self._valid_until = self._confirm_at = self._limit_turns_end = NEVER

    @property
    def wanted_count(self) -> int:
        return len(self._wanted)

    def get_outage_seconds(self, now: float) -> float:
        """Return for how long the portal has been taken to be down, or 0."""
        return max(0.0, now - self._unanswered_since - OUTAGE_SECONDS)

    def get_queue(self, kind: TurnRequest, now: float) -> TurnQueue:
        if (queue := self._queues.get(kind)) is None:
            queue = self._queues[kind] = TurnQueue(kind, now)
        queue.used_at = now
        return queue

    def find_queue(self, kind: TurnRequest) -> TurnQueue | None:
        return self._queues.get(kind)

    def delete_if_empty(self, queue: TurnQueue) -> None:
        """Delete a queue that holds nothing worth keeping. A broad crawl makes very many."""
        is_used = queue.waiting or queue.turns or queue.is_requested or queue.needed_window
        if not is_used and queue.retry_at == NEVER:
            self._queues.pop(queue.kind, None)

    def find_turn(self, queue: TurnQueue, now: float, *, share_left: float = 0) -> Turn | None:
        """Return the queue's next turn, which may not have begun.

        Turns that have ended are dropped, and so is a last one with less than `share_left` of its window.
        """
        if not (turns := queue.turns):
            return None
        while turns and (turns[0].end <= now or turns[0].epoch != self._epoch):
            del turns[0]
        if len(turns) == 1 and turns[0].end - now < share_left * (turns[0].end - turns[0].start):
            turns.clear()
        if not turns and queue.is_awaited:  # Its caller comes back less often than a turn lasts.
            queue.widen_window(queue.granted_window)
        return turns[0] if turns else None

    def is_usable(self, turn: Turn, kind: TurnRequest, now: float) -> bool:
        """Return whether a request may leave now on this turn."""
        is_confirmed = not kind.limits or (turn.epoch == self._epoch and now < self._valid_until)
        return is_confirmed and turn.start <= now < turn.end

    def request(self, queue: TurnQueue, now: float, max_wait: float) -> None:
        """Have the next call ask for turns for the queue, unless one already does."""
        if not queue.is_requested and now >= queue.retry_at:
            queue.is_requested, queue.max_wait = True, max(0, min(max_wait, MAX_WAIT))
            if not self._wanted:
                self.has_work.set()
            self._wanted[queue] = None

    def report(self, pause: Pause, now: float) -> None:
        """Have the next call tell the rest of the class of a pause."""
        if len(self._unreported) < MAX_UNREPORTED_PAUSES:
            self._unreported[pause.kind, pause.name] = (pause, now + pause.seconds)
            self.has_work.set()

    def delete_idle_queues(self, idle_since: float) -> None:
        self._queues = {
            kind: queue
            for kind, queue in list(self._queues.items())
            if queue.waiting or max([queue.used_at, *(turn.end for turn in queue.turns)]) > idle_since
        }

    def get_seconds_to_next_call(self) -> float:
        """Return how soon a call is needed, which is infinity if none is."""
        with self.lock:
            if self._wanted or self._unreported or self._unanswered_since < math.inf:
                return 0
            now = self._clock()
            return max(0.0, self._confirm_at - now) if now < self._limit_turns_end else math.inf

    def start_call(self) -> PendingCall:
        """Begin a call. Follow it with `apply` or `cancel_call` before starting another."""
        with self.lock:
            now = self._clock()
            self._unanswered_since = min(self._unanswered_since, now)
            queues = list(islice(self._wanted, MAX_TURN_REQUESTS))
            for queue in queues:
                del self._wanted[queue]
            return PendingCall(queues, list(map(_build_request, queues)), self.take_pauses(), now)

    def take_pauses(self) -> list[Pause]:
        """Remove one call's worth of unreported pauses, and return those that have not ended."""
        with self.lock:
            now = self._clock()
            reports = [self._unreported.pop(key) for key in list(islice(self._unreported, MAX_TURN_REQUESTS))]
        return [replace(pause, seconds=min(pause.seconds, end - now)) for pause, end in reports if end > now]

    def cancel_call(self, call: PendingCall) -> None:
        """Give up on a call. Requests that are still waiting ask again."""
        with self.lock:
            for queue in call.queues:
                queue.is_requested = False
            for pause in call.pauses:
                self._unreported.setdefault(
                    (pause.kind, pause.name), (pause, call.started_at + pause.seconds)
                )

    def apply(self, call: PendingCall, reply: TurnsReply) -> None:
        """Take the reply's turns, and wake the requests that are next."""
        with self.lock:
            now = self._clock()
            self._epoch, self.instances = reply.epoch, reply.instances
            self._unanswered_since = math.inf
            self._valid_until = call.started_at + reply.valid_seconds
            self._confirm_at = call.started_at + reply.valid_seconds / 3
            for queue, grant in zip(call.queues, reply.grants, strict=True):
                self._add_turns(queue, grant, call.started_at, now)
            sleeps = [queue.get_first_sleep() for queue in call.queues]
        for sleep in filter(None, sleeps):
            sleep.wake()

    def _add_turns(self, queue: TurnQueue, grant: Grant, asked_at: float, now: float) -> None:
        queue.is_requested, queue.granted_window = False, grant.window
        if not grant.count:
            queue.free_at, queue.retry_at = now + grant.wait, now + min(grant.wait, max(1, grant.wait / 10))
            return
        # The portal read its clock at some time during the call. A limit's turn must end in time even if
        # that was at the call's start. For a delay, a slow reply is no worse than a slow network to the site.
        window = grant.window - (now - asked_at if queue.kind.limits else 0)
        if window < grant.window / 4:
            queue.widen_window(grant.window)
        starts = (now + grant.wait + number * grant.interval for number in range(grant.count))
        queue.turns = [Turn(start, start + window, self._epoch) for start in starts]
        if queue.kind.limits:
            self._limit_turns_end = max(self._limit_turns_end, queue.turns[-1].end)


def _build_request(queue: TurnQueue) -> TurnRequest:
    count = min(max(1, len(queue.waiting)), MAX_TURN_COUNT)
    return replace(queue.kind, count=count, max_wait=queue.max_wait, window=queue.needed_window)
