"""The portal as shipped and its peer, each on granian, sharing one PostgreSQL and one Redis."""

import http.client
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psycopg

from tests.support import clients
from tests.support.installing import RELEASES, install_release
from tests.support.services import redis_server, running_process
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal, free_port

ORIGIN = "https://example.org"
RELEASE = RELEASES["format-1"]
PEER_TOKEN = "0" * 40
_BACKDATE = "UPDATE tenants_claim SET created_at = now() - interval '100 days'"


class Connection:
    """Much lighter than httpx, since the client shares its cores with the server."""

    def __init__(self, url: str, **headers: str) -> None:
        self._http = http.client.HTTPConnection(url.removeprefix("http://"))
        self._headers, self._used_at = headers, time.monotonic()

    def ask(self, path: str, body: bytes | None = None, **headers: str) -> tuple[int, bytes]:
        # The server hangs up on an idle connection.
        if time.monotonic() - self._used_at > 10:
            self._http.close()
        self._used_at = time.monotonic()
        fields = {name.replace("_", "-"): value for name, value in headers.items()}
        self._http.request("POST" if body else "GET", path, body, self._headers | fields)
        response = self._http.getresponse()
        return response.status, response.read()

    def call(self, path: str, body: bytes | None = None, **headers: str) -> bytes:
        status, content = self.ask(path, body, **headers)
        if status >= 300:
            raise RuntimeError(f"{path} answered {status}: {content[:300]!r}")
        return content


@dataclass
class Deployment:
    portal: Portal
    dns: NameServer
    stranger: clients.Client
    # Has owned ORIGIN for 100 days, on PostgreSQL.
    site: clients.Site
    fleet: clients.Fleet
    worker: ExitStack

    def database(self) -> psycopg.Connection:
        return psycopg.connect(self.portal.settings["UCAP_DATABASE_URL"], autocommit=True)

    def connect(self, client: clients.Client) -> Connection:
        return Connection(self.portal.url, Authorization=f"Bearer {client.token}")

    def enroll(self, origin: str) -> clients.Site:
        site = clients.enroll(self.stranger, self.dns, origin)
        with self.database() as database:
            database.execute(_BACKDATE)
        return site


@contextmanager
def released() -> Iterator[list[str]]:
    """Install `RELEASE`, and yield the `program` that makes `deployed` run it."""
    with tempfile.TemporaryDirectory(prefix="ucap-release-") as folder:
        scripts = install_release(Path(folder), RELEASE).scripts
        # It imports from the current folder first, where it would find today's code.
        yield ["sh", "-c", 'cd "$0" && exec ./ucap-portal "$@"', str(scripts)]


@contextmanager
def deployed(create_database: Callable[[], str] | None, program: Sequence[str] = ()) -> Iterator[Deployment]:
    """On PostgreSQL and Redis, with a worker. Without a database, the embedded default."""
    with ExitStack() as stack:
        dns = stack.enter_context(NameServer())
        portal = Portal(
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ucap-bench-"))),
            UCAP_SECRET_KEY="benchmark" * 4,
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_RATE_LIMIT_FACTOR="100000",
            UCAP_TRUSTED_NETWORKS="127.0.0.1",
        )
        portal.program = list(program) or portal.program
        if create_database:
            redis_url = stack.enter_context(redis_server())
            portal.settings |= {"UCAP_DATABASE_URL": create_database(), "UCAP_REDIS_URL": redis_url}
        stack.enter_context(portal.serving())
        worker = stack.enter_context(ExitStack())
        if create_database:
            worker.enter_context(portal.running("worker"))
        http = stack.enter_context(httpx.Client(base_url=portal.url, trust_env=False, timeout=60))
        fleet = clients.Fleet(http, portal.command("crawler", "add", "search"))
        stranger = clients.Client(http)
        deployment = Deployment(portal, dns, stranger, clients.enroll(stranger, dns, ORIGIN), fleet, worker)
        if create_database:
            with deployment.database() as database:
                database.execute(_BACKDATE)
        yield deployment


@contextmanager
def peer_beside(portal: Portal, database_url: str) -> Iterator[Callable[[], Connection]]:
    environment = portal.environment | {
        "DJANGO_SETTINGS_MODULE": "benchmarks.drf_peer.settings",
        "UCAP_DATABASE_URL": database_url,
    }
    token = f"Token.objects.create(key='{PEER_TOKEN}', user=User.objects.create())"
    for command in (["migrate", "--run-syncdb"], ["shell", "--command", token]):
        subprocess.run(
            [sys.executable, "-m", "django", *command], env=environment, check=True, capture_output=True
        )
    port = free_port()
    serve = f"--interface wsgi --factory --port {port} --blocking-threads 8".split()

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/requests", trust_env=False).status_code == 401
        return False

    with running_process(
        [sys.executable, "-m", "granian", *serve, "django.core.wsgi:get_wsgi_application"], env=environment
    ):
        eventually(answers, timeout=60)
        yield lambda: Connection(f"http://127.0.0.1:{port}", Authorization=f"Token {PEER_TOKEN}")
