"""Throwaway PostgreSQL and Redis servers on free loopback ports."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from tests.support.waiting import eventually
from ucap_portal.demo.portal import free_port

# `make test-full` runs the same tests again with TEST_SERVICES=postgresql, and some with citus.
ON_CITUS = os.environ.get("TEST_SERVICES") == "citus"
ON_POSTGRESQL = os.environ.get("TEST_SERVICES") == "postgresql" or ON_CITUS


def find_program(name):
    """Return the path of an installed program, looking also where Debian puts servers.

    TEST_POSTGRESQL_BIN names the folder of another PostgreSQL, such as one that has Citus.
    """
    debian = map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
    folders = [os.environ.get("TEST_POSTGRESQL_BIN"), *debian, os.environ["PATH"], "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    assert found, f"{name} is not installed: see docs/contributing/README.md"
    return found


class Service:
    """A process that a test can stop and start again."""

    def __init__(self, command, stop=signal.SIGTERM, **options):
        self.command, self._stop = command, stop
        self._options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self.command, **self._options)

    def stop(self, how=None):
        self.process.send_signal(how or self._stop)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()


@contextmanager
def running_process(command, **options):
    with Service(command, **options) as service:
        yield service.process


@contextmanager
def postgresql_server(*options):
    """Run PostgreSQL in a temporary folder, and yield the `Service`, with its `port`."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="ucap-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)
        # A collation that ignores punctuation, as most servers have, so that key ranges are really tested.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-u-ka-shifted"]
        initdb = [find_program("initdb"), "-D", folder, "-U", "ucap", "-A", "trust", "--no-sync", *locale]
        subprocess.run(initdb, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        port = free_port()
        command = [find_program("postgres"), "-D", folder, "-k", folder, "-h", "127.0.0.1", "-p", str(port)]
        # A Citus node is also a client, which looks for certificates in its home.
        process = {"user": user, "cwd": folder, "env": os.environ | {"HOME": folder}}
        with Service([*command, *options], stop=signal.SIGINT, **process) as server:
            server.port = port
            yield server


def create_database(server, name=None):
    """Create a database as soon as the server accepts connections, and return its URL."""
    name, address = name or f"ucap_{secrets.token_hex(4)}", f"postgresql://ucap@127.0.0.1:{server.port}"

    def create():
        with (
            suppress(psycopg.OperationalError),
            psycopg.connect(f"{address}/postgres", autocommit=True) as db,
        ):
            db.execute(f"CREATE DATABASE {name}")
            return f"{address}/{name}"

    return eventually(create, timeout=60)


@contextmanager
def postgresql(durable=False):
    """Run PostgreSQL, and yield a function that creates a database and returns its URL."""
    with postgresql_server(*([] if durable else ["-c", "fsync=off"])) as server:
        yield lambda: create_database(server)


@contextmanager
def redis_server(port=None):
    """Run Redis, and yield its URL."""
    port = port or free_port()
    url = f"redis://127.0.0.1:{port}/0"

    def answers():
        with suppress(redis.ConnectionError), redis.Redis.from_url(url) as client:
            return client.ping()

    with Service([find_program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]):
        eventually(answers)
        yield url


@contextmanager
def production_settings():
    """Run PostgreSQL and Redis, and yield the portal's settings for them."""
    with postgresql() as create_database, redis_server() as redis_url:
        yield {
            "UCAP_DATABASE_URL": create_database(),
            "UCAP_REDIS_URL": redis_url,
            "UCAP_SECRET_KEY": secrets.token_hex(32),
        }
