"""What holds for every transmission, whichever client makes it."""

import asyncio
import ssl
import threading
import time
from contextlib import suppress

import pytest

from tests.sdk.adapters.clients import run
from tests.sdk.fleet import USER_AGENT, problem
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap import Excluded, NoLease, SpoolError


def redirect_to(location):
    return lambda request: (302, {"Location": location}, b"") if request.target == "/old" else (200, {}, b"")


def exclude(fleet, client, origin, path="/"):
    fleet.exclude(origin, path)
    eventually(lambda: not client.crawler.allows(origin + path))


def lose_lease(fleet, client):
    fleet.lease_seconds = 0.1
    fleet.wait_for_syncs()
    fleet.before_sync = lambda: problem(500, "down")
    fleet.lease_seconds = 300
    eventually(lambda: "answered 500" in client.crawler.instance().lease.last_sync_error)
    eventually(lambda: not client.crawler.allows("https://example.org/"))


@pytest.fixture
def gated(authority):
    """A site that holds each TLS handshake until `open` is set."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Server(context) as server:
        server.reached, server.open = threading.Event(), threading.Event()
        context.sni_callback = lambda *_: server.reached.set() or (server.open.wait(30) and None)
        yield server
        server.open.set()


@pytest.mark.requirement("SIG-1", "SIG-2", "SIG-3", "REC-1")
def test_each_redirect_hop_has_its_own_id_signature_and_record(new_client, site, fleet, accounted):
    client = new_client()
    with Server() as other:
        other.log, site.respond = site.log, redirect_to(f"{other.url}/new?q=1")
        reply = client.fetch(f"{site.url}/old", "POST", body=b"a=1", headers={"crawler-request-id": "mine"})
    assert accounted(client) == [("/old", 302), ("/new?q=1", 200)]
    assert [record.url for record in fleet.records] == [f"{site.url}/old", f"{other.url}/new?q=1"]
    assert (reply.request_uuid, site.log[0].body) == (fleet.records[1].request_uuid, b"a=1")


@pytest.mark.requirement("SIG-2")
def test_a_retry_has_its_own_id_signature_and_record(new_client, site, accounted):
    site.respond = lambda request: (500 if len(site.log) == 1 else 200, {}, b"")
    client = new_client(retries=True)
    assert client.fetch(site.url).status == 200
    assert accounted(client) == [("/", 500), ("/", 200)]


@pytest.mark.requirement("SIG-2")
def test_a_dropped_connection_is_never_retried_with_the_same_id(new_client, kind, site, accounted):
    site.respond = lambda request: 1 / 0 if len(site.log) == 2 else (200, {}, b"hello")
    client = new_client(retries=True)
    client.fetch(f"{site.url}/first")
    with suppress(Exception):
        client.fetch(f"{site.url}/second")
    retried = [] if "httpx" in kind else [("/second", 200)]
    assert accounted(client) == [("/first", 200), ("/second", None), *retried]


@pytest.mark.requirement("SIG-3")
def test_the_signature_covers_the_target_as_sent(new_client, site, accounted):
    targets = [
        "",
        "?",
        "/a;",
        "/a%40b/c d?q='x'&r=é#top",
        "/a\\b/%2e%2E/^|{x}",
        "//a/./b/../%zz",
        "/%c3%a9[1]",
    ]
    client = new_client()
    for target in targets:
        client.fetch(site.url + target)
    client.fetch(site.url, headers={"Host": "Site.Test:443"})
    client.fetch(site.url.replace("//", "//me:secret@"))
    assert len(accounted(client)) == len(targets) + 2


@pytest.mark.requirement("SIG-1", "REC-1")
def test_concurrent_requests_are_each_accounted_for(new_client, site, accounted, threads):
    client = new_client()
    replies = list(threads.map(lambda number: client.fetch(f"{site.url}/{number}"), range(40)))
    assert sorted(accounted(client)) == sorted((f"/{number}", 200) for number in range(40))
    ids = {seen.target: seen.headers["Crawler-Request-ID"] for seen in site.log}
    assert [reply.request_uuid for reply in replies] == [ids[f"/{number}"] for number in range(40)]


def test_the_user_agent_is_the_one_on_the_bot_page(new_client, fleet, site):
    fleet.promise()
    new_client().fetch(site.url, headers={"user-agent": "Mozilla/5.0"})
    assert [seen.headers.get_all("User-Agent") for seen in site.log] == [[USER_AGENT]]


@pytest.mark.requirement("EXC-9")
def test_a_redirect_or_a_host_header_is_no_way_round_an_exclusion(new_client, fleet, site, accounted):
    site.respond = redirect_to("/private/page")
    client = new_client()
    exclude(fleet, client, site.url, "/private")
    exclude(fleet, client, "https://site.test")
    for path, headers in (("/old", {}), ("/", {"Host": "site.test"}), ("/private", {"Host": "other.test"})):
        with pytest.raises(Excluded):
            client.fetch(site.url + path, headers=headers)
    assert accounted(client) == [("/old", 302)]


@pytest.mark.requirement("EXC-9")
def test_a_retry_obeys_an_exclusion_that_came_meanwhile(new_client, fleet, site, accounted):
    client = new_client(retries=True)
    site.respond = lambda request: exclude(fleet, client, site.url) or (500, {}, b"")
    with pytest.raises(Excluded):
        client.fetch(site.url)
    assert accounted(client) == [("/", 500)]


@pytest.mark.requirement("EXC-9")
def test_the_last_check_comes_after_the_connection_is_made(new_client, fleet, gated, threads, accounted):
    client = new_client()
    waiting = threads.submit(client.fetch, gated.url)
    assert gated.reached.wait(30)
    exclude(fleet, client, gated.url)
    eventually(fleet.acknowledged)
    gated.open.set()
    with pytest.raises(Excluded):
        waiting.result()
    assert accounted(client, gated.log) == []


@pytest.mark.requirement("EXC-9")
def test_a_queued_request_obeys_an_exclusion_that_came_meanwhile(new_client, fleet, site, threads, accounted):
    release = threading.Event()
    site.respond = lambda request: release.wait(30) and (200, {}, b"")
    client = new_client(one_connection=True)
    slow = threads.submit(client.fetch, f"{site.url}/slow")
    eventually(lambda: site.log)
    queued = threads.submit(client.fetch, f"{site.url}/queued")
    time.sleep(0.1)
    exclude(fleet, client, site.url, "/queued")
    release.set()
    with pytest.raises(Excluded):
        queued.result()
    slow.result()
    assert accounted(client) == [("/slow", 200)]


def test_a_failed_handshake_is_an_error_and_leaves_no_record(new_client, accounted):
    client = new_client()
    with Server() as plain, pytest.raises(Exception, match=r"(?i)ssl"):
        client.fetch(plain.url.replace("http:", "https:"))
    assert accounted(client) == []


def test_an_outage_shorter_than_the_lease_goes_unnoticed(new_client, fleet, site, accounted):
    client, failures = new_client(max_portal_wait=0), []
    fleet.before_sync = fleet.before_records = lambda: failures.append(1) or problem(500, "down")
    eventually(lambda: failures)
    assert client.fetch(site.url).status == 200
    fleet.before_sync = fleet.before_records = lambda: None
    eventually(client.crawler.flush)
    assert accounted(client) == [("/", 200)]


@pytest.mark.requirement("EXC-9")
def test_a_longer_outage_is_waited_out(new_client, fleet, gated, threads, accounted):
    client = new_client()
    connecting = threads.submit(client.fetch, f"{gated.url}/connecting", "POST", body=b"whole")
    assert gated.reached.wait(30)
    lose_lease(fleet, client)
    later, doomed = (threads.submit(client.fetch, gated.url + path) for path in ("/later", "/doomed"))
    gated.open.set()
    time.sleep(0.15)
    run(asyncio.sleep(0))  # The loop is still turning.
    assert (gated.log, connecting.done(), later.done()) == ([], False, False)
    fleet.exclude(gated.url, "/doomed")
    fleet.before_sync = lambda: None
    assert (connecting.result().status, later.result().status) == (200, 200)
    with pytest.raises(Excluded):
        doomed.result()
    assert sorted(accounted(client, gated.log)) == [("/connecting", 200), ("/later", 200)]
    assert b"".join(seen.body for seen in gated.log) == b"whole"


def test_a_full_spool_is_waited_out(new_client, fleet, site, threads, accounted, caplog):
    fleet.before_records = lambda: problem(500, "down")
    client = new_client(max_spool_bytes=600)
    crawl = threads.submit(lambda: [client.fetch(f"{site.url}/{number}") for number in range(3)])
    eventually(lambda: "is full" in caplog.text)
    assert len(site.log) < 3
    fleet.before_records = lambda: None
    eventually(lambda: client.crawler.flush() and crawl.done())
    assert accounted(client) == [(f"/{number}", 200) for number in range(3)]


def test_waiting_ends_at_the_callers_limit_or_when_the_crawler_closes(new_client, fleet, site, threads):
    client = new_client(max_portal_wait=0.05, max_spool_bytes=1)
    with pytest.raises(SpoolError):
        client.fetch(site.url)
    lose_lease(fleet, client)
    with pytest.raises(NoLease, match="answered 500"):
        client.fetch(site.url)
    client.crawler.max_portal_wait = 120
    waiting = threads.submit(client.fetch, site.url)
    client.crawler.close()
    with pytest.raises(NoLease):
        waiting.result(60)
    assert not site.log


@pytest.mark.requirement("REC-1")
def test_the_socket_address_is_recorded_only_if_the_site_saw_it(
    new_client, fleet, site, accounted, monkeypatch
):
    client = new_client(source_ip="203.0.113.7")
    client.fetch(site.url)
    monkeypatch.setattr("ucap.crawler.hop._if_public", lambda address: address)
    client.fetch(site.url)
    assert client.crawler.flush()
    with Server() as proxy:
        proxy.tunnel_to = site
        proxied = new_client(proxy=proxy.url)
        proxied.fetch(site.url)
    assert [(seen.method, seen.headers["Signature"]) for seen in proxy.log] == [("CONNECT", None)]
    accounted(proxied)
    assert [record.source_ip for record in fleet.records] == ["203.0.113.7", "127.0.0.1", None]


def test_plain_http_through_a_proxy_is_signed_and_asks_it_for_robots_txt(new_client, fleet, accounted):
    fleet.promise(obeys_robots_txt=True)
    with Server() as proxy:
        client = new_client(proxy=proxy.url.replace("//", "//me:secret@"))
        client.fetch("http://site.test/a b?q")
    expected = [("http://site.test/robots.txt", 200), ("http://site.test/a%20b?q", 200)]
    assert accounted(client, proxy.log) == expected
    assert all(seen.headers["Proxy-Authorization"] for seen in proxy.log)
