"""Breaks each part of a running deployment, then checks what was promised."""

import json
import os
import random
import resource
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.processes.deployment import PATIENCE, deployed
from tests.processes.faults.actors import Administrator, CrawlerProcess, Receiver
from tests.processes.faults.relay import Relay
from tests.support import citus
from tests.support.clients import Fleet, enroll, ok
from tests.support.rates import is_spread_out, most_within
from tests.support.waiting import eventually
from ucap import Verifier
from ucap.documents import DIRECTORY_PATH
from ucap_portal.demo.websites import Shop

pytestmark = pytest.mark.full

# Rounds of faults begin until this time is up. There is always one.
SECONDS = float(os.environ.get("TEST_FAULT_SECONDS", 0))
SEED = int(os.environ.get("TEST_FAULT_SEED", 1))
LEASE_SECONDS = 4
BETWEEN_FAULTS = 2
REQUESTS_PER_MINUTE = 120
# Each crawler's clock, against the portal's.
SKEWS = [0, 0, 0, 3600, -3600]


class Faults:
    def __init__(self, deployment, nodes, workers, crawlers, administrator):
        self.deployment, self.nodes, self.workers = deployment, nodes, workers
        self.crawlers, self.administrator = crawlers, administrator
        self.random, self.rounds = random.Random(SEED), 0

    def run_round(self):
        """One of each, in random order. They overlap."""
        killed, frozen, starved, cut_off = self.random.sample(self.crawlers, 4)
        faults = [
            (self.restart, self.random.choice(self.nodes), signal.SIGKILL),
            (self.restart, self.random.choice(self.workers), signal.SIGKILL),
            (self.restart, killed, signal.SIGKILL),
            (self.restart, self.deployment.redis, signal.SIGKILL),
            # Ends all of its processes without a checkpoint, so that it must recover as from a crash.
            (self.restart, self.deployment.postgresql, signal.SIGQUIT),
            (self.freeze, frozen),
            (self.fill_disk, starved),
            (self.cut_off, cut_off),
        ]
        if self.deployment.worker_nodes:
            faults.append((self.restart, self.random.choice(self.deployment.worker_nodes), signal.SIGQUIT))
        self.random.shuffle(faults)
        with ThreadPoolExecutor(len(faults)) as threads:
            running = []
            for fault in faults:
                running.append(threads.submit(*fault))
                time.sleep(BETWEEN_FAULTS)
            for fault in running:
                fault.result()
        self.await_recovery()
        self.rounds += 1

    def restart(self, service, how):
        service.stop(how)
        time.sleep(1.5)
        service.start()

    def freeze(self, crawler):
        """Until an exclusion that it has never heard of is active."""
        crawler.process.send_signal(signal.SIGSTOP)
        since, exclusions = time.monotonic(), self.administrator.exclusions
        try:
            eventually(lambda: any(e.asked_at > since and e.seen_active_at for e in exclusions), PATIENCE)
        finally:
            crawler.process.send_signal(signal.SIGCONT)

    def cut_off(self, crawler):
        """From the portal, for less than its lease, so that it goes on with the turns that it holds."""
        crawler.relay.is_dropping = True
        time.sleep(LEASE_SECONDS - 1)
        crawler.relay.is_dropping = False

    def fill_disk(self, crawler):
        """No file can grow past a part of one record."""
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(crawler.process.pid, resource.RLIMIT_FSIZE, (100, unlimited))
        time.sleep(1.5)
        stuck_at = len(crawler.events("passed"))
        time.sleep(1.5)
        sent = len(crawler.events("passed")) - stuck_at
        resource.prlimit(crawler.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        assert sent <= 1, "A crawler that cannot record must not send."

    def await_recovery(self):
        """Like a supervisor, starts again whatever could not start while its storage was down."""
        before = [len(crawler.events("passed")) for crawler in self.crawlers]

        def recovered():
            for service in (*self.nodes, *self.workers):
                if service.process.poll() is not None:
                    service.start()
            crawling = all(
                len(c.events("passed")) > n + 3 for c, n in zip(self.crawlers, before, strict=True)
            )
            return crawling and all(map(self.deployment.is_ready, self.nodes))

        eventually(recovered, PATIENCE, interval=0.2)


@pytest.fixture(scope="module", params=["postgresql", pytest.param("citus", marks=citus.required)])
def aftermath(request):
    settings = {
        "UCAP_LEASE_SECONDS": str(LEASE_SECONDS),
        "UCAP_RATE_LIMIT_FACTOR": "1000",
        "UCAP_TRUSTED_NETWORKS": "127.0.0.1",
    }
    with deployed(request.param == "citus", **settings) as deployment, ExitStack() as stack:
        nodes = [deployment.start("web", "--processes", "1", UCAP_SERVES="all") for _ in range(2)]
        workers = [deployment.start("worker") for _ in range(2)]
        group = "".join(f"server {node.portal.bind} max_fails=0; " for node in nodes)
        deployment.start_proxy(
            {
                "web:8000": "nodes",
                "fleet:8000": "nodes",
                "server_tokens": f"upstream nodes {{ {group} }} server_tokens",
            }
        )
        fleet_token = deployment.portal().command("crawler", "add", "search", "--host-delay", "0")
        deployment.await_ready(*nodes)
        keys = {deployment.settings["UCAP_OPERATOR_URL"]: deployment.http.get(DIRECTORY_PATH).json()}
        shop = stack.enter_context(Shop(deployment.authority, "shop.example", Verifier(directories=keys)))
        site = enroll(deployment.stranger, deployment.dns, shop.origin)
        receiver = stack.enter_context(Receiver(deployment.authority, "hooks.example"))
        deployment.dns.publish(receiver.host, "A", "127.0.0.1")
        ok(site.post("/webhooks", {"url": receiver.origin}), 201)
        administrator = Administrator(site, Fleet(deployment.http, fleet_token).crawl(f"{shop.origin}/cited"))
        limit = site.exclude("/limited", action="limit", requests_per_minute=REQUESTS_PER_MINUTE)
        relays = [stack.enter_context(Relay(deployment.port)) for _ in SKEWS]
        crawlers = [
            stack.enter_context(
                CrawlerProcess(deployment, fleet_token, shop.origin, f"crawler{number}", skew, relays[number])
            )
            for number, skew in enumerate(SKEWS)
        ]
        faults = Faults(deployment, nodes, workers, crawlers, administrator)
        faults.await_recovery()
        eventually(lambda: len(list_limited_times(shop.log)) > 3, PATIENCE)

        with ThreadPoolExecutor() as threads:
            streams, end = administrator.run_in(threads), time.monotonic() + SECONDS
            try:
                while not faults.rounds or time.monotonic() < end:
                    faults.run_round()
            finally:
                administrator.stop()
            for stream in streams:
                stream.result()
        eventually(administrator.watch, PATIENCE, interval=0.2)
        before = len(list_limited_times(shop.log))
        eventually(lambda: len(list_limited_times(shop.log)) > before + 3, PATIENCE)
        for crawler in crawlers:
            crawler.stop()
        eventually(lambda: deployment.gauge(nodes[0], "ucap_unreviewed_batches") == 0, PATIENCE, interval=0.5)
        print(
            f"\n{faults.rounds} rounds, {len(shop.log)} requests, {len(administrator.reports)} reports, "
            f"{len(list_limited_times(shop.log))} under the limit, "
            f"{len(administrator.exclusions)} exclusions, {len(administrator.refusals)} refusals"
        )
        yield SimpleNamespace(
            deployment=deployment,
            node=nodes[0],
            site=site,
            limit_uuid=limit.rpartition("/")[2],
            visits=shop.log,
            webhook_messages=receiver.messages,
            crawlers=crawlers,
            administrator=administrator,
            records=site.list_all("/requests", limit=1000),
        )


def list_limited_times(visits):
    return [visit.at.timestamp() for visit in list(visits) if visit.path.startswith("/limited/")]


def section_of(url):
    return "/" + urlsplit(url).path.split("/")[1]


@pytest.mark.requirement("REC-1", "SIG-2")
def test_every_request_that_the_site_logged_has_exactly_one_record(aftermath):
    recorded = Counter(record["request_uuid"] for record in aftermath.records)
    logged = Counter(visit.headers["crawler-request-id"] for visit in aftermath.visits)
    assert len(logged) > 100
    assert [uuid for uuid in logged if (logged[uuid], recorded[uuid]) != (1, 1)] == []


@pytest.mark.requirement("API-6")
def test_every_acknowledged_report_and_exclusion_exists_once(aftermath):
    site, administrator = aftermath.site, aftermath.administrator
    assert min(len(administrator.reports), len(administrator.exclusions)) > 3
    assert sorted(row["report_uuid"] for row in site.list_all("/abuse-reports")) == sorted(
        administrator.reports
    )
    acknowledged = sorted([aftermath.limit_uuid, *(exclusion.uuid for exclusion in administrator.exclusions)])
    assert sorted(row["exclusion_uuid"] for row in site.list_all("/exclusions")) == acknowledged


@pytest.mark.requirement("EXC-3", "EXC-9")
def test_no_request_passed_the_final_check_under_an_active_exclusion(aftermath):
    active_at = {each.section: each.seen_active_at for each in aftermath.administrator.exclusions}
    for crawler in aftermath.crawlers:
        assert crawler.events("excluded")
        passed = crawler.events("passed")
        assert [p for p in passed if p["at"] > active_at.get(section_of(p["url"]), p["at"])] == []
    checked = {event["request_uuid"] for crawler in aftermath.crawlers for event in crawler.events("passed")}
    assert {visit.headers["crawler-request-id"] for visit in aftermath.visits} <= checked
    assert aftermath.deployment.gauge(aftermath.node, "ucap_recent_breaches") == 0


def test_the_site_never_saw_more_than_its_limit(aftermath):
    times = list_limited_times(aftermath.visits)
    assert most_within(times, 60) <= REQUESTS_PER_MINUTE
    # A freeze between signing and sending makes one request late.
    assert is_spread_out(times, REQUESTS_PER_MINUTE, late=1)


def test_no_url_was_dropped_from_a_crawl(aftermath):
    asked_at = {each.section: each.asked_at for each in aftermath.administrator.exclusions}
    fetched = {visit.path.rpartition("/")[2] for visit in aftermath.visits}
    for crawler in aftermath.crawlers:
        assert crawler.events("dropped") == []
        excluded = {
            event["path"].rpartition("/")[2]
            for event in crawler.events("excluded")
            if event["at"] > asked_at.get(section_of(event["path"]), event["at"])
        }
        assert {
            f"{crawler.name}-{number}" for number in range(crawler.next_page)
        } - fetched - excluded == set()


@pytest.mark.parametrize("channel", ["mail", "webhook"])
def test_every_notification_arrived(aftermath, channel):
    deployment, administrator = aftermath.deployment, aftermath.administrator
    backlog = {"mail": "ucap_oldest_unsent_mail_seconds", "webhook": "ucap_webhook_lag_seconds"}[channel]
    eventually(lambda: deployment.gauge(aftermath.node, backlog) == 0, PATIENCE, interval=0.5)
    # One that is sent again keeps its id.
    mails = {mail["Message-ID"]: mail.get_content() for mail in deployment.mailbox.to(aftermath.site.email)}
    texts = (mails if channel == "mail" else aftermath.webhook_messages).values()
    subjects = [*administrator.reports, *(exclusion.uuid for exclusion in administrator.exclusions)]
    assert [uuid for uuid in subjects if sum(uuid in text for text in texts) != 1] == []


@pytest.mark.requirement("API-1")
def test_every_error_was_a_503_problem_with_retry_after(aftermath):
    assert set(aftermath.administrator.refusals) == {(503, True, True)}
    calls = map(json.loads, aftermath.deployment.proxy_log.read_text().splitlines())
    # With nothing sent and no answer from a node, the caller was killed or frozen in mid-call.
    answered = (call for call in calls if call["bytes"] or call["node_status"][-3:].isdigit())
    assert {call["status"] for call in answered} <= {"200", "201", "202", "204", "503"}
    assert "Unhandled error" not in aftermath.deployment.log.read_text()


def test_a_skewed_clock_spoils_neither_signatures_nor_records(aftermath):
    recorded_at = {row["request_uuid"]: datetime.fromisoformat(row["timestamp"]) for row in aftermath.records}
    for crawler in (crawler for crawler in aftermath.crawlers if crawler.skew):
        visits = [visit for visit in aftermath.visits if crawler.name in visit.path]
        # A freeze between signing and sending makes one request late.
        on_time = [
            visit
            for visit in visits
            if visit.outcome == "verified"
            and abs(visit.at - recorded_at[visit.request_uuid]).total_seconds() < 5
        ]
        assert len(on_time) > 0.9 * len(visits)
