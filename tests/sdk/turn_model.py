"""A fleet and a portal on simulated time. The pacers, the allocation and the store are the real ones."""

import heapq
import random
from functools import partial
from itertools import count
from typing import NamedTuple
from uuid import UUID

from apps.crawlers.turns import allocation
from apps.crawlers.turns.memory_store import MemoryStore
from ucap import NoTurn
from ucap.crawler.pacing import Pacer
from ucap.turn_messages import FIRST_PAUSE_CURSOR, TurnsReply, TurnsRequest


class Visit(NamedTuple):
    at: float
    instance: "Instance"
    host: str
    limits: tuple
    status: int


class World:
    """Runs generators that yield seconds to sleep, or a `Sleep` that can be cut short."""

    def __init__(self, seed):
        self.now, self.chance, self.visits, self.instances = 0.0, random.Random(seed), [], []
        self.portal_latency = self.connect_time = self.site_latency = lambda: 0.002
        self.queue_time = lambda: 0
        self.respond = lambda host: (200, None)
        self._due, self._order = [], count()
        self.lose_turns()

    def lose_turns(self):
        self.store = MemoryStore(lambda: self.now + 5000)

    def start(self, steps, owner=None, after=0):
        self._resume_once([steps], owner, after)

    def run(self, seconds):
        end = self.now + seconds
        while self._due and self._due[0][0] <= end:
            self.now, _, waiting, owner = heapq.heappop(self._due)
            if not waiting or (owner and not owner.is_alive):
                continue
            if owner and owner.frozen_until > self.now:
                self._resume_once(waiting, owner, owner.frozen_until - self.now)
            elif (step := next(steps := waiting.pop(), None)) is not None:
                waiting = [steps]
                if hasattr(step, "wake"):
                    step._on_wake, step = (
                        partial(self._resume_once, waiting, owner, 0),
                        min(step.seconds, 0.5),
                    )
                self._resume_once(waiting, owner, step + 1e-5)
        self.now = end

    def _resume_once(self, waiting, owner, after):
        heapq.heappush(self._due, (self.now + after, next(self._order), waiting, owner))


class Instance:
    def __init__(self, world, conduct, crawler_class="search"):
        self.world, self.conduct, self.crawler_class = world, conduct, crawler_class
        self.is_alive, self.frozen_until, self.cut_off_until = True, 0, 0
        self.uuid, offset = UUID(int=world.chance.getrandbits(128)), world.chance.uniform(0, 1000)
        self.pacer = Pacer(lambda: world.now + offset)
        self.pacer.phase = offset / 1000
        self._is_calling = False
        self.pacer.turns.has_work.set = self._start_calling
        world.instances.append(self)
        world.start(self._sync(), self)

    def crawl(self, choose, robots_first=False):
        """Starts a worker. `choose` returns the next request's host and limits."""
        self.world.start(self._crawl(choose, robots_first), self, self.world.chance.random() / 10)

    def crawl_without_waiting(self, host, limits, retry_seconds):
        """Starts a worker that uses plain `prepare`."""
        self.world.start(self._crawl_without_waiting(host, limits, retry_seconds), self)

    def _crawl(self, choose, is_robots):
        while True:
            host, limits = choose()
            slot = self.pacer.create_slot(host, self.conduct, limits=limits, is_robots=is_robots)
            yield from slot.wait(1e9)
            yield self.world.connect_time()
            if not (slot.try_send() and slot.is_within(limits)):
                slot.cancel()
                continue
            latency, (status, retry_after) = self.world.site_latency(), self.world.respond(host)
            self.world.visits.append(Visit(self.world.now + latency, self, host, limits, status))
            yield 2 * latency
            slot.record_response(status, retry_after)
            is_robots = False

    def _crawl_without_waiting(self, host, limits, retry_seconds):
        while True:
            try:
                self.pacer.create_slot(host, type(self.conduct)(), limits=limits).send_now()
            except NoTurn:
                yield retry_seconds
            else:
                self.world.visits.append(
                    Visit(self.world.now + self.world.site_latency(), self, host, limits, 200)
                )

    def _sync(self):
        cursor = FIRST_PAUSE_CURSOR
        while True:
            if self.cut_off_until <= self.world.now:
                pauses, cursor = self.world.store.list_pauses(self.crawler_class, cursor)
                self.pacer.apply_pauses(pauses)
            yield 1

    def _start_calling(self):
        if not self._is_calling:
            self._is_calling = True
            self.world.start(self._call(), self)

    def _call(self):
        world, turns = self.world, self.pacer.turns
        while (seconds := turns.get_seconds_to_next_call()) < float("inf"):
            if seconds:
                yield min(seconds, 0.05)
                continue
            call, reply = turns.start_call(), None
            yield world.portal_latency() + world.queue_time()
            if self.cut_off_until <= world.now:
                allocate = partial(
                    allocation.allocate, self.crawler_class, TurnsRequest(self.uuid, call.requests)
                )
                world.store.add_pauses(self.crawler_class, call.pauses)
                alive = sum(each.is_alive for each in world.instances)
                reply = TurnsReply(*world.store.reserve([], allocate), allocation.VALID_SECONDS, alive)
            yield world.portal_latency()
            if reply and self.cut_off_until <= world.now:
                turns.apply(call, reply)
            else:
                turns.cancel_call(call)
                yield 1
        self._is_calling = False
