"""Starts everything that the demo needs, on loopback and in a folder of its own."""

import itertools
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

from ucap import Crawler, Excluded, NoLease, Verifier
from ucap.httpx import Client
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal
from ucap_portal.demo.sample_loader import FOLDER_PREFIX
from ucap_portal.demo.websites import LoopbackTransport, OperatorWebsite, Shop

PAGES = ("/", "/catalogue?session=s3cret", "/admin/config")


@dataclass
class DemoServers:
    folder: Path
    dns: NameServer
    portal: Portal
    operator: OperatorWebsite
    shop: Shop
    authority: trustme.CA
    tls: ssl.SSLContext


@contextmanager
def start_servers(**settings: str) -> Iterator[DemoServers]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX)))
        authority, tls = trustme.CA(), ssl.create_default_context()
        authority.configure_trust(tls)
        dns = stack.enter_context(NameServer())
        portal = Portal(folder, UCAP_DNS_RESOLVERS=dns.address, **settings)
        operator = stack.enter_context(OperatorWebsite(authority, "localhost", portal.url))
        portal.settings |= {"UCAP_OPERATOR_URL": operator.origin, "UCAP_OPERATOR_NAME": "Example Search"}
        verifier = Verifier(trusted_networks=["127.0.0.0/8", "::1/128"], ssl_context=tls)
        shop = stack.enter_context(Shop(authority, "shop.example", verifier))
        stack.enter_context(portal.serving())
        yield DemoServers(folder, dns, portal, operator, shop, authority, tls)


class Crawl(threading.Thread):
    """A crawler that keeps asking for the shop's pages, and counts how often the SDK stops it."""

    def __init__(self, servers: DemoServers, fleet_token: str) -> None:
        super().__init__(daemon=True)
        self._servers, self._fleet_token = servers, fleet_token
        self._stopping = threading.Event()
        self.refusals = 0

    def run(self) -> None:
        servers, spool_dir = self._servers, self._servers.folder / "spool"
        with (
            Crawler(servers.portal.url, self._fleet_token, spool_dir=spool_dir, max_portal_wait=1) as crawler,
            Client(crawler, transport=LoopbackTransport(verify=servers.tls)) as client,
        ):
            for page in itertools.cycle(PAGES):
                try:
                    client.get(servers.shop.origin + page)
                except Excluded:
                    self.refusals += 1
                    self._stopping.wait(0.2)
                except NoLease:
                    pass
                if self._stopping.is_set():
                    return

    def __enter__(self) -> "Crawl":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopping.set()
        self.join()
