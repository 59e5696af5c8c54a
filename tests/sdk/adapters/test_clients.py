"""What is particular to one client."""

import socket

import httpx
import pytest
import requests
from aiohttp import web
from scrapy import Spider
from scrapy.crawler import Crawler as ScrapyCrawler
from scrapy.exceptions import DownloadTimeoutError

import ucap.aiohttp
from tests.sdk.adapters.clients import run
from tests.support.waiting import eventually
from ucap import Disallowed, Excluded, Unsignable
from ucap.httpx import Client, Transport
from ucap.scrapy import Addon


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds)


@only("httpx", "httpx-async")
def test_httpx_signs_a_target_given_as_an_extension_and_holds_robots_txt_to_it(
    new_client, fleet, site, accounted
):
    fleet.promise(obeys_robots_txt=True)
    site.respond = lambda request: (200, {}, b"User-agent: *\nDisallow: /private")
    client = new_client()
    client.fetch(site.url, extensions={"target": b"/a/../b"})
    with pytest.raises(Disallowed):
        client.fetch(site.url, extensions={"target": b"/a/../private"})
    assert accounted(client) == [("/robots.txt", 200), ("/a/../b", 200)]


@only("httpx", "httpx-async")
def test_a_redirect_to_another_scheme_fails_as_it_does_in_httpx(new_client, site):
    site.respond = lambda request: (302, {"Location": "ftp://127.0.0.1/file"}, b"")
    with pytest.raises(httpx.UnsupportedProtocol):
        new_client().fetch(site.url)


@only("httpx")
def test_the_callers_httpx_trace_still_runs(new_client, site):
    events = []
    new_client().fetch(site.url, extensions={"trace": lambda event, info: events.append(event)})
    assert "http11.send_request_headers.complete" in events


def test_a_transport_that_is_not_httpcores_gets_a_signed_request(crawler, verifier):
    def answer(request):
        return httpx.Response(
            200, text=verifier.verify("GET", str(request.url), request.headers).request_uuid
        )

    response = httpx.Client(transport=Transport(crawler, httpx.MockTransport(answer))).get(
        "https://site.test/"
    )
    assert response.text == response.extensions["request_uuid"]


def test_a_transport_that_signs_already_is_not_wrapped_again(crawler, fleet, site, client_tls):
    with Client(crawler, transport=Transport(crawler, httpx.HTTPTransport(verify=client_tls))) as client:
        request_uuid = client.get(site.url).extensions["request_uuid"]
    assert crawler.flush()
    assert [record.request_uuid for record in fleet.records] == [request_uuid]
    assert site.log[0].headers["Crawler-Request-ID"] == request_uuid


@only("requests", "aiohttp", "scrapy")
def test_a_record_that_is_shipped_before_its_response_has_the_address(new_client, fleet, site, monkeypatch):
    monkeypatch.setattr("ucap.crawler.hop._if_public", lambda address: address)
    monkeypatch.setattr("ucap.crawler.spool.OUTCOME_WAIT", 0)
    client = new_client()
    site.respond = lambda request: client.crawler.flush() and (200, {}, b"")
    client.fetch(site.url)
    assert [(record.status, record.source_ip) for record in fleet.records] == [(None, "127.0.0.1")]


@pytest.mark.parametrize("meanwhile", ["expired", "excluded"])
def test_a_request_signed_for_a_wrapping_transport_is_checked_again(
    crawler, fleet, site, verifier, client_tls, monkeypatch, meanwhile
):
    monkeypatch.setattr("ucap.crawler.lease.SIGNATURE_SECONDS", 0)
    prepared = []

    class Waiting(httpx.HTTPTransport):
        def handle_request(self, request):
            prepared.append(request.headers["Crawler-Request-ID"])
            monkeypatch.undo()
            if meanwhile == "excluded":
                fleet.exclude(site.url)
                eventually(lambda: not crawler.allows(site.url))
            return super().handle_request(request)

    with httpx.Client(transport=Transport(crawler, Waiting(verify=client_tls))) as client:
        if meanwhile == "excluded":
            with pytest.raises(Excluded):
                client.get(site.url)
        else:
            client.get(site.url)
    sent = [verifier.verify(seen.method, seen.url, seen.headers).request_uuid for seen in site.log]
    assert crawler.flush()
    assert [record.request_uuid for record in fleet.records] == sent != prepared
    assert len(sent) == (meanwhile == "expired")


@only("requests")
def test_requests_blocks_an_adapter_that_does_not_sign(new_client, site):
    client = new_client()
    client.client.mount("https://", requests.adapters.HTTPAdapter(max_retries=3))
    with pytest.raises(Unsignable):
        client.fetch(site.url)
    assert not site.log


@only("requests")
def test_requests_signs_the_second_try_of_digest_authentication(new_client, site, accounted):
    challenge = (401, {"WWW-Authenticate": 'Digest realm="r", nonce="n"'}, b"")
    site.respond = lambda request: (200, {}, b"") if request.headers["Authorization"] else challenge
    client = new_client()
    client.fetch(site.url, auth=requests.auth.HTTPDigestAuth("me", "secret"))
    assert accounted(client) == [("/", 401), ("/", 200)]


async def passing(request, handler):
    return await handler(request)


async def rerouting(request, handler):
    request.url = request.url.with_path("/elsewhere")
    return await handler(request)


@only("aiohttp")
def test_aiohttp_blocks_a_request_whose_own_middlewares_do_not_end_with_ours(new_client, site, accounted):
    client, ours = new_client(), ucap.aiohttp.middleware
    for middlewares in ([], [passing], [ours, rerouting]):
        with pytest.raises(Unsignable):
            client.fetch(site.url, middlewares=middlewares)
    client.fetch(site.url, middlewares=[rerouting, ours])
    assert accounted(client) == [("/elsewhere", 200)]


@only("aiohttp")
def test_aiohttp_signs_a_websockets_handshake(new_client, verifier):
    async def echo_id(request):
        await (ws := web.WebSocketResponse()).prepare(request)
        await ws.send_str(str(verifier.verify("GET", str(request.url), request.headers.items()).outcome))
        return ws

    async def connect(session):
        await (runner := web.ServerRunner(web.Server(echo_id))).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            async with session.ws_connect(f"ws://127.0.0.1:{runner.addresses[0][1]}/live") as ws:
                return await ws.receive_str()
        finally:
            await runner.cleanup()

    assert run(connect(new_client().client)) == "verified"


@only("scrapy")
def test_scrapy_counts_what_it_ignores(new_client, fleet, site):
    fleet.promise(obeys_robots_txt=True)
    fleet.exclude(site.url, "/excluded")
    site.respond = lambda request: (200, {}, b"User-agent: *\nDisallow: /private")
    client = new_client(retries=True)
    for error, url, meta in [
        (Excluded, f"{site.url}/excluded/1", {}),
        (Excluded, f"{site.url}/excluded/2", {}),
        (Disallowed, f"{site.url}/private", {}),
        (Unsignable, f"ftp://127.0.0.1:{site.port}/", {}),
        (Unsignable, site.url, {"download_handler": "other"}),
    ]:
        with pytest.raises(error):
            client.fetch(url, meta=meta)
    counted = {name: count for name, count in client.client.stats.get_stats().items() if "ucap/" in name}
    assert counted == {"ucap/excluded": 2, "ucap/disallowed": 1, "ucap/unsignable": 2}
    assert [seen.target for seen in site.log] == ["/robots.txt"]


@only("scrapy")
def test_scrapys_timeout_ends_a_handshake_that_stalls(new_client):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(DownloadTimeoutError):
        new_client().fetch(f"https://127.0.0.1:{silent.getsockname()[1]}", meta={"download_timeout": 0.1})


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"UCAP_FLEET_TOKEN": None}, "UCAP_FLEET_TOKEN"),
        ({"TWISTED_REACTOR_ENABLED": False}, "reactor"),
        (
            {"DOWNLOAD_HANDLERS": {"https": "scrapy.core.downloader.handlers.file.FileDownloadHandler"}},
            "sign",
        ),
    ],
)
def test_scrapy_does_not_start_with_settings_under_which_it_could_not_sign(changed, message):
    settings = {"UCAP_PORTAL_URL": "http://127.0.0.1", "UCAP_FLEET_TOKEN": "t", "UCAP_SPOOL_DIR": "spool"}
    crawler = ScrapyCrawler(Spider, settings | changed)
    with pytest.raises(ValueError, match=message):
        Addon(crawler).update_settings(crawler.settings)
