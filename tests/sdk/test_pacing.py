import time
from email.utils import formatdate
from functools import partial
from uuid import uuid4

import pytest

from apps.crawlers.turns.allocation import allocate
from apps.crawlers.turns.memory_store import MemoryStore
from ucap import HostPaused, TurnTimeout
from ucap.crawler.pacing import Pacer
from ucap.scopes import Limit
from ucap.turn_messages import TurnsReply, TurnsRequest
from ucap.wire import Conduct, Platform

SHOPS = Platform("Shops", ("shops.test",), 2)


class Timeline:
    """A pacer and a portal that answers at once, on a clock that the test moves."""

    def __init__(self, **conduct):
        self.now, self.conduct, self.calls = -100.0, Conduct(**conduct), 0
        self.store, self.instance = MemoryStore(lambda: self.now), uuid4()
        self.now = 0.0
        self.pacer = Pacer(lambda: self.now)

    def answer(self):
        """Whether there was a call for turns."""
        call = self.pacer.turns.start_call()
        message = TurnsRequest(self.instance, call.requests)
        grants, epoch = self.store.reserve([], partial(allocate, "search", message))
        self.pacer.turns.apply(call, TurnsReply(grants, epoch, 1e9, 1))
        self.calls += bool(grants)
        return bool(grants)

    def take(self, host="a.test", limit=1e9, deadline=1e12, **options):
        slot = self.pacer.create_slot(host, self.conduct, **options)
        for sleep in slot.wait(limit, deadline):
            if not self.answer():
                self.now += sleep.seconds
        return slot

    def visit(self, status=200, retry_after=None, host="a.test", limit=1e9, **options):
        """How long the request waited."""
        start, slot = self.now, self.take(host, limit, **options)
        assert slot.try_send()
        self.now += 1e-6
        slot.record_response(status, retry_after)
        return round(self.now - start, 2)


@pytest.mark.parametrize(
    ("statuses", "waits"),
    [
        ([429, 429, 503, 200, 200], [0, 1, 2, 4, 0]),
        ([500, None, 502, None, 200, 500, 200], [0, 0, 0, 1, 2, 0, 0]),
        ([404] * 5, [0] * 5),
    ],
)
def test_backoff_doubles_until_the_host_answers(statuses, waits):
    assert list(map(Timeline(backs_off=True).visit, statuses)) == waits
    assert not any(map(Timeline().visit, statuses))


def test_a_pause_lasts_at_most_a_day():
    timeline = Timeline(backs_off=True)
    assert max(timeline.visit(503) for _ in range(2000)) == 86_400


@pytest.mark.parametrize(
    ("status", "header", "wait"),
    [
        *[(429, text, 120) for text in ("120", " 120 ", "120.0")],
        *[(503, text, 1) for text in ("", "0", "-5", "soon", "nan", "Sun, 06 Nov 1994 08:49:37 GMT")],
        *[(503, text, 86_400) for text in ("9" * 5000, "Fri, 31 Dec 9999 23:59:59 GMT")],
        (503, "Fri, 31 Dec 99999999999999999999 23:59:59 GMT", 1),
        (302, "7", 7),
        (429, "7, 7", 7),
        (503, "inf", 1),
        (200, "7", 0),
    ],
    ids=lambda value: str(value)[:12],
)
def test_retry_after(status, header, wait):
    timeline = Timeline(backs_off=True)
    timeline.visit(status, header)
    assert timeline.visit() == wait


def test_retry_after_may_be_a_date():
    timeline = Timeline(backs_off=True)
    timeline.visit(429, formatdate(time.time() + 1000, usegmt=True))
    assert 950 < timeline.visit() <= 1000


def test_requests_that_fail_together_count_once_and_a_late_success_changes_nothing():
    timeline = Timeline(backs_off=True)
    slots = [timeline.take() for _ in range(10)]
    assert all(slot.try_send() for slot in slots)
    timeline.now += 0.1
    for slot, status in zip(slots, [503] * 9 + [200], strict=True):
        slot.record_response(status)
    assert [timeline.visit(503), timeline.visit()] == [1, 2]


def test_a_platform_is_its_domain_and_the_hosts_beneath_it():
    timeline = Timeline(platforms=(SHOPS,))
    hosts = ["a.shops.test", "myshops.test", "shops.test", "shops.test.example", "x.y.shops.test"]
    assert [timeline.visit(host=host) for host in hosts] == [0, 0, 2, 0, 2]


@pytest.mark.parametrize(("status", "neighbours_wait"), [(429, 60), (503, 2)])
def test_a_rate_limit_pauses_the_whole_platform_but_not_for_long(status, neighbours_wait):
    timeline = Timeline(platforms=(SHOPS,), backs_off=True)
    timeline.visit(status, "5000", host="a.shops.test")
    assert timeline.visit(host="b.shops.test") == neighbours_wait
    with pytest.raises(HostPaused, match=r"a\.shops\.test"):
        timeline.visit(host="a.shops.test", limit=300)


def test_a_request_that_was_overtaken_or_meets_a_pause_does_not_depart():
    timeline = Timeline(host_delay_seconds=1, backs_off=True)
    slow, quick = timeline.take(), timeline.take()
    assert (timeline.now, quick.try_send(), slow.try_send()) == (5, True, False)
    slow.cancel()
    third = timeline.take()
    quick.record_response(429)
    assert (timeline.now, third.try_send()) == (6, False)


def test_requests_that_stopped_waiting_hold_up_no_one():
    timeline = Timeline(host_delay_seconds=1)
    timeline.visit()
    waits = [timeline.pacer.create_slot("a.test", timeline.conduct).wait(300) for _ in range(50)]
    for waiting in waits:
        next(waiting)
    for waiting in waits:
        waiting.close()
    assert timeline.visit() == 1


def test_idle_hosts_are_forgotten_and_paused_ones_are_not():
    timeline = Timeline(backs_off=True)
    timeline.visit(429, "5000")
    for number in range(3000):
        timeline.now += 1
        timeline.visit(host=f"{number}.test")
    assert len(timeline.pacer._schedules) <= 1202
    assert timeline.visit() == 2000


def test_reading_robots_txt_does_not_use_up_the_first_turn():
    timeline = Timeline(host_delay_seconds=1, platforms=(SHOPS,))
    waits = [
        timeline.visit(host="a.shops.test", is_robots=is_robots) for is_robots in (True, False, False, True)
    ]
    assert waits == [0, 0, 2, 2]


def test_what_a_page_loads_follows_at_once_but_counts_towards_a_limit():
    timeline = Timeline(host_delay_seconds=5, renders_pages=True)
    assert [timeline.visit(is_subresource=flag) for flag in (False, True, True, False)] == [0, 0, 0, 5]
    assert [timeline.visit(is_subresource=True, limits=[Limit(1, 21)]) for _ in range(2)] == [0, 3]
    plain = Timeline(host_delay_seconds=5)
    assert [plain.visit(is_subresource=True) for _ in range(2)] == [0, 5]


def test_a_limit_on_one_path_does_not_hold_up_the_rest_of_its_host():
    timeline, limits = Timeline(host_delay_seconds=1), [Limit(1, 1)]
    timeline.visit(limits=limits)
    waiting = timeline.pacer.create_slot("a.test", timeline.conduct, limits=limits).wait(300)
    timeline.now += 1
    next(waiting)
    assert timeline.answer()
    assert [timeline.visit() for _ in range(3)] == [0, 1, 1]
    assert round(next(waiting).seconds) == 1


def test_a_turn_after_the_timeout_is_refused_at_once_and_reserves_nothing():
    timeline, limits = Timeline(), [Limit(1, 3)]
    timeline.visit(limits=limits)
    for _ in range(5):
        with pytest.raises(TurnTimeout):
            timeline.take(deadline=timeline.now + 0.9, limits=limits)
        timeline.now += 3
    assert timeline.visit(limits=limits) == 6


def test_one_instance_gets_a_short_delays_turns_ahead():
    timeline = Timeline(host_delay_seconds=0.02)
    for _ in range(500):
        timeline.visit()
    assert (round(timeline.now), timeline.calls) == (10, 10)


def test_a_class_with_no_delay_asks_for_nothing():
    timeline = Timeline(backs_off=True)
    assert (timeline.visit(), timeline.pacer.turns.get_seconds_to_next_call()) == (0, float("inf"))


def test_a_host_that_is_slow_to_connect_to_gets_longer_turns():
    timeline, tries = Timeline(host_delay_seconds=1), []
    while True not in tries:
        slot = timeline.take()
        timeline.now += 3
        tries.append(slot.try_send())
        slot.cancel()
    assert tries == [False, False, True]
