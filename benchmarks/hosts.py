"""Lists, searches, Traffic and log checks for a domain with 50,000 hosts, beside the release."""

import os
import random
import sqlite3
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from lxml import html

from benchmarks import crawl
from benchmarks.harness import seconds, sized
from benchmarks.servers import ORIGIN, RELEASE, Deployment, deployed, released
from tests.support import clients
from tests.support.services import postgresql
from tests.support.waiting import eventually

HOSTS, RECORDS, DAYS = 50_000, 60_000, 3
# The cost of a line is flat, so a sample stands for the largest log. The release is too slow for more.
LINES = {"ours": 10_000, RELEASE: 3000}
LINES_OF_MANY_HOSTS_WITHOUT_IDS = {"ours": 10_000, RELEASE: 300}
LINES_WITHOUT_HOST_OR_ID = {"ours": 10_000, RELEASE: 5}
CALLS = {"ours": 7, RELEASE: 1}
LARGEST_LOG = 100_000
_AGENT = "SearchBot/1.0"
_QUERIES = {
    "API: list": "/ucap/v1/requests",
    "API: a rare path": "/ucap/v1/requests?path_prefix=/articles/4321",
    "API: an address": "/ucap/v1/requests?source_ip=192.0.2.7",
    "page: list": "traffic/requests",
    "page: a common path": "traffic/requests?path_prefix=/robots.txt",
    "page: Traffic, 30 days": "traffic?days=30",
    "page: Traffic, today": "traffic?days=1",
}
# Both versions can run this. It gives the first claim 100 days, makes the second a domain's, and signs in.
_PREPARE = """
from datetime import timedelta
from django.conf import settings
from django.test import Client
from django.utils import timezone
from apps.accounts.models import User
from apps.tenants.models import Claim, Membership
Claim.objects.filter(site="org.platform./").update(site="org.platform.")
Claim.objects.update(created_at=timezone.now() - timedelta(days=100))
user, browser = User.objects.create(email="owner@people.example"), Client()
tenants = [Claim.objects.get(site=site).tenant for site in ("org.example./", "org.platform.")]
for tenant in tenants:
    Membership.objects.create(tenant=tenant, user=user, role="owner")
browser.force_login(user)
print(settings.SESSION_COOKIE_NAME, browser.session.session_key, *(tenant.pk for tenant in tenants))
"""


def run() -> None:
    many = _crawl(sized(RECORDS), lambda number: f"https://user{number % sized(HOSTS)}.platform.org")
    one = _crawl(sized(LINES["ours"]), lambda number: ORIGIN)
    with postgresql() as create_database, released() as release:
        for title, database in (("SQLite", None), ("PostgreSQL", create_database)):
            results = []
            for version, program in (("ours", ()), (RELEASE, release)):
                with deployed(database, program) as deployment:
                    results.append(_measure(deployment, version, many, one[-sized(LINES[version]) :]))
            print(f"\n{len(many):,} records over {sized(HOSTS):,} hosts, on {title}")
            print(f"  {'':<62}{'ours':>8}{RELEASE:>10}")
            for name, ours in results[0].items():
                theirs = results[1][name]
                print(f"  {name:<62}{ours:8,.1f}{theirs:10,.1f}{theirs / ours:9,.1f}x", flush=True)


def _crawl(count: int, get_origin: Callable[[int], str]) -> list[dict]:
    """Requests at an even pace over the last days. A tenth are for robots.txt."""
    chance, start = random.Random(1), datetime.now(UTC) - timedelta(days=DAYS)
    return [
        clients.record_line(
            get_origin(number)
            + (f"/articles/{number}" + "?page=2" * (number % 3 == 0) if number % 10 else "/robots.txt"),
            start + timedelta(days=DAYS) * number / count,
            source_ip=f"192.0.2.{chance.randrange(1, crawl.ADDRESSES)}",
            status=200,
        )
        for number in range(count)
    ]


def _measure(deployment: Deployment, version: str, many: list[dict], one: list[dict]) -> dict[str, float]:
    platform = clients.enroll(deployment.stranger, deployment.dns, "https://platform.org")
    # Another organisation holds one of the domain's hosts.
    clients.enroll(deployment.stranger, deployment.dns, "https://user3.platform.org")
    cookie, session, small, large = deployment.portal.command("shell", "--command", _PREPARE).split()
    fleet, lines = deployment.connect(deployment.fleet), many + one
    for start in range(0, len(lines), crawl.BATCH):
        crawl.ship(fleet, crawl.ndjson(lines[start : start + crawl.BATCH]))
    # This counts the records and sums the domain at once, as the worker would within minutes.
    for _ in range(2 if version == "ours" else 1):
        deployment.portal.command("sweep")

    results = {}
    with (
        httpx.Client(
            base_url=deployment.portal.url, cookies={cookie: session}, trust_env=False, timeout=600
        ) as browser,
        _open_database(deployment) as database,
    ):
        if "UCAP_DATABASE_URL" in deployment.portal.settings:
            database.execute("ANALYZE")
        api = deployment.connect(platform)
        browser.get(f"/o/{large}/log-checks").raise_for_status()
        for name, path in _QUERIES.items():
            call = (
                partial(api.call, path)
                if path.startswith("/")
                else partial(_open, browser, f"/o/{large}/{path}")
            )
            results[f"{name}, ms"] = 1000 * statistics.median(seconds(call) for _ in range(CALLS[version]))

        own = [line for line in many if "//user3." not in line["url"]]
        for name, tenant, sample, has_ids, has_hosts in (
            ("one host, with ids", small, one, True, False),
            ("one host, no ids", small, one, False, False),
            ("many hosts, with ids", large, own[-sized(LINES[version]) :], True, True),
            (
                "many hosts, no ids",
                large,
                own[-sized(LINES_OF_MANY_HOSTS_WITHOUT_IDS[version]) :],
                False,
                True,
            ),
            (
                "many hosts, not logged, no ids",
                large,
                own[-sized(LINES_WITHOUT_HOST_OR_ID[version]) :],
                False,
                False,
            ),
        ):
            log = "\n".join(_log_line(line, has_ids, has_hosts) for line in sample).encode()
            used = _check_log(browser, database, tenant, log, len(sample))
            results[f"{LARGEST_LOG:,} log lines: {name}, CPU s"] = used * LARGEST_LOG / len(sample)
    return results


def _open(browser: httpx.Client, path: str) -> None:
    if b"platform.org" not in browser.get(path).raise_for_status().content:
        raise RuntimeError(f"{path} shows none of the domain's hosts.")


def _log_line(record: dict, has_ids: bool, has_hosts: bool) -> str:
    _, _, host, target = record["url"].split("/", 3)
    when = f"{datetime.fromisoformat(record['timestamp']):%d/%b/%Y:%H:%M:%S} +0000"
    rest = f' "{record["request_uuid"]}"' * has_ids + f" host={host}" * has_hosts
    return f'{record["source_ip"]} - - [{when}] "GET /{target} HTTP/1.1" 200 512 "-" "{_AGENT}"{rest}'


def _check_log(browser: httpx.Client, database: Any, tenant: str, log: bytes, lines: int) -> float:
    """Upload a log, wait until all its lines have matched, and return the CPU time that the servers used."""
    page = browser.get(f"/o/{tenant}/log-checks").raise_for_status()
    form = html.fromstring(page.text).cssselect("form[enctype]")[0]
    before = _get_servers_cpu_seconds()
    browser.post(page.url, data=dict(form.form_values()), files={"file": ("access.log", log)})
    newest = "SELECT state, CAST(counts AS text) FROM logchecks_logcheck ORDER BY created_at DESC LIMIT 1"
    eventually(lambda: database.execute(newest).fetchone()[0] != "checking", 600, 0.2)
    used = _get_servers_cpu_seconds() - before
    if not (counts := database.execute(newest).fetchone()[1]).endswith(f'ed": {lines}}}') or "not_" in counts:
        raise RuntimeError(f"Not all {lines} lines matched: {counts}")
    return used


def _get_servers_cpu_seconds() -> float:
    """Return the CPU time of all processes beneath this one: the portal, its worker and its database."""
    parents, ticks = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields, pid = path.read_text().rpartition(")")[2].split(), int(path.parent.name)
            parents[pid], ticks[pid] = int(fields[1]), sum(map(int, fields[11:15]))
    total, level = 0, {os.getpid()}
    while level := {pid for pid, parent in parents.items() if parent in level}:
        total += sum(ticks[pid] for pid in level)
    return total / os.sysconf("SC_CLK_TCK")


@contextmanager
def _open_database(deployment: Deployment) -> Iterator[Any]:
    settings = deployment.portal.settings
    path = Path(settings["UCAP_DATA_DIR"]) / "portal.sqlite3"
    with closing(
        deployment.database() if "UCAP_DATABASE_URL" in settings else sqlite3.connect(path)
    ) as database:
        yield database
