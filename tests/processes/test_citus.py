"""`ucap-portal records distribute`, and the manual's other steps, on a real Citus cluster."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import httpx
import psycopg
import pytest

from tests.processes.deployment import PATIENCE, replaced
from tests.support import citus
from tests.support.clients import Client, Fleet, enroll, ok, record_line, refused
from tests.support.examples import block_with
from tests.support.services import find_program, postgresql, redis_server
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

pytestmark = pytest.mark.full

MANUAL, BACKUPS = "operators/citus.md", "operators/backups.md"
ORIGIN = "https://example.org"
RECORD_TESTS = ["tests/portal/records", "tests/portal/privacy"]
LATER_MIGRATION = """
from django.db import connection, migrations, models
from django.db.migrations.loader import MigrationLoader
migration = migrations.Migration("later", "records")
migration.operations = [
    migrations.AddField("record", "region", models.TextField(db_default="eu")),
    migrations.AddIndex("record", models.Index(fields=["region"], name="record_by_region")),
]
with connection.schema_editor() as editor:
    migration.apply(MigrationLoader(connection).project_state(), editor)
"""


def ago(**period):
    return datetime.now(UTC) - timedelta(**period)


def assert_refuses(portal, message, *options):
    with pytest.raises(RuntimeError, match=f"failed: CommandError: .*{message}"):
        portal.command("records", "distribute", *options)


def test_sqlite_is_refused(tmp_path):
    assert_refuses(Portal(tmp_path), "not on SQLite")


def test_a_database_without_the_extension_is_refused(tmp_path):
    with postgresql() as create_database:
        portal = Portal(tmp_path, UCAP_DATABASE_URL=create_database(), UCAP_SECRET_KEY="s" * 32)
        assert_refuses(portal, "does not have the Citus extension")


@citus.required
def test_an_unfinished_cluster_is_refused_with_what_it_lacks(tmp_path):
    with citus.cluster(workers=0) as cluster:
        portal = Portal(tmp_path, UCAP_DATABASE_URL=cluster.url, UCAP_SECRET_KEY="s" * 32)
        assert_refuses(portal, "no worker nodes")
        node = cluster.add_worker()
        assert_refuses(portal, "from 1 to", "--shards", "0")
        node.stop()
        assert_refuses(portal, f"127.0.0.1:{node.port} cannot be reached")
        node.command.append("--wal_level=replica")
        node.start()
        cluster.await_node(node)
        assert_refuses(portal, f"127.0.0.1:{node.port} needs the setting wal_level = logical")
        assert cluster.run("SELECT * FROM pg_dist_partition") == []


@citus.required
def test_the_record_tests_pass_on_a_cluster():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "not full", *RECORD_TESTS],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TEST_SERVICES": "citus"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]


class Deployment:
    """A portal that began on one PostgreSQL, and the ids of all the records that it has acknowledged."""

    def __init__(self, stack, folder):
        self.cluster, self.folder, dns = citus.Cluster(stack), folder, stack.enter_context(NameServer())
        # As on most servers, the portal's role owns its database and is no superuser.
        self.cluster.run("CREATE ROLE portal LOGIN")
        self.cluster.run("ALTER DATABASE ucap OWNER TO portal")
        self.portal = Portal(
            folder,
            UCAP_DATABASE_URL=self.cluster.url.replace("ucap@", "portal@"),
            UCAP_REDIS_URL=stack.enter_context(redis_server()),
            UCAP_SECRET_KEY="s" * 32,
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_RATE_LIMIT_FACTOR="1000",
            PATH=f"{Path(sys.executable).parent}:{Path(find_program('initdb')).parent}:{os.environ['PATH']}",
            PGHOST="127.0.0.1",
            PGPORT=str(self.cluster.coordinator.port),
            PGUSER="ucap",
        )
        http = stack.enter_context(httpx.Client(base_url=self.portal.url, trust_env=False, timeout=PATIENCE))
        self.fleet = Fleet(http, self.portal.command("crawler", "add", "search"))
        self.portal.command("staff", "add", "lead@example.net")
        self.staff = Client(http, self.portal.command("staff", "token", "lead@example.net"), "/staff/api")
        self.processes = stack.enter_context(ExitStack())
        self.start()
        self.site = enroll(Client(http), dns, ORIGIN)
        self.cluster.run("UPDATE tenants_claim SET created_at = now() - interval '100 days'")
        self.stored, self.expired = [], []

    def start(self):
        self.processes.enter_context(self.portal.running("worker"))
        self.processes.enter_context(self.portal.serving())

    def ship(self, at=None):
        """Ship a batch as a crawler does, until it is acknowledged, and return its ids."""
        lines, key = [record_line(f"{ORIGIN}/pages/{n}", at) for n in range(40)], str(uuid4())

        def send():
            reply = self.fleet.ship(*lines, key=key)
            return reply.status_code != 503 and ok(reply)

        assert eventually(send, PATIENCE, interval=0.2) == {"accepted": len(lines), "rejected": []}
        uuids = [line["request_uuid"] for line in lines]
        (self.expired if at and at < ago(days=30) else self.stored).extend(uuids)
        return uuids

    @contextmanager
    def shipping(self):
        """Ship batches and look their records up, for as long as the block runs."""
        done, before = threading.Event(), len(self.stored)

        def keep_shipping():
            while not done.wait(0.5):
                assert self.site.get(f"/requests/{self.ship()[0]}").status_code in (200, 503)

        with ThreadPoolExecutor() as threads:
            running = threads.submit(keep_shipping)
            try:
                yield
            finally:
                done.set()
            running.result()
        assert len(self.stored) > before

    def distribute(self):
        def run_unless_busy():
            try:
                return self.portal.command("records", "distribute", "--shards", "6")
            except RuntimeError as error:
                # The worker may be packing a day's indexes.
                if "Try again later" not in str(error):
                    raise

        return eventually(run_unless_busy, PATIENCE)

    def run_script(self, script, **variables):
        environment = self.portal.environment | variables
        subprocess.run(["sh", "-ec", script], cwd=self.folder, env=environment, check=True)

    def connect_nodes(self):
        """Run the manual's SQL, which names the coordinator and two worker nodes, and add any others."""
        cluster = self.cluster
        nodes = zip(
            ("postgresql", "records1", "records2"), (cluster.coordinator, *cluster.workers), strict=False
        )
        addresses = {f"'{name}', 5432": f"'127.0.0.1', {node.port}" for name, node in nodes}
        for statement in replaced(block_with(MANUAL, "citus_add_node"), addresses).splitlines():
            cluster.run(statement)
        for node in cluster.workers[2:]:
            cluster.add_node(node)
        cluster.allow_output_plugin()

    def count_rows_on_disk(self, node, table):
        """Count the rows in a node's own shards, which Citus hides unless it is asked."""
        with psycopg.connect(node.url, options="-c citus.show_shards_for_app_name_prefixes=*") as database:
            shards = f"SELECT relname FROM pg_class WHERE relkind = 'r' AND relname ~ '^{table}_\\d+_\\d+$'"
            names = database.execute(shards).fetchall()
            return sum(database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for (name,) in names)

    def assert_whole(self):
        """Each record is served once, and is on the disk of exactly one worker node."""
        listed = [row["request_uuid"] for row in self.site.list_all("/requests", limit=300)]
        assert sorted(listed) == sorted(self.stored)
        checked = self.site.check(*({"request_uuid": uuid} for uuid in self.stored[:50] + self.expired))
        assert [row["result"] for row in checked] == ["verified"] * 50 + ["expired"] * len(self.expired)
        for table, uuids in (("records_record", self.stored), ("records_tombstone", self.expired)):
            counts = [self.count_rows_on_disk(node, table) for node in self.cluster.workers]
            assert sum(counts) == len(uuids)
            assert all(counts)
            assert self.count_rows_on_disk(self.cluster.coordinator, table) == 0
            for change in (f"DELETE FROM {table}", f"UPDATE {table} SET site = ''", f"TRUNCATE {table}"):
                with pytest.raises(psycopg.IntegrityError, match="append-only"):
                    self.cluster.run(change)
        assert "Unhandled error" not in self.portal.log.read_text()


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A deployment whose records and tombstones were distributed while more arrived."""
    with ExitStack() as stack:
        deployment = Deployment(stack, tmp_path_factory.mktemp("citus"))
        cluster = deployment.cluster
        for days in (0, 1, 3, 40):
            deployment.ship(ago(days=days))
        deployment.portal.command("sweep")

        cluster.start_worker()
        last = cluster.start_worker()
        deployment.connect_nodes()
        with deployment.shipping():
            assert deployment.distribute() == f"127.0.0.1:{last.port} holds 3 shards."
        yield deployment


@citus.required
def test_a_move_loses_nothing_and_may_be_repeated(moved):
    moved.assert_whole()
    moved.distribute()
    moved.assert_whole()
    assert_refuses(moved.portal, "already have 6 shards", "--shards", "7")


@citus.required
def test_new_days_are_stored_packed_and_expired(moved):
    moved.ship(day := ago(days=5))
    moved.ship(ago(days=41))
    moved.portal.command("sweep")
    comment = f"SELECT obj_description('records_record_{day:%Y%m%d}'::regclass)"
    eventually(lambda: moved.cluster.run(comment) == [("packed",)], PATIENCE)
    moved.assert_whole()


@citus.required
def test_a_slow_worker_node_is_waited_for(moved):
    # The worker node is silent for longer than the portal waits before it asks whether the server is working.
    slow = "SELECT pg_sleep(3) FROM records_record WHERE request_uuid = %s"
    script = f"from django.db import connection; connection.cursor().execute({slow!r}, [{moved.stored[0]!r}])"
    assert moved.portal.command("shell", "--command", f"{script}; print('answered')") == "answered"


@citus.required
def test_a_node_that_is_down_gives_503_and_stops_no_exclusion(moved):
    node, uuids = moved.cluster.workers[0], moved.ship()
    node.stop(signal.SIGQUIT)
    try:
        assert {moved.site.get(f"/requests/{uuid}").status_code for uuid in uuids} == {200, 503}
        refused(moved.site.get("/requests"), 503, "unavailable")
        refused(moved.fleet.ship(*(record_line(ORIGIN) for _ in range(40))), 503, "unavailable")
        ok(moved.site.http.get("/readyz"))
        instance, exclusion = moved.fleet.instance(), moved.site.exclude("/private")
        instance.acknowledge()
        moved.site.wait_for_status(exclusion, "active")
    finally:
        node.start()
        moved.cluster.await_node(node)
    moved.ship()
    moved.assert_whole()


@citus.required
def test_an_added_node_gets_its_share(moved):
    node = moved.cluster.add_worker()
    with moved.shipping():
        assert moved.distribute() == f"127.0.0.1:{node.port} holds 2 shards."
    moved.assert_whole()
    for uuid in moved.stored[:20]:
        assert moved.staff.post("/redactions", {"request_uuid": uuid}).is_success
    assert moved.cluster.run("SELECT count(*) FROM records_record WHERE target_hash = ''") == [(20,)]


@citus.required
def test_a_later_migration_reaches_every_shard(moved):
    moved.portal.command("shell", "--command", LATER_MIGRATION)
    moved.ship(ago(days=6))
    assert moved.cluster.run("SELECT region, count(*) FROM records_record GROUP BY 1") == [
        ("eu", len(moved.stored))
    ]
    moved.assert_whole()


@citus.required
def test_a_backup_is_restored(moved):
    moved.run_script(block_with(BACKUPS, "pg_dump"))
    kept, lost = list(moved.stored), moved.ship()
    moved.processes.close()
    moved.run_script(replaced(block_with(BACKUPS, "pg_restore"), {"--owner=ucap": "--owner=portal"}))
    for node in moved.cluster.workers:
        moved.run_script(block_with(MANUAL, "dropdb"), PGPORT=str(node.port))
    moved.connect_nodes()
    moved.distribute()
    moved.stored = kept
    moved.start()
    refused(moved.site.get(f"/requests/{lost[0]}"), 404, "not_found")
    moved.ship(ago(days=7))
    moved.assert_whole()
