"""An owner's request that robots.txt be read again reaches every instance."""

from contextlib import ExitStack, suppress
from uuid import uuid4

import httpx

from apps.crawlers import robots_refreshes
from apps.crawlers.models import RobotsRefresh
from tests.portal import chromium, world
from tests.portal.visitors import member_of
from tests.support.clients import ok, refused
from tests.support.waiting import eventually
from ucap import Crawler, Disallowed
from ucap.httpx import Client


def sync(fleet, cursor=None):
    reply = ok(fleet.post("/sync", {"instance": str(uuid4()), "robots_cursor": cursor}))
    return reply["refresh_robots"], reply["robots_cursor"]


def test_running_crawlers_of_every_class_obey_the_new_file(owner, fleet, tmp_path):
    world.run_command("crawler", "set", "search", "--host-delay", "0")
    asked = world.run_command("crawler", "add", "ask", "--user-initiated").split()[-1]
    files = [""]
    site = httpx.MockTransport(lambda request: httpx.Response(200, content=iter([files[-1].encode()])))

    def is_fetched(client):
        with suppress(Disallowed):
            return client.get("https://www.example.org/page").is_success

    with chromium.serving() as url, ExitStack() as stack:
        crawlers = [
            stack.enter_context(Crawler(url, token, spool_dir=tmp_path)) for token in (fleet.token, asked)
        ]
        clients = [Client(crawler, transport=site, trust_env=False) for crawler in crawlers]
        assert all(map(is_fetched, clients))
        files.append("User-agent: *\nDisallow: /")
        assert all(map(is_fetched, clients))
        page = member_of(owner).get("").follow("Have it read again now").press("Read it again")
        assert "robots.txt of example.org again" in page.text
        assert eventually(lambda: not any(map(is_fetched, clients)), interval=0.1)


def test_each_request_is_sent_once_to_an_instance_that_was_running(owner, fleet):
    _, start = sync(fleet)
    answer = ok(owner.post("/robots-refreshes", {"origin": "Example.org/robots.txt"}), 202)
    assert answer["origin"] == "https://example.org"
    hosts, cursor = sync(fleet, start)
    assert hosts == ["example.org"]
    assert sync(fleet, cursor) == sync(fleet) == ([], cursor)
    robots_refreshes.add_refresh("other.example", includes_subdomains=True)
    assert sync(fleet, cursor)[0] == ["*.other.example"]
    RobotsRefresh.objects.filter(host="example.org").update(requested_at=world.ago(hours=3))
    robots_refreshes.delete_old_refreshes()
    assert RobotsRefresh.objects.get().host == "other.example"


def test_only_the_owner_may_ask_and_only_so_often(owner, outsider):
    refused(outsider.post("/robots-refreshes", {"origin": owner.origin}), 403, "origin_not_covered")
    refused(owner.post("/robots-refreshes", {"origin": "*.example.org"}), 403, "origin_not_covered")
    statuses = [owner.post("/robots-refreshes", {"origin": owner.origin}).status_code for _ in range(11)]
    assert statuses == [202] * 10 + [429]
    assert "Try again in" in member_of(owner).get("exclusions/robots").press("Read it again").text
    assert RobotsRefresh.objects.count() == 10
