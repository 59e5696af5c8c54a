"""The fleet API's turns and pauses, in this process or, with PostgreSQL, in Redis."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from uuid import uuid4

import pytest
from django.conf import settings
from redis import Redis

from apps.core.models import AuditEntry
from apps.crawlers.turns import allocation, sharing
from apps.crawlers.turns.memory_store import MemoryStore
from apps.crawlers.turns.redis_store import RedisStore
from tests.portal import world
from tests.portal.crawlers.test_docs import DOCS, blocks
from tests.portal.crawlers.test_docs import call as call_as_shown
from tests.support.clients import Fleet, ok
from tests.support.services import redis_server
from ucap.turn_messages import TurnRequest, TurnsRequest

SLOW = {"host": "example.org", "host_delay": 200}


@pytest.fixture(autouse=True)
def empty_store(monkeypatch):
    def lose_turns():
        monkeypatch.setattr(sharing, "_memory_store", MemoryStore())
        if settings.UCAP_REDIS_URL:
            with Redis.from_url(settings.UCAP_REDIS_URL) as redis:
                redis.delete("ucap:turns:epoch", *redis.keys("ucap:turns:*"), *redis.keys("ucap:pauses:*"))

    lose_turns()
    yield lose_turns
    lose_turns()


@pytest.fixture
def news():
    token = world.run_command("crawler", "add", "news", "--renders-pages").splitlines()[-1]
    return Fleet(world.http_client(), token)


def call(fleet, *requests, **members):
    return ok(fleet.post("/turns", {"instance": str(uuid4()), "requests": requests, **members}))


def hundreds_waited(reply):
    return [round(grant["wait"] / 100) for grant in reply["grants"]]


def test_a_delay_is_its_classs_and_a_limit_is_every_classs(fleet, news):
    limited = {"limits": [{"policy": 7, "requests_per_minute": 1}]}
    replies = [call(caller, SLOW, limited) for caller in (fleet, fleet, news)]
    assert [hundreds_waited(reply)[0] for reply in replies] == [0, 2, 0]
    first, second, third = (reply["grants"][1]["wait"] for reply in replies)
    assert 30 < second - first <= 63
    assert 30 < third - second <= 63
    assert not AuditEntry.objects.filter(subject="POST /fleet/v1/turns")


def test_a_turn_that_is_too_far_away_is_not_reserved(fleet):
    reply = call(fleet, SLOW, SLOW | {"max_wait": 5}, SLOW)
    assert (hundreds_waited(reply), [grant["count"] for grant in reply["grants"]]) == ([0, 2, 2], [1, 0, 1])


def test_after_a_loss_limits_wait_for_the_turns_that_were_given(fleet, empty_store):
    before = call(fleet)
    assert call(fleet)["epoch"] == before["epoch"]
    empty_store()
    after = call(fleet, {"limits": [{"policy": 7, "requests_per_minute": 1}]}, SLOW)
    assert after["epoch"] != before["epoch"]
    assert hundreds_waited(after) == [1, 0]


@pytest.mark.full
def test_a_redis_that_comes_back_with_old_schedules_has_a_new_epoch():
    def read_epoch(url):
        return RedisStore(url).reserve([], lambda snapshot: []).epoch

    with redis_server() as old_url, redis_server() as new_url:
        before = read_epoch(old_url)
        with Redis.from_url(old_url) as old, Redis.from_url(new_url) as new:
            new.mset({key: old.get(key) for key in old.keys()})  # noqa: SIM118
        assert read_epoch(old_url) == before != read_epoch(new_url)


def test_calls_at_the_same_time_get_different_turns():
    def reserve(_):
        message = TurnsRequest(uuid4(), [TurnRequest("example.org", 20)])
        allocate = partial(allocation.allocate, "search", message)
        return sharing.get_store().reserve(allocation.list_keys("search", message), allocate).grants[0].wait

    with ThreadPoolExecutor(6) as threads:
        assert sorted(round(wait / 20) for wait in threads.map(reserve, range(24))) == list(range(24))


def test_a_pause_reaches_its_own_class_once(fleet, news):
    def sync(caller, cursor):
        return ok(caller.post("/sync", {"instance": str(uuid4()), "pause_cursor": cursor}))

    pause = {"kind": "host", "name": "example.org", "seconds": 3600, "failures": 2}
    call(fleet, pauses=[pause, pause | {"name": "over.example.org", "seconds": 0}])
    first = sync(fleet, "0-0")
    assert first["pauses"] == [pause | {"seconds": pytest.approx(3570, abs=30)}]
    assert sync(fleet, first["pause_cursor"])["pauses"] == sync(news, "0-0")["pauses"] == []


@pytest.mark.parametrize(
    ("wrong", "pointer"),
    [({"host_delay": -1}, "#/requests/0/host_delay"), ({"limits": [{"policy": 1}]}, "#/requests/0/limits/0")],
)
def test_a_wrong_member_is_named(fleet, wrong, pointer):
    reply = fleet.post("/turns", {"instance": str(uuid4()), "requests": [wrong]})
    assert [error["pointer"] for error in ok(reply, 400)["errors"]] == [pointer]


def test_a_class_that_renders_pages_says_so(fleet, news):
    assert ok(news.post("/sync", {"instance": str(uuid4())}))["conduct"]["renders_pages"]
    page = world.http_client().get("/bot").text
    assert page.count("one page every 1") == page.count("one request every 1") == 1
    assert page.count("images, scripts, styles and data follow at once") == 1


def test_the_manuals_calls_get_the_answers_shown(fleet):
    page = (DOCS / "crawlers/turns.md").read_text()
    (ask, report), (shown,) = blocks("http", page), map(json.loads, blocks("json", page))
    reply = ok(call_as_shown(fleet, ask))
    assert reply | {"epoch": shown["epoch"], "instances": 1} == shown
    ok(call_as_shown(fleet, report))
