"""One pace for all instances, as a site sees each client keep it."""

import time

import httpx
import pytest
import requests

import ucap.httpx
import ucap.requests
from tests.support.waiting import eventually
from ucap import HostPaused


def test_two_instances_share_a_delay_and_a_pause(new_client, fleet, site):
    fleet.promise(host_delay_seconds=0.6, backs_off=True)
    site.respond = lambda request: (
        (200, {}, b"") if len(site.log) == 1 else (429, {"Retry-After": "3600"}, b"")
    )
    first, second, start = new_client(), new_client(), time.monotonic()
    assert [client.fetch(site.url).status for client in (first, second)] == [200, 429]
    assert time.monotonic() - start >= 0.6
    eventually(lambda: any(call.pauses for call in fleet.turn_calls))
    fleet.wait_for_syncs(8)
    with pytest.raises(HostPaused):
        first.fetch(site.url)


def test_what_a_page_loads_skips_the_delay_but_not_a_limit(new_client, fleet, site, threads):
    fleet.promise(host_delay_seconds=200, renders_pages=True, obeys_robots_txt=True)
    client, image = new_client(), {"Sec-Fetch-Dest": "image"}
    client.fetch(site.url, headers={"Sec-Fetch-Dest": "document"})
    client.fetch(f"{site.url}/logo", headers=image)
    fleet.limit(site.url, 600)
    eventually(fleet.acknowledged)
    start = time.monotonic()
    list(threads.map(lambda _: client.fetch(f"{site.url}/logo", headers=image), range(3)))
    assert time.monotonic() - start >= 0.2
    assert [seen.target for seen in site.log] == ["/robots.txt", "/", *["/logo"] * 4]


def test_a_class_with_no_delay_makes_no_call_for_turns(new_client, fleet, site):
    fleet.promise(backs_off=True, obeys_robots_txt=True)
    new_client().fetch(site.url)
    assert fleet.turn_calls == []


@pytest.mark.parametrize(
    ("client_class", "error"),
    [(ucap.httpx.Client, httpx.PoolTimeout), (ucap.requests.Session, requests.Timeout)],
)
def test_a_callers_own_timeout_bounds_its_wait(client_class, error, fleet, new_crawler):
    fleet.promise(host_delay_seconds=200)
    with new_crawler() as crawler, client_class(crawler) as client:
        crawler.wait_and_prepare("GET", fleet.url).finish(200)
        with pytest.raises(error, match="turn"):
            client.get(fleet.url, timeout=5)


def test_httpxs_default_timeout_does_not_end_a_wait(fleet, new_crawler, threads):
    fleet.promise(host_delay_seconds=200)
    with new_crawler() as crawler:
        crawler.wait_and_prepare("GET", fleet.url).finish(200)
        clients = [ucap.httpx.Client(crawler), httpx.Client(transport=ucap.httpx.Transport(crawler))]
        waiting = [threads.submit(client.get, fleet.url) for client in clients]
        fleet.wait_for_syncs()
        fleet.exclude(fleet.url)
        assert [type(each.exception(60)) for each in waiting] == [ucap.Excluded] * 2
