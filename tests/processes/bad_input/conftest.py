"""An embedded server, with a cap on its memory, that can reach nothing but the test's name server."""

import resource
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.processes.bad_input.fence import fenced
from tests.processes.callers import callers
from tests.support.clients import Client, Fleet, enroll
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

# Each thread's stack counts in full, so most of this is never touched.
MEMORY_CAP = 1024**3


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    with NameServer() as dns:
        portal = Portal(
            tmp_path_factory.mktemp("bad-input"),
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_RATE_LIMIT_FACTOR="1000",
            **fenced(dns.server_address[1]),
        )
        with (
            portal.serving() as server,
            httpx.Client(base_url=portal.url, trust_env=False, timeout=60) as http,
        ):
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
            for pid in children:
                resource.prlimit(int(pid), resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
            site = enroll(Client(http), dns, "https://example.org")
            inside = callers(portal, site)
            yield SimpleNamespace(
                portal=portal,
                pids=children,
                dns=dns,
                http=http,
                site=site,
                fleet=Fleet(http, inside.pop("fleet_token")),
                **inside,
            )
        assert "Unhandled error" not in portal.log.read_text()
