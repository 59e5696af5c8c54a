"""What each adapter adds to its client, on one kept-alive connection to a server that does nothing."""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager

import aiohttp
import httpx
import requests
import scrapy
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import DontCloseSpider

import ucap.aiohttp
import ucap.httpx
import ucap.requests
from tests.sdk.adapters.clients import SCRAPY_ON_LOOPBACK, event_loop
from tests.sdk.fleet import TOKEN, Fleet
from ucap import Crawler

CALLS = 300
ROUNDS = 5
SERVER = r"""
import socketserver

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            if line == b"\r\n":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")

with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
"""

Fetch = Callable[[str], Awaitable[int]]


def run() -> None:
    with Fleet() as fleet, _website() as url, tempfile.TemporaryDirectory() as spool:
        fleet.poll_after = 1
        fleet.promise(obeys_robots_txt=True, backs_off=True)
        asyncio.run_coroutine_threadsafe(_compare(fleet, url, spool), event_loop()).result()


async def _compare(fleet: Fleet, url: str, spool: str) -> None:
    print("\nThe overhead of each adapter: robots.txt, pacing, the check, the record and the signature")
    async with AsyncExitStack() as stack:
        crawler = await stack.enter_async_context(Crawler(fleet.url, TOKEN, spool_dir=spool))
        addon = {
            "ADDONS": {"ucap.scrapy.Addon": 0},
            "UCAP_PORTAL_URL": fleet.url,
            "UCAP_FLEET_TOKEN": TOKEN,
            "UCAP_SPOOL_DIR": spool,
        }
        sessions = [requests.Session(), ucap.requests.Session(crawler)]
        for session in sessions:
            session.trust_env = False
        direct = {"trust_env": False}
        clients = [httpx.Client(**direct), ucap.httpx.Client(crawler, **direct)]
        async_clients = [httpx.AsyncClient(**direct), ucap.httpx.AsyncClient(crawler, **direct)]
        aiohttp_sessions = [aiohttp.ClientSession(), ucap.aiohttp.client_session(crawler)]
        pairs = {
            "httpx": [_blocking(stack.enter_context(each)) for each in clients],
            "httpx, async": [_httpx(await stack.enter_async_context(each)) for each in async_clients],
            "requests": [_blocking(stack.enter_context(each)) for each in sessions],
            "aiohttp": [_aiohttp(await stack.enter_async_context(each)) for each in aiohttp_sessions],
            "Scrapy": [await _scrapy(stack, settings) for settings in ({}, addon)],
        }
        for name, pair in pairs.items():
            rounds = [[await _time(fetch, url) for fetch in pair] for _ in range(1 + ROUNDS)]
            plain, ours = (statistics.median(each[1:]) for each in zip(*rounds, strict=True))
            print(
                f"  {name:<16}{plain:>8.0f} µs alone{ours:>8.0f} µs with ucap{ours - plain:>+8.0f} µs",
                flush=True,
            )
    assert len(fleet.records) >= len(pairs) * (1 + ROUNDS) * CALLS


async def _time(fetch: Fetch, url: str) -> float:
    started = time.perf_counter()
    for number in range(CALLS):
        assert await fetch(f"{url}/articles/{number}") == 200
    return (time.perf_counter() - started) / CALLS * 1e6


def _blocking(client: httpx.Client | requests.Session) -> Fetch:
    async def fetch(url: str) -> int:
        return client.get(url).status_code

    return fetch


def _httpx(client: httpx.AsyncClient) -> Fetch:
    async def fetch(url: str) -> int:
        return (await client.get(url)).status_code

    return fetch


def _aiohttp(session: aiohttp.ClientSession) -> Fetch:
    async def fetch(url: str) -> int:
        async with session.get(url) as response:
            await response.read()
            return response.status

    return fetch


async def _scrapy(stack: AsyncExitStack, settings: dict) -> Fetch:
    runner, idle = AsyncCrawlerRunner(SCRAPY_ON_LOOPBACK | settings), asyncio.Event()
    client = runner.create_crawler(type("Idle", (scrapy.Spider,), {"name": "idle"}))

    def stay_open() -> None:
        idle.set()
        raise DontCloseSpider

    async def stop() -> None:
        client.signals.disconnect(stay_open, scrapy.signals.spider_idle)
        await client.stop_async()
        await crawl

    async def fetch(url: str) -> int:
        return (await client.engine.download_async(scrapy.Request(url))).status

    client.signals.connect(stay_open, scrapy.signals.spider_idle)
    crawl = runner.crawl(client)
    await idle.wait()
    stack.push_async_callback(stop)
    return fetch


@contextmanager
def _website() -> Iterator[str]:
    with subprocess.Popen([sys.executable, "-c", SERVER], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()
