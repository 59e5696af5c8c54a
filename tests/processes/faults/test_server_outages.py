"""A node and its workers, while PostgreSQL or Redis is frozen, cut off or unwritable."""

import os
import signal
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest
import redis

from tests.processes.deployment import PATIENCE
from tests.processes.faults.outages import process_tree, running_node
from tests.processes.faults.relay import Relay
from tests.support.clients import record_line, refused
from tests.support.services import create_database, postgresql_server, redis_server
from tests.support.waiting import eventually
from ucap_portal.demo.portal import Portal

pytestmark = pytest.mark.full

# Several times a node's threads.
CALLERS = 30


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The portal reaches both through relays, and as a role that is no superuser."""
    with ExitStack() as stack:
        postgresql = stack.enter_context(postgresql_server("-c", "fsync=off"))
        admin = stack.enter_context(psycopg.connect(create_database(postgresql, "portal"), autocommit=True))
        admin.execute("CREATE ROLE portal LOGIN; ALTER DATABASE portal OWNER TO portal")
        redis_url = stack.enter_context(redis_server())
        relays = {
            "database": stack.enter_context(Relay(postgresql.port)),
            "redis": stack.enter_context(Relay(urlsplit(redis_url).port)),
        }
        node = running_node(
            tmp_path_factory.mktemp("node"),
            UCAP_DATABASE_URL=database_url(relays["database"]),
            UCAP_REDIS_URL=f"redis://127.0.0.1:{relays['redis'].port}/0",
            UCAP_SECRET_KEY="s" * 32,
        )
        yield SimpleNamespace(
            node=stack.enter_context(node),
            postgresql=postgresql,
            admin=admin,
            redis=stack.enter_context(redis.Redis.from_url(redis_url)),
            relays=relays,
        )


def database_url(relay):
    return f"postgresql://portal@127.0.0.1:{relay.port}/portal?sslmode=disable"


@contextmanager
def worker(node, **settings):
    portal = Portal(node.portal.log.parent, **node.portal.settings | settings)
    with portal.running("worker") as process:
        try:
            eventually(node.exclude(), PATIENCE, interval=0.2)
            yield
        finally:
            process.kill()


def is_stopped(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


@contextmanager
def frozen(servers, store):
    def send(pids, how):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, how)

    if store == "database":
        # Until the parent has stopped, it starts and reaps children, and their list can leave some out.
        parent = servers.postgresql.process
        parent.send_signal(signal.SIGSTOP)
        eventually(lambda: is_stopped(parent.pid))
        pids = process_tree(parent)
    else:
        pids = [servers.redis.info()["process_id"]]
    send(pids, signal.SIGSTOP)
    try:
        yield
    finally:
        send(pids, signal.SIGCONT)


@pytest.mark.parametrize("store", ["database", "redis"])
def test_a_frozen_server(servers, store):
    node = servers.node
    with worker(node):
        with frozen(servers, store):
            node.assert_refuses_syncs(CALLERS)
            for path in ("/readyz", "/status"):
                refused(node.http.get(path), 503, "unavailable")
            assert node.gauges()[f"ucap_storage_up {store}"] == 0
        node.assert_recovers()
        eventually(node.exclude(), PATIENCE, interval=0.2)


@pytest.mark.parametrize("store", ["database", "redis"])
def test_connections_that_stall_are_replaced(servers, store):
    node = servers.node
    with worker(node):
        servers.relays[store].stall_open_connections()
        assert {node.sync().status_code for _ in range(10)} <= {200, 503}
        eventually(node.exclude(), PATIENCE, interval=0.2)
        eventually(lambda: node.http.get("/readyz").is_success, PATIENCE, interval=0.2)


@pytest.mark.parametrize(
    "next_statement",
    # What `propagate` asks first, and what it asks once it has locked the feed.
    [b'"exclusions_policy"."expires_at" <=', b'"exclusions_policy"."version" = '],
    ids=["a job's lock", "a transaction's locks"],
)
def test_a_worker_that_vanishes_holding_locks(servers, next_statement):
    node = servers.node
    with Relay(servers.postgresql.port) as relay, worker(node, UCAP_DATABASE_URL=database_url(relay)):
        relay.cut_off_at(next_statement)
        is_active = node.exclude()
        assert relay.cut_off.wait(PATIENCE)
        with worker(node):
            eventually(is_active, PATIENCE, interval=0.2)


@pytest.mark.parametrize(
    ("fault", "repair"),
    [
        # What hosted databases do when their disk is full.
        (
            "ALTER SYSTEM SET default_transaction_read_only = on",
            "ALTER SYSTEM RESET default_transaction_read_only",
        ),
        ("ALTER DATABASE portal OWNER TO ucap", "ALTER DATABASE portal OWNER TO portal"),
        (
            "ALTER TABLE records_record OWNER TO ucap; GRANT ALL ON records_record TO portal",
            "ALTER TABLE records_record OWNER TO portal",
        ),
    ],
    ids=["read-only", "another role's database", "another role's table"],
)
def test_a_database_that_cannot_take_a_new_day(servers, fault, repair):
    def apply(statement):
        servers.admin.execute(statement)
        servers.admin.execute("SELECT pg_reload_conf()")

    node = servers.node
    apply(fault)
    try:
        node.assert_reports_that_it_cannot_write()
        refused(node.fleet.ship(record_line(node.site.origin)), 503, "unavailable")
        if "OWNER" in fault:
            with pytest.raises(RuntimeError, match="UCAP_DATABASE_URL: the role portal"):
                node.portal.command("restored")
    finally:
        apply(repair)
    with worker(node):
        node.assert_recovers()
