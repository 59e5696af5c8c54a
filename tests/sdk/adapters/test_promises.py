"""The bot page's promises, as a site sees each client keep them."""

import gzip
import time
from itertools import pairwise

import pytest

from tests.sdk.fleet import USER_AGENT
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap import Disallowed, Excluded, HostPaused, RobotsUnavailable
from ucap.wire import Platform

RULES = b"User-agent: *\nDisallow: /\n\nUser-agent: examplebot\nDisallow: /private\n"
OK = (200, {}, b"hello")


def serve(site, **answers):
    """Answers by the target's first word, such as `robots` or `page`, and notes when each request came."""
    site.times = []

    def respond(request):
        site.times.append(time.monotonic())
        answer = answers.get(request.target[1:].partition(".")[0], OK)
        return answer() if callable(answer) else answer

    site.respond = respond


def assert_paced(times, start, delay):
    """Counted from the start, since a busy server can note one request late and the next on time."""
    assert all(at - start >= number * delay for number, at in enumerate(sorted(times)))


def test_robots_txt_comes_first_once_and_is_obeyed(new_client, fleet, site, accounted, threads):
    fleet.promise(obeys_robots_txt=True)
    encoded = (200, {"Content-Encoding": "gzip"}, gzip.compress(RULES))
    serve(site, robots=encoded, old=(302, {"Location": "/private"}, b""))
    client = new_client()
    list(threads.map(lambda _: client.fetch(f"{site.url}/page", headers={"Cookie": "a=1"}), range(4)))
    for path in ("/private/page", "/old"):
        with pytest.raises(Disallowed, match="ExampleBot"):
            client.fetch(site.url + path)
    assert accounted(client) == [("/robots.txt", 200), *[("/page", 200)] * 4, ("/old", 302)]
    assert (site.log[0].headers["User-Agent"], site.log[0].headers["Cookie"]) == (USER_AGENT, None)


def test_robots_txt_is_followed_to_another_site(new_client, fleet, site, accounted):
    fleet.promise(obeys_robots_txt=True)
    client = new_client(one_connection=True)
    with Server() as other:
        other.log = site.log
        serve(site, robots=(301, {"Location": "/moved"}, b""), moved=(302, {"Location": other.url}, b"x"))
        other.respond = lambda request: (200, {}, RULES + b"#" * 600_000)
        with pytest.raises(Disallowed):
            client.fetch(f"{site.url}/private")
    assert accounted(client) == [("/robots.txt", 301), ("/moved", 302), ("/", 200)]


@pytest.mark.parametrize("answer", [(503, {}, b""), lambda: 1 / 0], ids=["503", "silence"])
def test_nothing_is_fetched_if_robots_txt_does_not_answer(new_client, fleet, site, accounted, answer):
    fleet.promise(obeys_robots_txt=True)
    serve(site, robots=answer)
    client = new_client()
    for _ in range(3):
        with pytest.raises(RobotsUnavailable) as caught:
            client.fetch(f"{site.url}/page")
    assert 0 < caught.value.retry_after <= 60
    assert {target for target, _ in accounted(client)} == {"/robots.txt"}
    assert len(site.log) <= 4


def test_an_outage_of_robots_txt_in_mid_crawl_is_waited_out_for_a_time(new_client, fleet, site, monkeypatch):
    monkeypatch.setattr("ucap.crawler.robots.RULES_SECONDS", 0)
    monkeypatch.setattr("ucap.crawler.robots.FAILURE_SECONDS", 0.05)
    fleet.promise(obeys_robots_txt=True)
    statuses = iter([404, 503, 503, 503, 404])
    serve(site, robots=lambda: (next(statuses, 503), {}, b""))
    client = new_client(max_host_wait=1)
    assert [client.fetch(site.url).status for _ in range(2)] == [200, 200]
    with pytest.raises(RobotsUnavailable, match="answered 503"):
        client.fetch(site.url)
    assert [number for number, seen in enumerate(site.log) if seen.target == "/"] == [1, 6]


@pytest.mark.requirement("EXC-9")
def test_an_excluded_site_is_not_asked_for_its_robots_txt(new_client, fleet, site):
    fleet.promise(obeys_robots_txt=True)
    fleet.exclude(site.url, "/private")
    with pytest.raises(Excluded):
        new_client().fetch(f"{site.url}/private")
    assert not site.log


def test_crawl_delay_spaces_requests(new_client, fleet, site, threads):
    fleet.promise(obeys_robots_txt=True, host_delay_seconds=0.01)
    serve(site, robots=(200, {}, b"User-agent: *\nCrawl-delay: 0.1"))
    client, start = new_client(), time.monotonic()
    list(threads.map(lambda _: client.fetch(site.url), range(3)))
    assert len(site.times) == 4
    assert_paced(site.times[1:], start, 0.1)


def test_a_retry_keeps_the_hosts_pace(new_client, fleet, site, accounted):
    fleet.promise(host_delay_seconds=0.2)
    site.respond = lambda request: (500 if len(site.log) == 1 else 200, {}, b"")
    client = new_client(retries=True)
    client.fetch(site.url)
    assert accounted(client) == [("/", 500), ("/", 200)]
    ((first, second),) = pairwise(record.timestamp for record in fleet.records)
    assert (second - first).total_seconds() > 0.1


def test_hosts_on_a_platform_share_a_pace(new_client, fleet, site, threads):
    fleet.promise(host_delay_seconds=0, platforms=(Platform("Shops", ("shops.test",), 0.1),))
    serve(site)
    client, start = new_client(), time.monotonic()
    list(threads.map(lambda name: client.fetch(site.url, headers={"Host": f"{name}.shops.test"}), "abc"))
    assert len(site.times) == 3
    assert_paced(site.times, start, 0.1)


@pytest.mark.requirement("EXC-9")
def test_a_request_that_waits_its_turn_obeys_an_exclusion(new_client, fleet, site, threads):
    fleet.promise(host_delay_seconds=25)
    client = new_client()
    client.fetch(site.url)
    waiting = threads.submit(client.fetch, site.url)
    time.sleep(0.05)
    fleet.exclude(site.url)
    with pytest.raises(Excluded):
        waiting.result(60)
    assert len(site.log) == 1


def test_a_busy_host_is_waited_for_and_a_long_retry_after_is_reported(new_client, fleet, site, monkeypatch):
    monkeypatch.setattr("ucap.crawler.pacing.FIRST_PAUSE", 0.2)
    fleet.promise(backs_off=True)
    serve(site, busy=(503, {}, b""), limited=(429, {"Retry-After": "3600"}, b""))
    client = new_client()
    assert [client.fetch(site.url + path).status for path in ("/busy", "/limited")] == [503, 429]
    assert site.times[1] - site.times[0] >= 0.2
    with pytest.raises(HostPaused) as caught:
        client.fetch(site.url)
    assert 3500 < caught.value.retry_after <= 3600
    assert client.fetch(site.url, headers={"Host": "other.test"}).status == 200


def test_a_host_that_keeps_refusing_connections_is_left_alone(new_client, fleet, monkeypatch):
    monkeypatch.setattr("ucap.crawler.pacing.FIRST_PAUSE", 1000)
    fleet.promise(backs_off=True)
    client, errors = new_client(), []
    with Server() as gone:
        pass
    for _ in range(4):
        with pytest.raises(Exception, match=r".+") as caught:
            client.fetch(gone.url)
        errors.append(caught.type is HostPaused)
    assert errors == [False, False, False, True]


def test_changed_promises_apply_without_a_restart(new_client, fleet, site):
    serve(site, robots=(200, {}, RULES))
    client = new_client()
    assert client.fetch(f"{site.url}/private").status == 200
    fleet.promise(obeys_robots_txt=True)
    eventually(lambda: client.crawler.conduct.obeys_robots_txt)
    with pytest.raises(Disallowed):
        client.fetch(f"{site.url}/private")
