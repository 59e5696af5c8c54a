"""Opens a page of the demo's shop in Chromium, through the signing proxy."""

import asyncio
import os
import shutil
import socket
import subprocess
from ipaddress import ip_network

import uvloop

from ucap import Crawler
from ucap.proxy import chromium
from ucap.proxy.certificates import Authority
from ucap.proxy.dialer import Dialer
from ucap.proxy.server import Proxy
from ucap_portal.demo.servers import DemoServers

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
BROWSER_SECONDS = 90


class BrowserError(Exception):
    """The browser does not work on this machine, which is no fault of the loop."""


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def open_page(program: str, servers: DemoServers, fleet_token: str, path: str) -> int:
    """Load the page, and return how many of its requests the proxy refused as excluded."""

    async def resolve(host: str) -> list[str]:
        if host != servers.shop.host:
            raise socket.gaierror(socket.EAI_NONAME, "The demo knows only the shop.")
        return ["127.0.0.1"]

    dialer = Dialer(servers.tls, [ip_network("127.0.0.1/32")], resolve=resolve)
    with Crawler(servers.portal.url, fleet_token, spool_dir=servers.folder / "spool") as crawler:
        proxy = Proxy(crawler, Authority(servers.folder / "ca"), dialer)
        uvloop.run(_serve_browser(proxy, program, servers, path))
    refusals = proxy.metrics.registry.get_sample_value("ucap_proxy_refusals_total", {"reason": "excluded"})
    return int(refusals or 0)


async def _serve_browser(proxy: Proxy, program: str, servers: DemoServers, path: str) -> None:
    port = await proxy.listen("127.0.0.1", 0)
    home = servers.folder / "browser"
    home.mkdir()
    command = [
        program,
        *chromium.build_arguments(f"http://127.0.0.1:{port}", proxy.authority.key_hash),
        f"--user-data-dir={home}",
        "--headless",
        "--no-sandbox",  # It cannot start as root or in most containers, and the only page is ours.
        "--password-store=basic",  # The desktop's keyring could ask for a password.
        "--dump-dom",
        servers.shop.origin + path,
    ]
    try:
        await asyncio.to_thread(
            subprocess.run,
            command,
            env=os.environ | {"HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=BROWSER_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise BrowserError(f"{program} failed to run ({type(error).__name__})") from error
    finally:
        await proxy.stop(0)
