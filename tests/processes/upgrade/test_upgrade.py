"""What a released version stored opens with this one, and its SDK works with this portal."""

import json
import re
import secrets
import sys
from base64 import b32decode
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
import trustme
from django_otp.oath import totp

from tests.portal.webhooks.receiver import Receiver
from tests.processes.upgrade.stored_rows import find_changes, read_tables
from tests.support.clients import Client, Fleet, enroll, ok
from tests.support.forms import send_form
from tests.support.installing import ROOT, run_checked
from tests.support.mailbox import Mailbox
from tests.support.services import production_settings
from tests.support.waiting import eventually
from ucap import Crawler, Verifier
from ucap.documents import DIRECTORY_PATH
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal
from ucap_portal.demo.servers import start_servers

pytestmark = pytest.mark.full

STORE_SAMPLE = """
import msgspec
from ucap_portal.sample.month import fill
print(msgspec.json.encode(fill()).decode())
"""
# Killed with one finished request and one unfinished, neither of them shipped.
LEAVE_SPOOL = """
import os, sys
from ucap import Crawler
from ucap.crawler.spool import Spool
Spool.claim_sealed = lambda spool: iter(())
portal_url, fleet_token = sys.argv[1:]
with Crawler(portal_url, fleet_token, spool_dir="spool") as crawler:
    attempts = [crawler.prepare("GET", f"https://example.org/spooled/{number}") for number in range(2)]
    attempts[0].finish(status=200)
    print(*(attempt.request_uuid for attempt in attempts), flush=True)
    os._exit(0)
"""
LOAD_EVERY_ROW = """
from django.apps import apps
print(sum(len(list(model._default_manager.all())) for model in apps.get_models()))
"""
LEAVE_QUEUED = """
import json, uuid
from django.utils import timezone
from apps.crawlers.models import CrawlerClass
from apps.records.ingest import ingest
line = {"method": "GET", "url": "https://queued.example/", "timestamp": timezone.now().isoformat()}
lines = (json.dumps(line | {"request_uuid": str(uuid.uuid4())}) for _ in range(5))
assert ingest(CrawlerClass.objects.get(name="upgrade"), "\\n".join(lines).encode()).accepted == 5
"""
COUNT_REQUESTS = """
from apps.records.models import Arrival, Record
from apps.transparency.models import DailyTotal
waiting = sum(batch.size for batch in Arrival.objects.filter(counted=False))
print(sum(DailyTotal.objects.values_list("count", flat=True)), Record.objects.count() - waiting, end=" ")
"""
FINISH_UPGRADE = """
from datetime import UTC, datetime, timedelta
from django.db import connection
from apps.exclusions.tasks import find_breaches
from apps.records import store, tasks
from apps.records.models import Arrival, Record
span = store.Span("org.example.", datetime.now(UTC) - timedelta(days=30), datetime.now(UTC))
before = store.list_newest_records([span], None, 50, path_prefix="/page")
for job in (find_breaches, tasks.expire_records, tasks.index_records, tasks.index_records):
    job()
assert store.list_newest_records([span], None, 50, path_prefix="/page") == before != []
assert not Arrival.objects.exists()
names = connection.introspection.get_constraints(connection.cursor(), Record._meta.db_table)
print(*sorted(name for name in names if "record_by_" in name and "time" not in name), end=" ")
"""
RUN_DEMO = """
import sys
from ucap_portal.demo import portal, story
portal._COMMAND[:] = sys.argv[1:]
sys.exit(story.run(stay_open=False))
"""
CHECK_FORGERY = """
import sys
from datetime import UTC, datetime
from ucap.client import Client, Discovery, check_entries
from ucap.fetch import Fetcher
from ucap.logs import Entry
portal_url, token, uuid = sys.argv[1:]
client = Client(Discovery(Fetcher(local=True)).discover(portal_url), token)
for target in ("/forged", "/page"):
    entry = Entry(line=1, request_uuid=uuid, target=target, timestamp=datetime.now(UTC))
    print(*(finding.result for finding in check_entries([entry], [client])))
"""
SEND_WHAT_IS_ALLOWED = """
import sys
from ucap import Crawler, Excluded
portal_url, fleet_token, *paths = sys.argv[1:]
with Crawler(portal_url, fleet_token, spool_dir="spool") as crawler:
    for path in paths:
        try:
            crawler.prepare("GET", f"https://example.org{path}").finish(status=200)
            print(path)
        except Excluded:
            pass
"""
API_LISTS = ("/origins", "/tokens", "/requests", "/abuse-reports", "/exclusions", "/webhooks")
VOLATILE = {"last_used_at", "last_used_from"}


def assert_includes(new, old, path=""):
    """An answer may gain members, but keeps those that it had."""
    if isinstance(old, dict):
        for name in old.keys() - VOLATILE:
            assert name in new, f"{path}/{name}"
            assert_includes(new[name], old[name], f"{path}/{name}")
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        assert len(new) == len(old), path
        for index, item in enumerate(old):
            assert_includes(new[index], item, f"{path}/{index}")
    elif path.endswith("/permissions"):
        assert set(new) >= set(old), path
    else:
        assert new == old, path


@contextmanager
def serving_and_working(portal):
    with ExitStack() as stack:
        stack.enter_context(portal.serving())
        if "UCAP_REDIS_URL" in portal.settings:
            stack.enter_context(portal.running("worker"))
        yield


def sign_in(browser, path, email, password):
    return send_form(browser, browser.get(path), email=email, password=password)


def open_linked_pages(browser, start):
    """Follow links below `start`, to one page of each kind. Return how many pages opened."""
    waiting, kinds = [start], set()
    while waiting:
        path = waiting.pop()
        if (kind := re.sub(r"[0-9a-f-]{36}|\d+", "ID", path)) not in kinds:
            kinds.add(kind)
            page = browser.get(path)
            assert (page.status_code, page.url.path.startswith(start)) == (200, True), path
            waiting += re.findall(rf'href="({start}[^"?#]*)', page.text)
    return len(kinds)


def test_released_migrations_are_unchanged(release):
    released = list(release.source.glob("apps/*/migrations/0*.py"))
    assert released
    for path in released:
        assert (ROOT / path.relative_to(release.source)).read_text() == path.read_text()


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_stored_data_opens_whole(release, tmp_path, monkeypatch, database):
    # The released server imports from the current folder first.
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        dns, mailbox = stack.enter_context(NameServer()), stack.enter_context(Mailbox())
        (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "roots.pem")
        receiver = stack.enter_context(Receiver(authority, "hooks.example"))
        dns.publish("hooks.example", "A", "127.0.0.1")
        portal = Portal(
            tmp_path,
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_EMAIL_URL=mailbox.url,
            UCAP_CA_BUNDLE=str(tmp_path / "roots.pem"),
            UCAP_TRUSTED_NETWORKS="127.0.0.1",
            **(stack.enter_context(production_settings()) if database == "PostgreSQL" else {}),
        )
        http, owner, staff = (
            stack.enter_context(
                httpx.Client(base_url=portal.url, follow_redirects=True, trust_env=False, timeout=60)
            )
            for _ in range(3)
        )
        current_program, portal.program = portal.program, [release.scripts / "ucap-portal"]

        portal.command("sweep")
        sample = json.loads(portal.command("shell", "--no-imports", "--command", STORE_SAMPLE))
        fleet = Fleet(http, portal.command("crawler", "add", "upgrade"))
        with serving_and_working(portal):
            site = enroll(Client(http), dns, "https://example.org")
            child = site.create_child_token(name="logs", permissions=["requests:read"])
            record = fleet.crawl(f"{site.origin}/page?key=s3cret", source_ip="192.0.2.40", status=200)
            report_body = {"request_uuids": [record], "type": "other", "report_message": "Too fast"}
            report = ok(site.post("/abuse-reports", report_body, key=(key := secrets.token_hex(8))), 201)
            site.wait_for_status(site.exclude("/private"), "active")
            _, webhook_secret = receiver.subscribe(site)
            answers = {path: site.list_all(path) for path in API_LISTS}
            directory = http.get(DIRECTORY_PATH).json()
            home = sign_in(owner, "/portal", sample["site_administrator"], sample["password"]).url.path
            send_form(owner, owner.get(f"{home}settings/notifications"), topics="ownership")
            log = {"file": sample["access_log"].encode()}
            log_check = send_form(owner, owner.get(f"{home}log-checks"), files=log).url
            eventually(lambda: "Recognised but different (1)" in owner.get(log_check).text, timeout=60)
            python = release.scripts / "python"
            spooled = run_checked(python, "-c", LEAVE_SPOOL, portal.url, fleet.token, cwd=tmp_path).split()
        # With no worker to count them, these are still queued at the upgrade.
        portal.command("shell", "--no-imports", "--command", LEAVE_QUEUED)
        before = read_tables(portal)
        assert before["records_arrival"]
        assert before["webhooks_mailchoice"]

        portal.program = current_program
        portal.command("migrate")
        assert find_changes(before, read_tables(portal)) == set()
        printed = portal.command("shell", "--no-imports", "--command", COUNT_REQUESTS + LOAD_EVERY_ROW)
        in_totals, records, rows = map(int, printed.split())
        assert rows > 5000
        assert in_totals == records > 0

        with serving_and_working(portal):
            assert_includes({path: site.list_all(path) for path in API_LISTS}, answers)
            assert_includes(ok(site.post("/abuse-reports", report_body, key=key), 201), report)
            line = {"request_uuid": record, "url": "/page?key=s3cret"}
            checked = child.check(line, line | {"url": "/page?key=other"})
            assert [each["result"] for each in checked] == ["verified", "mismatch"]

            # The released SDK knows neither limits nor patterns, so it must keep away from both.
            site.exclude("/slow", action="limit", requests_per_minute=1)
            site.exclude(scope={"type": "pattern", "pattern": "/docs/*.pdf$"})
            paths = ["/slow/1", "/slow/2", "/docs/a.pdf", "/open"]
            folder = tmp_path / "released crawler"
            folder.mkdir()
            sent = run_checked(
                python, "-c", SEND_WHAT_IS_ALLOWED, portal.url, fleet.token, *paths, cwd=folder
            )
            assert sent.split() == ["/open"]

            # The released client must not take a mismatch that names no field for a match.
            early = fleet.crawl("https://early.example/page")
            token = enroll(Client(http), dns, "https://early.example").token
            said = run_checked(python, "-c", CHECK_FORGERY, portal.url, token, early, cwd=tmp_path)
            assert said.split() == ["withheld", "verified"]

            with Crawler(portal.url, fleet.token, spool_dir=tmp_path / "spool") as crawler:
                assert not crawler.allows(f"{site.origin}/private")
                attempt = crawler.prepare("GET", f"{site.origin}/after")
                attempt.finish(status=200)
            verifier = Verifier(directories={"https://localhost": directory})
            assert verifier.verify("GET", attempt.url, attempt.headers).outcome == "verified"
            assert [ok(site.get(f"/requests/{uuid}"))["status"] for uuid in spooled] == [200, None]

            site.report(*spooled)
            assert receiver.wait_for("case.opened").verified(webhook_secret)

            choices = owner.get(f"{home}settings/notifications").text
            assert re.findall(r'name="topics" value="(\w+)"[^>]* checked', choices) == ["ownership"]
            assert owner.get(log_check).url == log_check
            assert open_linked_pages(owner, home) > 20
            asked = sign_in(staff, "/staff/", sample["staff"], sample["password"])
            # The next code, since setting the authenticator up may have used the current one.
            send_form(staff, asked, code=f"{totp(b32decode(sample['authenticator_key']), drift=1):06}")
            assert open_linked_pages(staff, "/staff/") > 30
            for search in ({"path_prefix": "/page"}, {"source_ip": "192.0.2.40"}):
                assert [row["request_uuid"] for row in site.list_all("/requests", **search)] == [record]

        # The first run builds the new indexes, and the second drops the old ones.
        printed = portal.command("shell", "--no-imports", "--command", FINISH_UPGRADE + COUNT_REQUESTS)
        *indexes, in_totals, records = printed.split()
        assert indexes == [f"record_by_{key}" for key in ("address", "domain", "path", "site")]
        assert in_totals == records


def test_the_released_sdk_holds_the_loop_with_this_portal(release, tmp_path):
    """The released demo signs, verifies, enrolls, reports and excludes, and checks each step."""
    current_portal = Path(sys.executable).with_name("ucap-portal")
    assert "The loop held." in run_checked(
        release.scripts / "python", "-c", RUN_DEMO, current_portal, cwd=tmp_path
    )


def test_the_released_command_works_with_this_portal(release, tmp_path):
    with (
        start_servers() as stage,
        httpx.Client(base_url=stage.portal.url, trust_env=False, timeout=60) as http,
    ):
        stage.authority.cert_pem.write_to_path(tmp_path / "roots.pem")
        variables = {"UCAP_CONFIG_DIR": str(tmp_path), "UCAP_LOCAL": "1", "UCAP_CA_BUNDLE": "roots.pem"}

        def ucap(arguments, status=0):
            script = f'"$0" {arguments} --json; test $? = {status}'
            printed = run_checked("sh", "-c", script, release.scripts / "ucap", cwd=tmp_path, **variables)
            return json.loads(printed.splitlines()[-1])

        command = f"enroll example.org -o {stage.operator.origin} --email admin@example.org"
        challenge = ucap(command, status=4)["challenge"]
        stage.dns.publish(challenge["name"], "TXT", challenge["value"])
        ucap(f"{command} --wait 60")
        record = Fleet(http, stage.portal.command("crawler", "add", "search")).crawl("https://example.org/a")
        assert ucap(f"verify {record} --method GET")["result"] == "verified"
        assert ucap(f"report {record} --type excessive_rate")["status"] == "received"
        assert ucap("exclude https://example.org/private")["scope"]["path"] == "/private"
