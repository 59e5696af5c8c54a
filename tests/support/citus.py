"""A throwaway Citus cluster on loopback, with the server options of `docker/compose.citus.yaml`."""

import secrets
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
import yaml

from tests.support.services import create_database, find_program, postgresql_server, redis_server
from tests.support.waiting import eventually
from ucap_portal.demo.portal import Portal

OVERRIDE = Path(__file__).parents[2] / "docker/compose.citus.yaml"
NOT_INSTALLED = "the Citus extension is not installed: see docs/contributing/README.md"
# Two to each worker node. More would only make each new day's partition slower to create.
TEST_SHARDS = 4


def is_installed():
    try:
        shared = subprocess.check_output([find_program("pg_config"), "--sharedir"], text=True)
    except AssertionError:
        return False
    return Path(shared.strip(), "extension/citus.control").exists()


required = pytest.mark.skipif(not is_installed(), reason=NOT_INSTALLED)


class Cluster:
    """A coordinator and its worker nodes. Each is a `Service` with a `port`, and has the database `ucap`."""

    def __init__(self, stack, durable=False):
        self._stack = stack
        documented = yaml.safe_load(OVERRIDE.read_text())["services"]["postgresql"]["command"][1:]
        self._options = [*documented, "--citus.local_hostname=127.0.0.1", f"--fsync={durable}"]
        self.coordinator, self.workers = self.start_node(), []
        self.url = self.coordinator.url

    def start_node(self):
        node = self._stack.enter_context(postgresql_server(*self._options))
        node.url = create_database(node, "ucap")
        return node

    def run(self, sql, values=None, node=None):
        """Run a statement on the coordinator or another node, and return its rows."""
        with psycopg.connect((node or self.coordinator).url, autocommit=True) as database:
            cursor = database.execute(sql, values)
            return cursor.fetchall() if cursor.description else []

    def create_extension(self):
        self.run("CREATE EXTENSION citus")
        self.run("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [self.coordinator.port])
        self.allow_output_plugin()

    def allow_output_plugin(self):
        if self.run("SELECT 1 FROM pg_settings WHERE name = 'output_plugin_libraries'"):
            self.run("ALTER SYSTEM SET output_plugin_libraries = pgoutput, citus")
            self.run("SELECT pg_reload_conf()")

    def await_node(self, node):
        def answers():
            with suppress(psycopg.OperationalError):
                return self.run("SELECT 1", node=node)

        eventually(answers, timeout=60)

    def start_worker(self):
        """Start a worker node, which the coordinator does not know yet."""
        self.workers.append(node := self.start_node())
        self.run("CREATE EXTENSION citus", node=node)
        return node

    def add_node(self, node):
        self.run("SELECT citus_add_node('127.0.0.1', %s)", [node.port])

    def add_worker(self):
        self.add_node(node := self.start_worker())
        return node


@contextmanager
def cluster(workers=2, durable=False):
    """Run a cluster that is ready for `ucap-portal records distribute`."""
    with ExitStack() as stack:
        started = Cluster(stack, durable)
        started.create_extension()
        for _ in range(workers):
            started.add_worker()
        yield started


@contextmanager
def production_settings():
    """Run Redis, and a cluster whose records are distributed. Yield the portal's settings for them."""
    with cluster() as started, redis_server() as redis_url, tempfile.TemporaryDirectory() as folder:
        settings = {
            "UCAP_DATABASE_URL": started.url,
            "UCAP_REDIS_URL": redis_url,
            "UCAP_SECRET_KEY": secrets.token_hex(32),
        }
        Portal(Path(folder), **settings).command("records", "distribute", "--shards", str(TEST_SHARDS))
        yield settings
