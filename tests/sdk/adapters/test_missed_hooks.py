"""If a library stops calling an adapter's hook, as another version of it may, nothing is sent."""

import aiohttp
import httpcore
import httpx
import pytest
import requests
import urllib3

import ucap.aiohttp
import ucap.requests
from ucap import Unsignable


def drop_trace(handle):
    def without_trace(pool, request):
        request.extensions.pop("trace", None)
        return handle(pool, request)

    return without_trace


def remove_hook(kind, monkeypatch):
    if kind == "requests":  # as in requests 2.32.0
        plain = requests.adapters.HTTPAdapter.get_connection_with_tls_context
        monkeypatch.setattr(ucap.requests.Adapter, "get_connection_with_tls_context", plain)
    elif kind == "aiohttp":
        monkeypatch.setattr(ucap.aiohttp._Request, "send", aiohttp.ClientRequest.send)
    elif kind == "scrapy":
        monkeypatch.setattr("ucap.scrapy.sign_requests", lambda *arguments: None)
    else:
        for pool, name in [
            (httpcore.ConnectionPool, "handle_request"),
            (httpcore.AsyncConnectionPool, "handle_async_request"),
        ]:
            monkeypatch.setattr(pool, name, drop_trace(getattr(pool, name)))


@pytest.mark.requirement("SIG-1")
@pytest.mark.parametrize("body", [None, b"a=1"])
def test_a_request_that_misses_the_hook_is_not_sent(new_client, kind, site, monkeypatch, body):
    remove_hook(kind, monkeypatch)
    with pytest.raises(Unsignable):
        new_client(retries="httpx" not in kind).fetch(site.url, "POST" if body else "GET", body=body)
    assert not site.log


@pytest.mark.parametrize("kind", ["requests"])
def test_a_body_that_urllib3_sends_by_another_method_is_not_sent(new_client, site, monkeypatch):
    """urllib3 1.26 does so with a chunked one."""
    monkeypatch.setattr(ucap.requests._Connection, "request", urllib3.connection.HTTPConnection.request)
    with pytest.raises(Unsignable):
        new_client().fetch(site.url, "POST", body=iter([b"a"]))
    assert not site.log


@pytest.mark.parametrize("kind", ["httpx", "httpx-async", "requests"])
def test_a_chunked_body_is_signed(new_client, kind, site, accounted):
    async def chunks():
        yield b"a"

    client = new_client()
    client.fetch(site.url, "POST", body=chunks() if "async" in kind else iter([b"a"]))
    assert site.log[0].headers["Transfer-Encoding"] == "chunked"
    assert accounted(client) == [("/", 200)]


@pytest.mark.parametrize("kind", ["httpx", "httpx-async"])
def test_an_httpx_client_that_went_round_its_transports_says_so(new_client, monkeypatch):
    client = new_client()
    unwrapped = httpx.MockTransport(lambda request: httpx.Response(200))
    monkeypatch.setattr(client.client, "_transport_for_url", lambda url: unwrapped)
    with pytest.raises(Unsignable):
        client.fetch("https://site.test/")


@pytest.mark.parametrize("kind", ["scrapy"])
def test_scrapy_sends_nothing_over_a_tls_connection_that_it_cannot_watch(new_client, site, monkeypatch):
    monkeypatch.setattr(
        "ucap.crawler.twisted_pool.TLSMemoryBIOProtocol", type("Other", (), {}), raising=False
    )
    with pytest.raises(Unsignable):
        new_client().fetch(site.url)
    assert not site.log
