import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.sdk.fleet import problem
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap import Excluded, NoLease
from ucap.httpx import AsyncTransport, Transport


class BlockingAsyncClient:
    """An `AsyncClient` behind a blocking call, so that one test serves both transports."""

    def __init__(self, transport):
        self._client = httpx.AsyncClient(transport=transport, follow_redirects=True, timeout=20)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()

    def request(self, *arguments, **options):
        return self._run(self._client.request(*arguments, **options))

    def close(self):
        self._run(self._client.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


@pytest.fixture(params=["sync", "async"])
def new_client(request, crawler, client_tls):
    clients = []

    def make(**options):
        if request.param == "sync":
            transport = Transport(crawler, httpx.HTTPTransport(verify=client_tls, **options))
            clients.append(httpx.Client(transport=transport, follow_redirects=True, timeout=20))
        else:
            inner = httpx.AsyncHTTPTransport(verify=client_tls, **options)
            clients.append(BlockingAsyncClient(AsyncTransport(crawler, inner)))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


def verified_ids(verifier, site):
    return [verifier.verify(seen.method, seen.url, seen.headers).request_uuid for seen in site.log]


def shipped(crawler, fleet, *fields):
    assert crawler.flush()
    return [tuple(getattr(record, field) for field in fields) for record in fleet.records]


def redirect_to(location):
    return lambda request: (302, {"Location": location}, b"") if request.target == "/old" else (200, {}, b"")


@pytest.mark.requirement("SIG-1", "SIG-2", "SIG-3", "REC-1")
def test_each_hop_has_its_own_id_signature_and_record(new_client, crawler, fleet, site, verifier):
    site.respond = redirect_to("/new")
    response = new_client().request("POST", f"{site.url}/old", headers={"crawler-request-id": "mine"})
    first, second = verified_ids(verifier, site)
    assert first != second == response.extensions["request_uuid"]
    assert shipped(crawler, fleet, "request_uuid", "method", "url", "status", "source_ip") == [
        (first, "POST", f"{site.url}/old", 302, None),
        (second, "GET", f"{site.url}/new", 200, None),
    ]


def test_the_signature_covers_the_target_as_sent(new_client, site, verifier):
    client = new_client()
    for target in ("", "?", "/a%40b/c d?q='x'&r=é#top", "/a\\b/%2e%2E/^|{x}", "//a/./b/../%zz"):
        client.request("GET", site.url + target)
    client.request("GET", site.url, headers={"Host": "Site.Test:443"})
    client.request("GET", site.url, extensions={"target": b"/a/../b"})
    assert all(verified_ids(verifier, site))
    assert len(site.log) == 7


@pytest.mark.requirement("EXC-9")
def test_a_redirect_into_an_exclusion_is_not_followed(new_client, fleet, site):
    site.respond = redirect_to("/private/page")
    fleet.exclude(site.url, "/private")
    eventually(fleet.acknowledged)
    with pytest.raises(Excluded):
        new_client().request("GET", f"{site.url}/old")
    assert [seen.target for seen in site.log] == ["/old"]


@pytest.mark.parametrize("excluded", ["dialled", "named"])
def test_a_host_header_is_no_way_round_an_exclusion(new_client, fleet, site, excluded):
    fleet.exclude(site.url if excluded == "dialled" else "https://site.test")
    eventually(fleet.acknowledged)
    with pytest.raises(Excluded):
        new_client().request("GET", site.url, headers={"Host": "site.test"})
    assert not site.log


def test_a_redirect_to_another_scheme_fails_as_it_does_in_httpx(new_client, site):
    site.respond = redirect_to("ftp://127.0.0.1/file")
    with pytest.raises(httpx.UnsupportedProtocol):
        new_client().request("GET", f"{site.url}/old")


@pytest.fixture
def queued(new_client, site, spool_dir):
    """A request that waits for the pool's only connection. Calling this lets it go on."""
    release = threading.Event()
    site.respond = lambda request: release.wait(20) and (200, {}, b"")
    client = new_client(limits=httpx.Limits(max_connections=1))

    def is_spooled():
        return any(b"/queued" in path.read_bytes() for path in spool_dir.glob("*/*"))

    with ThreadPoolExecutor() as pool:
        pool.submit(client.request, "GET", f"{site.url}/slow")
        eventually(lambda: site.log)
        waiting = pool.submit(client.request, "GET", f"{site.url}/queued")
        eventually(is_spooled)
        yield lambda: release.set() or waiting.result()
        release.set()


@pytest.mark.requirement("EXC-9")
def test_a_queued_request_obeys_an_exclusion_that_came_meanwhile(queued, crawler, fleet, site):
    fleet.exclude(site.url, "/queued")
    eventually(lambda: not crawler.allows(f"{site.url}/queued"))
    with pytest.raises(Excluded):
        queued()
    assert [seen.target for seen in site.log] == ["/slow"]
    eventually(fleet.acknowledged)
    eventually(lambda: shipped(crawler, fleet, "url"))
    assert shipped(crawler, fleet, "url") == [(f"{site.url}/slow",)]


def test_a_queued_request_obeys_the_end_of_the_lease(queued, crawler, fleet, site):
    fleet.lease_seconds = 0.2
    fleet.wait_for_syncs()
    fleet.before_sync = lambda: problem(500, "down")
    eventually(lambda: "answered 500" in refusal(crawler, site.url))
    with pytest.raises(NoLease):
        queued()
    assert [seen.target for seen in site.log] == ["/slow"]


def refusal(crawler, url):
    try:
        crawler.check(url)
    except NoLease as error:
        return str(error)
    return ""


def test_a_request_whose_signature_expired_while_it_waited_is_signed_again(
    crawler, fleet, site, verifier, client_tls, monkeypatch
):
    monkeypatch.setattr("ucap.crawler.lease.SIGNATURE_SECONDS", 0)
    prepared = []

    class Waiting(httpx.HTTPTransport):
        def handle_request(self, request):
            prepared.append(request.headers["Crawler-Request-ID"])
            monkeypatch.undo()
            return super().handle_request(request)

    with httpx.Client(transport=Transport(crawler, Waiting(verify=client_tls))) as client:
        client.get(site.url)
    (sent,) = verified_ids(verifier, site)
    assert sent not in prepared
    assert shipped(crawler, fleet, "request_uuid", "status") == [(sent, 200)]


@pytest.mark.requirement("SIG-2")
def test_a_retry_by_the_inner_transport_gets_a_new_id(crawler, fleet, site, verifier, client_tls):
    class Retrying(httpx.HTTPTransport):
        def handle_request(self, request):
            super().handle_request(request).close()
            return super().handle_request(request)

    site.respond = lambda request: (503 if len(site.log) == 1 else 200, {}, b"")
    with httpx.Client(transport=Transport(crawler, Retrying(verify=client_tls))) as client:
        client.get(site.url)
    first, second = verified_ids(verifier, site)
    assert shipped(crawler, fleet, "request_uuid", "status") == [(first, 503), (second, 200)]


def test_a_request_without_an_answer_is_recorded_without_a_status(new_client, crawler, fleet, site):
    site.respond = lambda request: 1 / 0
    with pytest.raises(httpx.TransportError):
        new_client().request("GET", site.url)
    assert shipped(crawler, fleet, "request_uuid", "status") == [
        (site.log[0].headers["Crawler-Request-ID"], None)
    ]


def test_the_callers_trace_still_runs(crawler, site, client_tls):
    events = []
    with httpx.Client(transport=Transport(crawler, httpx.HTTPTransport(verify=client_tls))) as client:
        client.get(site.url, extensions={"trace": lambda event, info: events.append(event)})
    assert "http11.send_request_headers.complete" in events


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr("ucap.httpx._if_public", lambda address: address)


@pytest.mark.requirement("REC-1")
@pytest.mark.usefixtures("loopback_is_public")
def test_a_public_socket_address_is_recorded(new_client, crawler, fleet, site):
    client = new_client()
    client.request("GET", site.url)
    client.request("GET", site.url)
    assert shipped(crawler, fleet, "source_ip") == [("127.0.0.1",)] * 2


@pytest.mark.usefixtures("loopback_is_public")
def test_behind_a_proxy_the_socket_address_is_not_recorded(new_client, crawler, fleet, site, verifier):
    with Server() as proxy:
        proxy.tunnel_to = site
        client = new_client(proxy=proxy.url)
        client.request("GET", site.url)
        client.request("GET", site.url)
    assert [(seen.method, seen.headers["Signature"]) for seen in proxy.log] == [("CONNECT", None)]
    ids = verified_ids(verifier, site)
    assert shipped(crawler, fleet, "request_uuid", "source_ip") == [(ids[0], None), (ids[1], None)]


def test_the_supplied_address_stands_in_for_a_private_one(new_crawler, fleet, site, client_tls):
    inner = httpx.HTTPTransport(verify=client_tls)
    with (
        new_crawler(source_ip="203.0.113.7") as crawler,
        httpx.Client(transport=Transport(crawler, inner)) as client,
    ):
        client.get(site.url)
    assert [record.source_ip for record in fleet.records] == ["203.0.113.7"]
