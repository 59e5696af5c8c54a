"""The portal as shipped and its peer, each on granian, sharing one PostgreSQL and one Redis."""

import http.client
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg

from tests.support import clients
from tests.support.services import postgresql, process, redis_server
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal, free_port
from ucap_portal.server import THREADS_PER_PROCESS

ORIGIN = "https://example.org"
PEER_TOKEN = "0" * 40


class Connection:
    """Much lighter than httpx, since the client shares its cores with the server."""

    def __init__(self, url: str, authorization: str) -> None:
        self._http = http.client.HTTPConnection(url.removeprefix("http://"))
        self._authorization = authorization

    def call(self, path: str, body: bytes | None = None, **headers: str) -> bytes:
        fields = {name.replace("_", "-"): value for name, value in headers.items()}
        self._http.request(
            "POST" if body else "GET", path, body, {"Authorization": self._authorization, **fields}
        )
        response = self._http.getresponse()
        content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path} answered {response.status}: {content[:300]!r}")
        return content


@dataclass
class Servers:
    portal: Portal
    site: clients.Site
    fleet: clients.Fleet
    database: psycopg.Connection
    peer_url: str
    peer_database: psycopg.Connection

    def as_site(self) -> Connection:
        return Connection(self.portal.url, f"Bearer {self.site.token}")

    def as_fleet(self) -> Connection:
        return Connection(self.portal.url, f"Bearer {self.fleet.token}")

    def to_peer(self) -> Connection:
        return Connection(self.peer_url, f"Token {PEER_TOKEN}")


@contextmanager
def start_servers() -> Iterator[Servers]:
    with ExitStack() as stack:
        create_database, dns = (
            stack.enter_context(postgresql(durable=True)),
            stack.enter_context(NameServer()),
        )
        portal = Portal(
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ucap-bench-"))),
            UCAP_DATABASE_URL=(ours := create_database()),
            UCAP_REDIS_URL=stack.enter_context(redis_server()),
            UCAP_SECRET_KEY="benchmark" * 4,
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_RATE_LIMIT_FACTOR="100000",
        )
        stack.enter_context(portal.serving())
        stack.enter_context(portal.running("worker"))
        http = stack.enter_context(httpx.Client(base_url=portal.url, trust_env=False, timeout=60))
        site = clients.enroll(clients.Client(http), dns, ORIGIN)
        database = stack.enter_context(psycopg.connect(ours, autocommit=True))
        database.execute("UPDATE tenants_claim SET created_at = now() - interval '100 days'")

        peer_database = stack.enter_context(psycopg.connect(theirs := create_database(), autocommit=True))
        peer_url = stack.enter_context(_peer(portal.environment | {"UCAP_DATABASE_URL": theirs}))
        fleet = clients.Fleet(http, portal.command("crawler", "add", "search"))
        yield Servers(portal, site, fleet, database, peer_url, peer_database)


@contextmanager
def _peer(environment: dict[str, str]) -> Iterator[str]:
    environment |= {"DJANGO_SETTINGS_MODULE": "benchmarks.drf_peer.settings"}
    token = f"Token.objects.create(key='{PEER_TOKEN}', user=User.objects.create())"
    for command in (["migrate", "--run-syncdb"], ["shell", "--command", token]):
        subprocess.run(
            [sys.executable, "-m", "django", *command], env=environment, check=True, capture_output=True
        )
    port = free_port()
    serve = f"--interface wsgi --factory --port {port} --blocking-threads {THREADS_PER_PROCESS}".split()

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/requests", trust_env=False).status_code == 401
        return False

    with process(
        [sys.executable, "-m", "granian", *serve, "django.core.wsgi:get_wsgi_application"], env=environment
    ):
        eventually(answers, timeout=60)
        yield f"http://127.0.0.1:{port}"
