import os
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.clients import Client, enroll, refused
from tests.support.services import ON_POSTGRESQL, postgresql, redis_server
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal, free_port

DIRECTORY = "/.well-known/http-message-signatures-directory"
SECRET = "s" * 32
embedded = pytest.mark.skipif(ON_POSTGRESQL, reason="the same in the run on SQLite")
production = pytest.mark.skipif(not ON_POSTGRESQL, reason="needs PostgreSQL and Redis")


def run(portal, *arguments):
    command = [sys.executable, "-m", "ucap_portal", *arguments]
    return subprocess.run(command, env=portal.environment, capture_output=True, text=True, timeout=120)


def assert_stops_naming(done, setting):
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert line.startswith(setting)
    assert "hunter2" not in line


def get(portal, path):
    return httpx.get(portal.url + path, trust_env=False, timeout=60)


@pytest.mark.slow
@embedded
@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("UCAP_BASE_URL", "http://portal.example"),
        ("UCAP_OPERATOR_URL", "https://bots.example/path"),
        ("UCAP_DATA_DIR", f"{os.devnull}/data"),
        ("UCAP_DATABASE_URL", "mysql://me:hunter2@127.0.0.1/ucap"),
        ("UCAP_DATABASE_URL", "postgresql://me:hunter2/x@127.0.0.1/ucap"),
        ("UCAP_DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/ucap"),
        ("UCAP_REDIS_URL", f"redis://:hunter2@127.0.0.1:{free_port()}"),
        ("UCAP_SECRET_KEY", "hunter2"),
        ("UCAP_EMAIL_URL", "smtp://me:hunter2/x@127.0.0.1"),
        ("UCAP_DNS_RESOLVERS", "127.0.0.1:dns"),
        ("UCAP_CA_BUNDLE", __file__),
        ("UCAP_TRUSTED_PROXIES", "10.0.0.0/33"),
        ("UCAP_RETENTION_DAYS", "0"),
        ("UCAP_LEASE_SECONDS", "5m"),
        ("UCAP_RATE_LIMIT_FACTOR", "nan"),
        ("UCAP_CONTACT_EMAIL", "nobody"),
    ],
    ids=lambda text: text if text.startswith("UCAP") else "",
)
def test_a_bad_setting_stops_the_server_with_one_line(tmp_path, setting, value):
    portal = Portal(tmp_path, **{"UCAP_SECRET_KEY": SECRET, setting: value})
    assert_stops_naming(run(portal, "serve", "--bind", portal.bind), setting)


@pytest.mark.slow
@embedded
@pytest.mark.parametrize(
    ("settings", "arguments", "named"),
    [
        ({"UCAP_DATABASE_URL": "postgresql://127.0.0.1:1/ucap"}, ["sweep"], "UCAP_SECRET_KEY"),
        ({"UCAP_BASE_URL": ""}, ["serve", "--bind", "0.0.0.0:8000"], "UCAP_BASE_URL"),
        ({}, ["serve", "--processes", "2"], "UCAP_REDIS_URL"),
        ({}, ["worker"], "UCAP_REDIS_URL"),
    ],
)
def test_a_missing_setting_is_named(tmp_path, settings, arguments, named):
    assert_stops_naming(run(Portal(tmp_path, **settings), *arguments), named)


@pytest.mark.slow
@embedded
def test_an_embedded_portal_is_private_single_and_survives_a_kill(tmp_path):
    portal = Portal(tmp_path)
    with portal.serving() as server:
        keys = get(portal, DIRECTORY).json()
        for path in [tmp_path / "data", *(tmp_path / "data").iterdir()]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
        assert_stops_naming(run(portal, "serve", "--bind", f"127.0.0.1:{free_port()}"), "UCAP_REDIS_URL")
        assert_stops_naming(run(Portal(tmp_path / "other"), "serve", "--bind", portal.bind), "UCAP_BIND")
        server.kill()

        def is_down():
            with suppress(httpx.TransportError):
                return not get(portal, "/healthz")
            return True

        eventually(is_down)
    with portal.serving() as server:
        assert get(portal, DIRECTORY).json() == keys
    assert server.returncode == 0
    assert "Traceback" not in portal.log.read_text()
    assert_stops_naming(run(Portal(tmp_path, UCAP_SECRET_KEY=SECRET), "sweep"), "UCAP_SECRET_KEY")


@embedded
def test_the_demo_holds_and_ignores_the_users_own_settings(tmp_path):
    """This is the end-to-end check of the loop in `make test`, so it is not marked slow."""
    portal = Portal(tmp_path, UCAP_DATABASE_URL="postgresql://127.0.0.1:1/real", PATH=str(tmp_path))
    done = run(portal, "demo", "--check")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "neither Chromium nor Chrome is installed\n\nThe loop held." in done.stdout
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
@production
def test_nodes_start_together_ride_out_a_redis_outage_and_agree_on_revocation(tmp_path):
    port = free_port()
    with postgresql() as create_database, NameServer() as dns, ExitStack() as nodes:
        portal = Portal(
            tmp_path,
            UCAP_DATABASE_URL=create_database(),
            UCAP_REDIS_URL=f"redis://127.0.0.1:{port}",
            UCAP_SECRET_KEY=SECRET,
            UCAP_DNS_RESOLVERS=dns.address,
        )
        stranger = Client(nodes.enter_context(httpx.Client(base_url=portal.url, trust_env=False, timeout=60)))
        with redis_server(port):
            nodes.enter_context(portal.running("worker"))
            nodes.enter_context(portal.serving("--processes", "2"))
            assert len(get(portal, DIRECTORY).json()["keys"]) == 1
            site = enroll(stranger, dns, "https://example.org")
        for response in (site.get("/origins"), get(portal, "/readyz")):
            refused(response, 503, "unavailable")
            assert "Retry-After" in response.headers
        with redis_server(port):
            eventually(lambda: site.get("/origins").is_success)
            site.wait_for_status(site.exclude(), "active")

            other_node = Portal(tmp_path, **portal.settings)
            with (
                other_node.serving(),
                httpx.Client(base_url=other_node.url, trust_env=False, timeout=60) as http,
            ):
                assert Client(http, site.token).get("/origins").is_success
                assert site.delete(f"/tokens/{site.token_uuid}").is_success
                refused(Client(http, site.token).get("/origins"), 401, "unauthenticated")


@pytest.mark.slow
def test_serving_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    """Any Django project's folder may have a package named `apps`."""
    (tmp_path / "apps").mkdir()
    (tmp_path / "apps" / "__init__.py").touch()
    monkeypatch.chdir(tmp_path)
    portal = Portal(tmp_path)
    portal.program = [Path(sys.executable).with_name("ucap-portal")]
    with portal.serving():
        assert httpx.get(f"{portal.url}/bot", trust_env=False, timeout=60).status_code == 200
