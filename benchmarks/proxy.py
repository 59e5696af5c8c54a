"""`ucap proxy` beside mitmproxy with an add-on that only signs, both in front of nginx. Needs Linux."""

import asyncio
import os
import re
import shutil
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvloop
from playwright.sync_api import Browser, sync_playwright

from benchmarks.harness import report, sized
from benchmarks.proxy_load import STYLESHEETS, Http2Tunnel, Tunnel, delayed, hash_site_key, website
from tests.processes.web_servers import await_port
from tests.sdk.fleet import TOKEN, Fleet
from tests.support.installing import ROOT, run_checked
from tests.support.services import running_process
from tests.support.waiting import eventually
from ucap.proxy.certificates import Authority
from ucap.proxy.server import raise_open_file_limit
from ucap_portal.demo.portal import free_port

# The last version that runs on Python 3.11. Its pins clash with ours, so it gets its own environment.
PEER_VERSION = "11.0.2"
ROUNDS, CLIENTS = 5, 8
EXCLUSIONS = 1000
ROUND_TRIP = 0.03
HOST_DELAY = 1.0


@dataclass
class Proxy:
    pid: int
    port: int
    certificate: Path

    async def open_tunnels(self, site_port: int, count: int, kind: type[Tunnel] = Tunnel) -> list[Tunnel]:
        tls = ssl.create_default_context(cafile=self.certificate)
        tls.set_alpn_protocols([kind.protocol])
        return await asyncio.gather(*(kind(site_port).open(self.port, tls) for _ in range(count)))

    def get_cpu_seconds(self) -> float:
        """Return the CPU time of all its threads, those that sync and ship records among them."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def get_megabytes(self, field: str) -> float:
        return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1000


def run() -> None:
    raise_open_file_limit()
    download_bytes = sized(10**9)
    with tempfile.TemporaryDirectory(prefix="ucap-bench-") as name, Fleet() as fleet:
        folder = Path(name)
        fleet.poll_after, fleet.page_size = 1, EXCLUSIONS
        fleet.promise(obeys_robots_txt=True, backs_off=True)
        with website(folder, download_bytes) as (site_port, http2_port):
            for number in range(EXCLUSIONS):
                port = http2_port if number % 2 else site_port
                fleet.exclude(f"https://127.0.0.1:{port}", f"/private{number}")
            versions = (Tunnel, site_port), (Http2Tunnel, http2_port)
            with _ours(folder, fleet) as ours, _peer(folder) as peer:
                sent = sum(uvloop.run(_compare_cpu(kind, port, ours, peer)) for kind, port in versions)
                eventually(lambda: len(fleet.records) == sent + 2)  # Each has its record, as has robots.txt.
            for kind, port in versions:
                with _ours(folder, fleet) as ours:
                    uvloop.run(_download(kind, port, ours, download_bytes))
            with _ours(folder, fleet) as ours:
                uvloop.run(_hold_connections(site_port, ours, sized(2000)))
            fleet.promise(
                obeys_robots_txt=True, backs_off=True, host_delay_seconds=HOST_DELAY, renders_pages=True
            )
            with _ours(folder, fleet) as ours:
                _load_pages(folder, site_port, http2_port, ours)


@contextmanager
def _ours(folder: Path, fleet: Fleet) -> Iterator[Proxy]:
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "ucap.cli",
        "proxy",
        "--portal",
        fleet.url,
        "--listen",
        f"127.0.0.1:{port}",
    ]
    command += ["--spool-dir", "spool", "--ca-dir", "ca", "--upstream-ca", "sites.pem"]
    command += ["--allow-network", "127.0.0.1/32"]
    environment = os.environ | {"UCAP_FLEET_TOKEN": TOKEN}
    with running_process(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process:
        await_port(port)
        yield Proxy(process.pid, port, folder / "ca/ca.pem")


@contextmanager
def _peer(folder: Path) -> Iterator[Proxy]:
    environment, port = Path(sys.prefix) / f"mitmproxy-{PEER_VERSION}", free_port()
    if not (environment / "bin/mitmdump").exists():
        run_checked(sys.executable, "-m", "venv", "--without-pip", environment, cwd=folder)
        pip = [sys.executable, "-m", "pip", "--python", environment / "bin/python"]
        run_checked(*pip, "install", f"mitmproxy=={PEER_VERSION}", cwd=folder)
    command = [environment / "bin/mitmdump", "--quiet", "--scripts", ROOT / "benchmarks/proxy_peer.py"]
    command += ["--listen-host", "127.0.0.1", "--listen-port", str(port)]
    command += ["--set", "confdir=peer", "--set", "ssl_verify_upstream_trusted_ca=sites.pem"]
    with running_process(command, cwd=folder) as process:
        await_port(port)
        yield Proxy(process.pid, port, folder / "peer/mitmproxy-ca-cert.pem")


async def _compare_cpu(kind: type[Tunnel], site_port: int, ours: Proxy, peer: Proxy) -> int:
    """Print each proxy's CPU time for a response, and return how many requests ours sent."""
    rivals = {
        "ucap proxy, with all its duties": (ours, max(50, sized(400))),
        f"mitmproxy {PEER_VERSION}, only signing": (peer, max(15, sized(120))),
    }
    tunnels = {
        name: await proxy.open_tunnels(site_port, CLIENTS, kind) for name, (proxy, _) in rivals.items()
    }
    for first, *_ in tunnels.values():
        assert await first.get("/signed") > 80
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(1 + ROUNDS):
        for name, (proxy, pages) in rivals.items():
            before = proxy.get_cpu_seconds()
            await asyncio.gather(*(tunnel.crawl(pages) for tunnel in tunnels[name]))
            await asyncio.sleep(1.2)  # Ours ships its records each second, and that counts.
            rates[name].append(CLIENTS * pages / (proxy.get_cpu_seconds() - before))
    for tunnel in (tunnel for group in tunnels.values() for tunnel in group):
        tunnel.close()
    medians = {name: statistics.median(measured[1:]) for name, measured in rates.items()}
    title = f"A 20 KB HTTPS response to {CLIENTS} clients in {kind.protocol}, by the proxy's CPU time"
    report(title, "responses", medians)
    return 1 + (1 + ROUNDS) * CLIENTS * next(iter(rivals.values()))[1]


async def _download(kind: type[Tunnel], site_port: int, ours: Proxy, size: int) -> None:
    (tunnel,) = await ours.open_tunnels(site_port, 1, kind)
    await tunnel.crawl(1)
    before, started = ours.get_megabytes("VmRSS"), time.perf_counter()
    assert await tunnel.get("/download") == size
    rate, added = size / 1e6 / (time.perf_counter() - started), ours.get_megabytes("VmHWM") - before
    print(f"\n{size / 1e6:,.0f} MB in {kind.protocol}: {rate:,.0f} MB/s, peak memory +{added:.0f} MB")
    tunnel.close()


async def _hold_connections(site_port: int, ours: Proxy, count: int) -> None:
    before, started = ours.get_megabytes("VmRSS"), time.perf_counter()
    tunnels = await ours.open_tunnels(site_port, count)
    for _ in range(2):
        await asyncio.gather(*(tunnel.crawl(1) for tunnel in tunnels))
    took, added = time.perf_counter() - started, ours.get_megabytes("VmRSS") - before
    print(f"{count:,} connections at once, two pages each: {took:.1f} s, and {added:.0f} MB more")
    for tunnel in tunnels:
        tunnel.close()


def _load_pages(folder: Path, site_port: int, http2_port: int, ours: Proxy) -> None:
    print(f"\nA page with {STYLESHEETS} stylesheets in Chromium, with a host delay of {HOST_DELAY:g} s")
    flags = [
        f"--ignore-certificate-errors-spki-list={Authority(folder / 'ca').key_hash},{hash_site_key(folder)}"
    ]
    # Chromium's own calls home fail without a lookup, and it is given no proxy for them.
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    through = {"server": f"http://127.0.0.1:{ours.port}", "bypass": "*,<-loopback>"}  # only loopback
    with (
        delayed(site_port, ROUND_TRIP) as far_port,
        delayed(http2_port, ROUND_TRIP) as far_http2_port,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for name, port in (
            (f"HTTP/1.1, {ROUND_TRIP * 1000:.0f} ms round trip", far_port),
            (f"HTTP/2, {ROUND_TRIP * 1000:.0f} ms round trip", far_http2_port),
            ("HTTP/1.1, loopback", site_port),
        ):
            rounds = [
                [_load_page(browser, port, proxy) for proxy in (None, through)]
                for _ in range(1 + max(3, sized(9)))
            ]
            direct, proxied = map(statistics.median, zip(*rounds[1:], strict=True))
            print(f"  {name:<28}{direct:6.0f} ms direct{proxied:6.0f} ms proxied{proxied / direct:7.2f}x")
        browser.close()


def _load_page(browser: Browser, port: int, proxy: dict[str, str] | None) -> float:
    """Return the milliseconds until the page's load event."""
    with browser.new_context(proxy=proxy) as context:
        page = context.new_page()
        time.sleep(HOST_DELAY * 0.75)  # With the next load's, so that no page waits for its turn.
        page.goto(f"https://127.0.0.1:{port}/page.html")
        rules = page.evaluate("[...document.styleSheets].filter(sheet => sheet.cssRules.length).length")
        assert rules == STYLESHEETS
        return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart")
