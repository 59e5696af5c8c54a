"""Turns for programs that call `prepare` themselves."""

import asyncio
import time
from contextlib import suppress

import pytest

from tests.sdk.fleet import problem
from tests.support.waiting import eventually
from ucap import Excluded, HostPaused, NoTurn, StaleAttempt, TurnTimeout

PAGE = "https://example.org/page"


def prepare_in_turn(crawler):
    with suppress(NoTurn):
        return crawler.prepare("GET", PAGE)


def test_instances_wait_for_their_turns(fleet, new_crawler):
    fleet.promise(host_delay_seconds=0.01)
    with new_crawler() as first, new_crawler() as second:
        start = time.monotonic()
        first.wait_and_prepare("GET", PAGE, crawl_delay=0.6, job="nightly").finish(200)
        asyncio.run(second.wait_and_prepare_async("GET", PAGE, crawl_delay=0.6)).finish(200)
        assert time.monotonic() - start >= 0.6
    assert {record.job for record in fleet.records} == {"nightly", None}


def test_a_wait_ends_with_its_timeout_a_pause_or_an_exclusion(fleet, new_crawler):
    fleet.promise(host_delay_seconds=100, backs_off=True)
    with new_crawler() as crawler:
        attempt = crawler.wait_and_prepare("GET", PAGE)
        with pytest.raises(TurnTimeout):
            crawler.wait_and_prepare("GET", PAGE, timeout=50)
        attempt.finish(429, retry_after="3600")
    with new_crawler() as later:
        with pytest.raises(HostPaused) as caught:
            later.wait_and_prepare("GET", PAGE)
        assert caught.value.retry_after > 3000
        fleet.exclude(PAGE)
        eventually(fleet.acknowledged)
        with pytest.raises(Excluded):
            later.wait_and_prepare("GET", PAGE)


def test_plain_prepare_sends_under_a_limit_only_in_a_turn(fleet, new_crawler):
    fleet.limit(PAGE, 1, "/page")
    with new_crawler() as crawler:
        with pytest.raises(NoTurn):
            crawler.prepare("GET", PAGE)
        eventually(lambda: prepare_in_turn(crawler)).finish(200)
        crawler.prepare("GET", "https://example.org/other").finish(200)

        def is_told_to_wait_long():
            with pytest.raises(NoTurn) as caught:
                crawler.prepare("GET", PAGE)
            return caught.value.retry_after > 10

        eventually(is_told_to_wait_long)
    assert len(fleet.records) == 2


def test_an_attempt_from_before_a_limit_is_stale(fleet, crawler):
    attempt = crawler.prepare("GET", PAGE)
    fleet.limit(PAGE, 60)
    fleet.wait_for_syncs()
    assert not fleet.acknowledged()
    with pytest.raises(StaleAttempt):
        attempt.check()


def test_without_turns_from_the_portal_only_limited_sites_wait(fleet, new_crawler, monkeypatch):
    monkeypatch.setattr("ucap.crawler.turns.OUTAGE_SECONDS", 0.01)
    fleet.before_turns = lambda: problem(404, "not_found")
    fleet.promise(host_delay_seconds=100)
    fleet.limit("https://example.com", 6000)
    with new_crawler() as crawler:
        crawler.instance().pacer.phase = 0  # It is the first of its class to begin.
        crawler.wait_and_prepare("GET", PAGE).finish(200)
        for url in (PAGE, "https://example.com/"):
            with pytest.raises(TurnTimeout):
                crawler.wait_and_prepare("GET", url, timeout=5)
