"""Backs up and restores with the manual's own commands, while a crawler keeps running."""

import os
import stat
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support.clients import Client, Fleet, enroll, ok, refused
from tests.support.examples import block_with
from tests.support.mailbox import Mailbox
from tests.support.services import create_database, find_program, postgresql_server, redis_server
from tests.support.waiting import eventually
from ucap import Crawler
from ucap.documents import DIRECTORY_PATH
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

pytestmark = pytest.mark.full

LEASE_SECONDS = 3


def documented_commands(database):
    """The manual's two scripts for this database: how to back up, and how to restore."""
    markers = {"PostgreSQL": ("pg_dump", "pg_restore"), "embedded": ("ucap-portal backup", "mv ucap-data")}
    return [block_with("operators/backups.md", marker) for marker in markers[database]]


@contextmanager
def at_work(portal):
    with ExitStack() as stack:
        if "UCAP_REDIS_URL" in portal.settings:
            stack.enter_context(portal.running("worker"))
        stack.enter_context(portal.serving())
        yield


@pytest.mark.requirement("EXC-3")
@pytest.mark.parametrize("database", ["embedded", "PostgreSQL"])
def test_a_restore_to_a_version_older_than_the_fleets(tmp_path, database):
    with ExitStack() as stack:
        dns, mailbox = stack.enter_context(NameServer()), stack.enter_context(Mailbox())
        portal = Portal(
            tmp_path,
            UCAP_DATA_DIR=str(tmp_path / "ucap-data"),
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_EMAIL_URL=mailbox.url,
            UCAP_LEASE_SECONDS=str(LEASE_SECONDS),
            PATH=f"{Path(sys.executable).parent}:{Path(find_program('initdb')).parent}:{os.environ['PATH']}",
        )
        if database == "PostgreSQL":
            server = stack.enter_context(postgresql_server("-c", "fsync=off"))
            # As on most servers, the portal's role owns its database, and a superuser restores it.
            url = create_database(server, "ucap")
            with psycopg.connect(url, autocommit=True) as db:
                db.execute("CREATE ROLE postgres SUPERUSER LOGIN")
            with psycopg.connect(url, user="postgres", autocommit=True) as db:
                db.execute("ALTER ROLE ucap RENAME TO first; CREATE ROLE ucap LOGIN")
                db.execute("ALTER DATABASE ucap OWNER TO ucap")
            portal.settings |= {
                "UCAP_DATABASE_URL": url,
                "UCAP_REDIS_URL": stack.enter_context(redis_server()),
                "UCAP_SECRET_KEY": "s" * 32,
                "PGHOST": "127.0.0.1",
                "PGPORT": str(server.port),
                "PGUSER": "postgres",
            }
        back_up, restore = (["sh", "-ec", script] for script in documented_commands(database))
        http = stack.enter_context(httpx.Client(base_url=portal.url, trust_env=False, timeout=30))
        fleet = Fleet(http, portal.command("crawler", "add", "search"))

        with at_work(portal):
            site = enroll(Client(http), dns, "https://example.org")
            crawler = stack.enter_context(Crawler(portal.url, fleet.token, spool_dir=tmp_path / "spool"))
            record, keys = fleet.crawl(site.origin), http.get(DIRECTORY_PATH).json()
            report = site.report(record)
            site.wait_for_status(kept := site.exclude("/kept"), "active")
            subprocess.run(back_up, cwd=tmp_path, env=portal.environment, check=True)
            site.wait_for_status(lost := site.exclude("/lost"), "active")

        restored_at = datetime.now(UTC)
        subprocess.run(restore, cwd=tmp_path, env=portal.environment, check=True)

        with at_work(portal):
            # This takes the version that the lost exclusion had, which the crawler has acknowledged.
            site.wait_for_status(site.exclude("/new"), "active")
            eventually(lambda: crawler.allows(f"{site.origin}/lost"))
            assert not crawler.allows(f"{site.origin}/new")
            assert not crawler.allows(f"{site.origin}/kept")
            site.wait_for_status(kept, "active")
            active_again_at = datetime.fromisoformat(ok(site.get(kept))["updated_at"])
            assert active_again_at >= restored_at + timedelta(seconds=LEASE_SECONDS - 1)
            refused(site.get(lost), 404, "not_found")
            mailbox.wait_for(site.email, "check your exclusions")

            assert site.status(report) == "received"
            assert http.get(DIRECTORY_PATH).json() == keys
            for request_uuid in (record, fleet.crawl(site.origin)):
                assert ok(site.get(f"/requests/{request_uuid}"))["verified"]
            # The first record of a day needs a new partition.
            fleet.crawl(site.origin, datetime.now(UTC) - timedelta(days=2))
            crawler.close()

        if database == "PostgreSQL":
            with (
                psycopg.connect(portal.settings["UCAP_DATABASE_URL"]) as db,
                pytest.raises(psycopg.Error, match="append"),
            ):
                db.execute("DELETE FROM records_record")
        else:
            backup = tmp_path / "ucap-backup"
            assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (backup, *backup.iterdir()))
            with pytest.raises(RuntimeError, match="exists"):
                portal.command("backup", str(backup))
