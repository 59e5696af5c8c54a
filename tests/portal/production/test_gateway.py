"""The gateway under a real granian, in front of small applications that a test controls."""

import asyncio
import itertools
import re
import threading
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
from granian.constants import Interfaces
from granian.server.embed.asyncio import Server

from tests.portal import world
from tests.processes.deployment import DOCKER
from tests.processes.web_servers import await_port
from tests.support.waiting import eventually
from ucap_portal import server
from ucap_portal.demo.portal import free_port
from ucap_portal.gateway import application, pools, request_body


@pytest.fixture
def run():
    """Runs `test(http)` in a thread, against a server for a WSGI application."""

    async def serve(wsgi_application, test):
        async with serving(wsgi_application) as port:
            await asyncio.to_thread(await_port, port)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
                await asyncio.to_thread(test, http)

    return lambda wsgi_application, test: asyncio.run(serve(wsgi_application, test))


@asynccontextmanager
async def serving(wsgi_application):
    gateway, port = application.Gateway(wsgi_application), free_port()
    granian = Server(gateway, interface=Interfaces.RSGI, port=port, log_enabled=False)
    task = asyncio.create_task(granian.serve())
    try:
        yield port
    finally:
        granian.stop()
        await task


def streaming(chunks):
    def wsgi_application(environ, start_response):
        start_response("200 OK", [])
        return chunks

    return wsgi_application


def test_with_every_site_thread_taken_the_fleet_and_the_probes_are_served(run, monkeypatch):
    monkeypatch.setattr(pools.SITE, "max_wait", 0.01)
    monkeypatch.setattr(application, "forwarded_client", lambda environ: environ.get("HTTP_FROM", "guest"))
    working, finish = [], threading.Event()

    def costly(environ, start_response):
        if environ["PATH_INFO"] == "/costly":
            working.append(environ["HTTP_FROM"])
            finish.wait(60)
        start_response("200 OK", [])
        return [b"done"]

    def flood(http, client, expected_threads):
        options = {"url": "/costly", "headers": {"From": client}}
        for _ in range(expected_threads):
            callers.append(threading.Thread(target=http.get, kwargs=options))
            callers[-1].start()
        eventually(lambda: working.count(client) == expected_threads)
        return http.get(**options)

    def test(http):
        try:
            assert flood(http, "first", 4).json()["code"] == "busy"
            assert http.get("/bot").text == "done"
            assert flood(http, "second", 2).json()["code"] == "busy"
            page = http.get("/bot", headers={"Accept": "text/html"})
            assert (page.status_code, page.headers["Retry-After"]) == (503, "5")
            assert "The portal is busy" in page.text
            for path in ("/healthz", "/readyz", "/metrics", "/fleet/v1/sync", "/fleet/v1/records"):
                assert http.get(path).text == "done"
        finally:
            finish.set()
            for caller in callers:
                caller.join()
        assert http.get("/bot").text == "done"

    callers = []
    run(costly, test)


def test_clients_get_threads_in_rotation():
    async def order_of_service():
        pool, served = pools.Pool("test", 1, max_wait=60), []
        await asyncio.gather(*(pool.run(each, lambda each=each: served.append(each)) for each in "aaaabcb"))
        return "".join(served)

    assert asyncio.run(order_of_service()) == "aabcaba"


def test_a_download_that_fails_does_not_pass_for_whole(run):
    def chunks():
        yield b"a" * 2**17
        raise OSError("The database went away.")

    def test(http):
        with pytest.raises(httpx.TransportError):
            http.get("/")

    run(streaming(chunks()), test)


def test_a_download_that_nobody_reads_is_ended(run, monkeypatch):
    monkeypatch.setattr(application, "MAX_STALL_SECONDS", 0.2)
    closed = threading.Event()

    def endless():
        with suppress(GeneratorExit):
            yield from itertools.repeat(b"a" * 2**16)
        closed.set()

    def test(http):
        with http.stream("GET", "/"):
            assert closed.wait(60)

    run(streaming(endless()), test)


@pytest.mark.parametrize("length", [1000, 2**20], ids=["buffered", "streamed"])
@pytest.mark.parametrize("path", ["/ucap/v1/requests/verify", "/account/login/"])
def test_a_body_that_trickles_is_refused(run, monkeypatch, owner, caplog, path, length):
    monkeypatch.setattr(request_body, "MAX_PAUSE_SECONDS", 0.3)
    head = (
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {owner.token}\r\n"
        f"Cookie: __Host-ucap-csrf={'a' * 32}\r\nContent-Type: application/x-www-form-urlencoded\r\n"
        f"Content-Length: {length}\r\n\r\n"
    )

    async def trickle(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(head.encode())
        status_line = asyncio.create_task(reader.readline())
        while not (await asyncio.wait([status_line], timeout=0.05))[0]:
            writer.write(b"a")
        writer.close()
        return status_line.result()

    def test(http):
        assert b" 408 " in asyncio.run(trickle(http.base_url.port))

    run(world.application(), test)
    assert "ERROR" not in caplog.text


def test_idle_connections_outlive_those_of_googles_load_balancer():
    in_nginx = re.search(r"keepalive_timeout (\d+)s;", (DOCKER / "nginx.conf").read_text())
    assert min(server.IDLE_CONNECTION_SECONDS, int(in_nginx[1])) > 600
