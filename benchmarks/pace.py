"""The fleet's pace as a site sees it, and what sharing that pace costs a broad crawl."""

import asyncio
import ssl
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from unittest.mock import patch
from uuid import uuid4

import aiohttp
import httpx

from benchmarks.fleet import time_propagation
from benchmarks.harness import report, sized
from benchmarks.servers import Deployment, deployed
from tests.support.rates import worst_excess
from tests.support.services import postgresql, running_process
from tests.support.waiting import eventually
from ucap import Closed, Crawler, HostPaused
from ucap.aiohttp import client_session
from ucap.crawler.portal import PortalClient
from ucap.httpx import Client

DELAY = 0.25
FLEETS = (1, 6, 50)
SECONDS = 60
SECONDS_AFTER_429 = 6
PATIENCE = 120
HOSTS = 50_000
CONCURRENCY = 256
ROUNDS = 5
_TLS = ssl.create_default_context()  # Making one for each client would take longer than the crawl's start.


def run() -> None:
    command = [sys.executable, "-m", "benchmarks.pace_site"]
    with (
        postgresql(durable=True) as create_database,
        deployed(create_database) as deployment,
        running_process(command, stdout=subprocess.PIPE, text=True) as process,
    ):
        site = f"http://127.0.0.1:{int(process.stdout.readline())}"
        _one_host_each(deployment, site)
        print(f"\nPOST /exclusions to active, for {sized(100)} limits")
        time_propagation(deployment, sized(100), sized(100), action="limit", requests_per_minute=60)
        asyncio.run(_broad_crawl(deployment, site))


def _add_class(deployment: Deployment, name: str, delay: float, *options: str) -> str:
    return deployment.portal.command("crawler", "add", name, "--host-delay", str(delay), *options)


def _crawler(deployment: Deployment, token: str) -> Crawler:
    spool = deployment.portal.log.parent / "spools" / uuid4().hex
    return Crawler(deployment.portal.url, token, spool_dir=spool, ssl_context=_TLS)


def _one_host_each(deployment: Deployment, site: str) -> None:
    """Each fleet crawls its own host as fast as it may, all at the same time. Then each gets one 429."""

    def crawl(client: Client, host: str, instance: int) -> None:
        with suppress(HostPaused, Closed):
            while True:
                client.get(f"{site}/{instance}", headers={"Host": host})

    def count_refusals(plain: httpx.Client) -> int:
        return sum(status == 429 for *_, status in plain.get("/log").json())

    token, duration = _add_class(deployment, "steady", DELAY), max(30, sized(SECONDS))
    with ThreadPoolExecutor(sum(FLEETS)) as threads, ExitStack() as stack:
        plain = stack.enter_context(httpx.Client(base_url=site, trust_env=False))
        jobs = [
            (
                Client(stack.enter_context(_crawler(deployment, token)), verify=_TLS, trust_env=False),
                size,
                number,
            )
            for size in FLEETS
            for number in range(size)
        ]
        start = time.monotonic()
        crawls = [threads.submit(crawl, client, f"{size}.test", number) for client, size, number in jobs]
        time.sleep(duration)
        for size in FLEETS:
            plain.get("/refuse-next", headers={"Host": f"{size}.test"})
        eventually(lambda: count_refusals(plain) == len(FLEETS), PATIENCE, interval=0.5)
        time.sleep(SECONDS_AFTER_429)
        log = plain.get("/log").json()
    for each in crawls:
        each.result()

    print(f"\nOne host with a delay of {DELAY} s, for {duration} s, robots.txt included")
    for size in FLEETS:
        seen = [(at, path, status) for at, host, path, status in log if host == f"{size}.test"]
        paths = Counter(path for at, path, _ in seen if at < start + duration)
        pages = [paths[f"/{number}"] for number in range(size)]
        refused_at = next(at for at, _, status in seen if status == 429)
        excess = worst_excess([at for at, _, _ in seen], DELAY)
        print(
            f"  {size:>2} instances: any T s held at most T/delay + {excess:.2f}; "
            f"{paths.total() * DELAY / duration:.0%} of what is allowed; "
            f"{min(pages)} to {max(pages)} pages each; "
            f"last request {seen[-1][0] - refused_at:.2f} s after a 429",
            flush=True,
        )


async def _broad_crawl(deployment: Deployment, site: str) -> None:
    """One page from each host, so every request needs a turn of its own. A class with no delay needs none."""
    delays = {"with shared pacing": 1, "without": 0}
    tokens = {
        name: _add_class(deployment, name.split()[0], delays[name], "--no-robots-txt") for name in delays
    }
    batch, numbers = max(CONCURRENCY, sized(HOSTS) // ROUNDS), count()
    took, calls, call = Counter(), Counter(), PortalClient._call

    def count_call(client: PortalClient, *arguments: object, **options: object) -> httpx.Response:
        calls[client.token] += 1
        return call(client, *arguments, **options)

    async def crawl(crawler: Crawler) -> None:
        async def work() -> None:
            for host in hosts:
                async with session.get(f"{site}/slow", headers={"Host": host}) as response:
                    await response.read()

        hosts = iter([f"site{next(numbers)}.test" for _ in range(batch)])
        async with client_session(crawler, connector=aiohttp.TCPConnector(limit=0)) as session:
            await asyncio.gather(*(work() for _ in range(CONCURRENCY)))

    for _ in range(ROUNDS):
        for name, token in tokens.items():
            async with _crawler(deployment, token) as crawler:
                with patch.object(PortalClient, "_call", count_call):
                    start = time.perf_counter()
                    await crawl(crawler)
                    took[name] += time.perf_counter() - start
    requests = batch * ROUNDS
    title = f"A broad crawl of {requests:,} hosts with aiohttp, {CONCURRENCY} at a time"
    report(title, "requests", {name: requests / took[name] for name in delays})
    per_call = requests / calls[tokens["with shared pacing"]]
    print(f"  one call to the portal, of any kind, for {per_call:.0f} requests")
