"""One running node with a site and a fleet, and what must hold while its storage is broken."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

import httpx

from tests.processes.deployment import PATIENCE, samples
from tests.support.clients import Client, Fleet, enroll, ok
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

METRICS_TOKEN = "m" * 32


def process_tree(process):
    """The ids of a process that the test started, and of its children."""
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return [process.pid, *(int(pid) for task in tasks for pid in (task / "children").read_text().split())]


class Node:
    def __init__(self, portal, process, http, fleet_token):
        self.portal, self.process, self.http = portal, process, http
        self.fleet = Fleet(http, fleet_token)

    def sync(self):
        return self.fleet.post("/sync", {"instance": str(uuid4()), "cursor": None})

    def gauges(self):
        reply = self.http.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"})
        found = samples(reply.raise_for_status().text)
        return {" ".join([name, *labels.values()]): value for name, labels, value in found}

    def assert_refuses_syncs(self, callers):
        with ThreadPoolExecutor(callers) as threads:
            syncs = [threads.submit(self.sync) for _ in range(callers)]
            ok(self.http.get("/healthz"))
            for sync in syncs:
                assert ok(sync.result(), 503)["code"] in ("unavailable", "busy")
                assert "Retry-After" in sync.result().headers

    def assert_reports_that_it_cannot_write(self):
        self._wait_until(
            lambda: "cannot store anything" in self.http.get("/status").text,
            lambda: self.http.get("/readyz").status_code == 503,
            lambda: self.gauges()["ucap_database_writable"] == 0,
        )
        ok(self.http.get("/healthz"))

    def assert_recovers(self):
        names = {"ucap_database_writable", "ucap_storage_up database", "ucap_storage_up redis"}
        self._wait_until(
            lambda: self.http.get("/readyz").is_success,
            lambda: self.sync().is_success,
            lambda: "Nothing is running late" in self.http.get("/status").text,
            lambda: names <= {name for name, value in self.gauges().items() if value == 1},
        )
        assert "Unhandled error" not in self.portal.log.read_text()

    def _wait_until(self, *conditions):
        """Each of the node's threads has its own connection, and meets a fault in its own time."""
        for condition in conditions:
            eventually(condition, PATIENCE, interval=0.2)

    def exclude(self):
        """Returns a probe for whether the new exclusion is active."""
        body = {"origin": self.site.origin, "scope": {"type": "path_prefix", "path": f"/{uuid4()}"}}
        key = str(uuid4())

        def create():
            reply = self.site.post("/exclusions", body, key=key)
            return reply.status_code != 503 and ok(reply, 201)

        path = f"/exclusions/{eventually(create, PATIENCE, interval=0.2)['exclusion_uuid']}"
        return lambda: self.site.get(path).json()["status"] == "active"


@contextmanager
def running_node(folder, **settings):
    with NameServer() as dns:
        portal = Portal(
            folder,
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_METRICS_TOKEN=METRICS_TOKEN,
            UCAP_LEASE_SECONDS="2",
            UCAP_RATE_LIMIT_FACTOR="1000",
            **settings,
        )
        fleet_token = portal.command("crawler", "add", "search")
        with (
            portal.serving() as process,
            httpx.Client(base_url=portal.url, trust_env=False, timeout=PATIENCE) as http,
        ):
            node = Node(portal, process, http, fleet_token)
            with ExitStack() as stack:
                if "UCAP_REDIS_URL" in settings:
                    stack.enter_context(portal.running("worker"))
                    eventually(lambda: "UCAP worker started" in portal.log.read_text(), PATIENCE)
                node.site = enroll(Client(http), dns, "https://example.org")
            yield node
