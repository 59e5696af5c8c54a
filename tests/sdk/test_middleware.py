import asyncio
import io
import json
import logging
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace
from uuid import uuid4
from wsgiref.simple_server import make_server

import http_sf
import httpx
import pytest

from tests.support.examples import code_blocks
from ucap import Verifier
from ucap.documents import DIRECTORY_PATH
from ucap.fetch import Fetcher
from ucap.keys import PrivateKey
from ucap.logs import LogReader
from ucap.middleware import KEY, ASGIMiddleware, WSGIMiddleware
from ucap.signer import Signer

SIGNING_KEY, ORIGIN = PrivateKey.generate(), "https://example.org"
KEY_SET = {"keys": [SIGNING_KEY.public_jwk]}


def signed(operator, target):
    now = int(time.time())
    return Signer(SIGNING_KEY, operator).sign("GET", ORIGIN + target, str(uuid4()), now, now + 60)


def answer(path, result):
    return 403 if path == "/blocked" else 200, str(result.reason or result.outcome).encode()


def wsgi_app(environ, start_response):
    status, body = answer(environ["PATH_INFO"], environ[KEY])
    start_response(f"{status} Status", [])
    return [body]


async def asgi_app(scope, receive, send):
    status, body = answer(scope["path"], scope[KEY])
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": body})


def get_wsgi(app, target, headers=None):
    def as_gunicorn(environ, start_response):
        return app(environ | {"RAW_URI": target}, start_response)

    return httpx.Client(transport=httpx.WSGITransport(as_gunicorn)).get(
        f"http://backend{target}", headers=headers
    )


async def ask(app, target, headers=None):
    return await httpx.AsyncClient(transport=httpx.ASGITransport(app)).get(
        f"http://backend{target}", headers=headers
    )


@pytest.fixture
def verifier(site, client_tls):
    site.respond = lambda request: (200, {}, json.dumps(KEY_SET).encode())
    return Verifier(public_origin=ORIGIN, trusted_networks=["127.0.0.0/8"], ssl_context=client_tls)


@pytest.fixture(params=["wsgi", "asgi"])
def get(request, verifier):
    if request.param == "wsgi":
        return partial(
            get_wsgi,
            WSGIMiddleware(wsgi_app, verifier, require=lambda environ: environ["PATH_INFO"] == "/bots"),
        )
    app = ASGIMiddleware(asgi_app, verifier, require=lambda scope: scope["path"] == "/bots")
    return lambda *arguments: asyncio.run(ask(app, *arguments))


@pytest.mark.requirement("SIG-10")
def test_requests_are_annotated_and_logged_and_only_keys_are_fetched(get, site, caplog):
    caplog.set_level(logging.INFO, "ucap.requests")
    headers = signed(site.url, "/a%40b?q=%20")
    assert get("/a@b?q=%20", headers).text == "bad_signature"
    assert get("/a%40b?q=%20", headers).text == "verified"
    assert get("/").text == "no_signature"
    assert [seen.target for seen in site.log] == [DIRECTORY_PATH]
    assert [json.loads(line)["operator"] for line in caplog.messages] == [None, site.url]
    entry = list(LogReader(io.BytesIO(caplog.text.encode())))[1]
    assert (entry.request_uuid, entry.target, entry.agents) == (
        headers["Crawler-Request-ID"],
        "/a%40b?q=%20",
        (site.url,),
    )


def test_a_signature_is_asked_for_where_required(get, site):
    challenge = get("/bots")
    components, parameters = http_sf.parse(
        challenge.headers["Accept-Signature"].encode(), tltype="dictionary"
    )["sig1"]
    assert (challenge.status_code, parameters["tag"]) == (403, "web-bot-auth")
    assert ("@authority", {}) in components
    headers = signed(site.url, "/bots")
    assert [get("/bots", headers).status_code for _ in range(2)] == [200, 429]


@pytest.mark.requirement("SIG-9")
def test_a_signature_opens_nothing_that_the_site_blocks(get, site):
    response = get("/blocked", signed(site.url, "/blocked"))
    assert (response.status_code, response.text) == (403, "verified")


@pytest.mark.requirement("SIG-9")
def test_an_outage_lets_nothing_blocked_through_and_blocks_nothing_else(get, site):
    site.respond = lambda request: (503, {}, b"")
    assert [get(path, signed(site.url, path)).status_code for path in ("/bots", "/blocked", "/")] == [
        403,
        403,
        200,
    ]


def test_a_slow_directory_does_not_block_the_event_loop(verifier, site):
    respond, release = site.respond, threading.Event()
    site.respond = lambda request: release.wait(60) and respond(request)
    app = ASGIMiddleware(asgi_app, verifier)

    async def both():
        slow = asyncio.create_task(ask(app, "/", signed(site.url, "/")))
        while not site.log and not slow.done():
            await asyncio.sleep(0.005)
        quick = await ask(app, "/")
        release.set()
        return quick.text, (await slow).text

    assert asyncio.run(both()) == ("no_signature", "verified")


def test_lifespan_passes_and_an_unsigned_websocket_is_closed_where_required():
    seen = []

    async def note(first, *rest):
        seen.append(first["type"])

    app = ASGIMiddleware(note, require=lambda scope: True)
    asyncio.run(app({"type": "lifespan"}, None, note))
    asyncio.run(app({"type": "websocket", "headers": []}, None, note))
    assert seen == ["lifespan", "websocket.close"]


def test_a_server_that_decodes_the_path_does_not_make_a_good_signature_invalid(verifier, site):
    with make_server("127.0.0.1", 0, WSGIMiddleware(wsgi_app, verifier)) as server:

        def get(target):
            threading.Thread(target=server.handle_request).start()
            url = f"http://127.0.0.1:{server.server_port}{target}"
            return httpx.get(url, headers=signed(site.url, target), trust_env=False).text

        assert [get("/caf%C3%A9/a@b?q=%40"), get("/a%40b")] == ["verified", "target_unknown"]
        assert get("/a?") == "verified"


def test_the_host_cannot_carry_part_of_the_signed_path():
    verifier = Verifier(directories={ORIGIN: KEY_SET}, trusted_proxies=["127.0.0.1"])
    get = partial(get_wsgi, WSGIMiddleware(wsgi_app, verifier))
    headers = signed(ORIGIN, "/public/admin") | {"X-Forwarded-Proto": "https"}
    for name in ("Host", "X-Forwarded-Host"):
        assert get("/admin", headers | {name: "example.org/public"}).text == "bad_signature"
    assert get("/public/admin", headers | {"Host": "example.org"}).text == "verified"


def test_a_whole_url_as_the_target_does_not_let_another_sites_request_pass():
    app = WSGIMiddleware(wsgi_app, Verifier(directories={ORIGIN: KEY_SET}))
    transport = httpx.WSGITransport(lambda environ, start: app(environ | {"RAW_URI": f"{ORIGIN}/a"}, start))
    get = partial(httpx.Client(transport=transport).get, headers=signed(ORIGIN, "/a"))
    assert [get(f"{site}/a").text for site in ("https://victim.test", ORIGIN)] == [
        "bad_signature",
        "verified",
    ]


def test_an_empty_query_verifies_though_the_server_drops_its_question_mark(get, site, caplog):
    caplog.set_level(logging.INFO, "ucap.requests")
    assert get("/font.eot?", signed(site.url, "/font.eot?")).text == "verified"
    assert get("/font.eot", signed(site.url, "/font.eot?v=1")).text == "bad_signature"
    assert [json.loads(line)["request_uri"] for line in caplog.messages] == ["/font.eot?", "/font.eot"]


def test_the_examples_of_the_docs(site, client_tls, monkeypatch, capsys):
    added = []
    cache = SimpleNamespace(add=lambda *arguments: not added.append(arguments))
    monkeypatch.setitem(sys.modules, "django.core.cache", SimpleNamespace(cache=cache))
    monkeypatch.setattr("ucap.Verifier", partial(Verifier, directories={ORIGIN: KEY_SET}))
    monkeypatch.setattr("ucap.fetch.Fetcher", partial(Fetcher, local=True, ssl_context=client_tls))
    headers = signed(ORIGIN, "/page?q=1")
    names = {"headers": headers, "wsgi_app": wsgi_app, "asgi_app": asgi_app, "url": site.url}
    for block in code_blocks("api/verifying.md", "python"):
        exec(block, names)
    assert capsys.readouterr().out == f"verified {ORIGIN} {headers['Crawler-Request-ID']}\n"
    assert get_wsgi(names["wsgi_app"], "/", signed(ORIGIN, "/")).text == "verified"
    assert asyncio.run(ask(names["asgi_app"], "/feeds/1")).status_code == 403
    assert names["verifier"].verify("GET", f"{ORIGIN}/page?q=1", headers).operator == ORIGIN
    assert (len(added), names["body"]) == (1, b"hello")
