import random
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from ucap import HostPaused
from ucap.crawler.pacing import Pacer
from ucap.wire import Conduct, Platform

SHOPS = Platform("Shops", ("shops.test",), 2)


class Timeline:
    """A pacer on a clock that the test moves."""

    def __init__(self, **conduct):
        self.now, self.conduct = 0.0, Conduct(**conduct)
        self.pacer = Pacer(lambda: self.now)

    def take(self, host="a.test", limit=1e9):
        slot = self.pacer.create_slot(host, self.conduct)
        for seconds in slot.wait(limit):
            self.now += seconds
        return slot

    def visit(self, status=200, retry_after=None, host="a.test", limit=1e9):
        """How long the request waited."""
        start, slot = self.now, self.take(host, limit)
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
    assert round(max(map(next, waits))) == 50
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


@pytest.mark.parametrize("seed", range(5))
def test_however_requests_interleave_all_go_and_none_goes_early(seed):
    chance, sent = random.Random(seed), []
    timeline = Timeline(host_delay_seconds=3, platforms=(SHOPS,), backs_off=True)

    def request(host):
        while True:
            yield from (slot := timeline.pacer.create_slot(host, timeline.conduct)).wait(1e9)
            yield chance.choice([0, 0.1, 1, 8])
            if slot.try_send():
                break
            slot.cancel()
        sent.append((timeline.now, host))
        yield chance.random()
        slot.record_response(chance.choice([200] * 8 + [429, None]))

    hosts = ["a.shops.test", "b.shops.test", "c.shops.test", "alone.test"]
    due, steps = {request(chance.choice(hosts)): chance.random() * 20 for _ in range(100)}, 0
    while due:
        timeline.now = due.pop(waiter := min(due, key=due.get))
        if (seconds := next(waiter, None)) is not None:
            due[waiter] = timeline.now + seconds + 1e-6
        steps += 1
    assert (len(sent), steps < 20_000) == (100, True)
    for ending, delay in [("shops.test", 2), *((host, 3) for host in hosts)]:
        assert all(b - a >= delay for a, b in pairwise(at for at, host in sent if host.endswith(ending)))
