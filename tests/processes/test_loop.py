import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

import httpx
import pytest

from tests.support.clients import enroll, ok, record_line, refused
from tests.support.waiting import eventually
from ucap import Crawler, Excluded, NoLease, Verifier
from ucap.documents import DIRECTORY_PATH

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def shop(stage, stranger):
    return enroll(stranger, stage.dns, stage.shop.origin)


class Relay(ThreadingHTTPServer):
    """Stands between a crawler and the portal, and can drop every call."""

    def __init__(self, portal_url):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.portal = httpx.Client(base_url=portal_url, trust_env=False, timeout=60)
        self.url, self.cut = f"http://127.0.0.1:{self.server_port}", False
        self.syncs = 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def wait_for_syncs(self, count):
        """Wait until that many more syncs have begun. A crawler ends each before it begins the next."""
        goal = self.syncs + count
        eventually(lambda: self.syncs >= goal)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.syncs += self.path.endswith("/sync")
            if not self.server.cut:
                reply = self.server.portal.request(
                    self.command, self.path, headers=self.headers.items(), content=body
                )
                self.send_response(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)

        do_DELETE = do_POST


@pytest.mark.requirement("EXC-3", "EXC-9")
@pytest.mark.parametrize("stage", [{"UCAP_LEASE_SECONDS": "4"}], indirect=True, ids=["short lease"])
def test_a_cut_off_instance_keeps_an_exclusion_pending_until_its_lease_ends(stage, stranger, fleet, tmp_path):
    site = enroll(stranger, stage.dns, "https://cut.example")

    def count_requests_while_pending():
        relay.cut = True
        relay.wait_for_syncs(1)
        path = f"/{uuid4()}"
        exclusion, prepared = site.exclude(path), 0
        # Each request is prepared after the status is read, so one that passes under `active` is a breach.
        while (status := site.status(exclusion)) == "pending":
            with suppress(NoLease):
                crawler.prepare("GET", site.origin + path).finish(status=200)
                prepared += 1
            time.sleep(0.05)
        assert status == "active"
        for url in (site.origin + path, "https://elsewhere.example/"):
            with pytest.raises(NoLease):
                crawler.prepare("GET", url)

        relay.cut = False
        eventually(lambda: crawler.allows("https://elsewhere.example/"))
        with pytest.raises(Excluded):
            crawler.prepare("GET", site.origin + path)
        return prepared

    with Relay(stage.portal.url) as relay, Crawler(relay.url, fleet.token, spool_dir=tmp_path) as crawler:
        # On a busy machine the lease can end before the exclusion exists, and that round shows too little.
        eventually(lambda: count_requests_while_pending() > 5, timeout=120)


@pytest.mark.requirement("EXC-3")
def test_a_request_in_flight_keeps_an_exclusion_pending(stage, stranger, fleet, tmp_path):
    site = enroll(stranger, stage.dns, "https://slow.example")
    with Relay(stage.portal.url) as relay, Crawler(relay.url, fleet.token, spool_dir=tmp_path) as crawler:
        attempt = crawler.prepare("GET", f"{site.origin}/a")
        exclusion = site.exclude()
        eventually(lambda: not crawler.allows(site.origin))
        relay.wait_for_syncs(2)
        assert site.status(exclusion) == "pending"
        attempt.finish(status=200)
        site.wait_for_status(exclusion, "active")


@pytest.mark.requirement("REC-1", "SIG-1", "SIG-3", "API-10")
def test_a_killed_crawler_loses_no_record_once_restarted(stage, fleet, shop, tmp_path):
    log = stage.shop.log
    roots = stage.authority.cert_pem.bytes().decode()
    script = Path(__file__).with_name("crawl.py")
    for requests in (40, 150, 7):
        wanted = len(log) + requests
        command = [sys.executable, script, stage.portal.url, fleet.token, tmp_path, shop.origin]
        with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as crawler:
            crawler.stdin.write(roots)
            crawler.stdin.close()
            try:
                eventually(lambda wanted=wanted: len(log) >= wanted, timeout=60, interval=0.002)
            finally:
                crawler.kill()

    def recorded():
        return [record["request_uuid"] for record in shop.list_all("/requests", limit=1000)]

    assert {visit.request_uuid for visit in log} - set(recorded()), "the kill left nothing to recover"
    with Crawler(stage.portal.url, fleet.token, spool_dir=tmp_path):
        pass
    assert {visit.outcome for visit in log} == {"verified"}
    assert {visit.request_uuid for visit in log} <= set(recorded())
    assert len(recorded()) == len(set(recorded()))


@pytest.mark.requirement("API-6")
def test_twenty_concurrent_requests_with_one_key_make_one_case(stage, stranger, fleet):
    site = enroll(stranger, stage.dns, "https://storm.example")
    body = {"request_uuids": [fleet.crawl(site.origin)], "type": "other"}
    with ThreadPoolExecutor(20) as threads:
        replies = list(threads.map(lambda _: ok(site.post("/abuse-reports", body, key="k"), 201), range(20)))
    assert replies == site.list_all("/abuse-reports") * 20


def test_a_chunked_batch_is_read_whole_and_within_the_limit(fleet):
    def ship(chunks):
        return fleet.post("/records", content=chunks, headers={"Content-Type": "application/x-ndjson"})

    lines = (json.dumps(record_line("https://chunked.example/")).encode() + b"\n" for _ in range(3000))
    assert ok(ship(lines)) == {"accepted": 3000, "rejected": []}
    refused(fleet.post("/sync", content=iter([b" " * 3000] * 2)), 413, "too_large")


def test_the_page_has_its_stylesheet(stranger):
    assert "/static/site.css" in stranger.http.get("/bot").text
    assert stranger.http.get("/static/site.css").headers["Content-Type"].startswith("text/css")


def test_a_running_crawler_follows_a_change_of_key(stage, stranger, fleet, tmp_path):
    def verified_by(directory):
        attempt = crawler.prepare("GET", "https://keys.example/")
        attempt.finish()
        verifier = Verifier(directories={stage.operator.origin: directory})
        return verifier.verify("GET", attempt.url, attempt.headers).outcome == "verified"

    with Relay(stage.portal.url) as relay, Crawler(relay.url, fleet.token, spool_dir=tmp_path) as crawler:
        cached = stranger.http.get(DIRECTORY_PATH).json()
        stage.portal.command("key", "rotate")
        relay.wait_for_syncs(2)
        assert verified_by(cached)
        stage.portal.command("key", "replace")
        fresh = stranger.http.get(DIRECTORY_PATH).json()
        eventually(lambda: verified_by(fresh), interval=0.2)
        assert not verified_by(cached)


@contextmanager
def stalled_upload(stage, path, token, body):
    """Sends all but the body's last byte. Yields a function that sends that, and returns the response."""
    with closing(HTTPConnection(stage.portal.bind, timeout=30)) as connection:
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        connection.request("POST", path, body[:-1], {**headers, "Authorization": f"Bearer {token}"})
        time.sleep(0.3)
        yield lambda: connection.send(body[-1:]) or connection.getresponse()


@pytest.mark.requirement("ENR-7")
def test_a_slow_upload_neither_blocks_others_nor_outlasts_a_revocation(stage, stranger):
    site = enroll(stranger, stage.dns, "https://stalled.example")
    body = json.dumps({"origin": site.origin, "scope": {"type": "origin"}}).encode()
    with stalled_upload(stage, "/ucap/v1/exclusions", site.token, body) as finish:
        ok(site.delete(f"/tokens/{site.token_uuid}"), 204)
        assert finish().status == 401


def test_a_leaked_fleet_token_never_gets_the_replacement_key(stage):
    leaked = stage.portal.command("crawler", "add", "zz-leaked")
    token_id = stage.portal.command("crawler", "list").split()[1].rstrip(",")
    with stalled_upload(
        stage, "/fleet/v1/sync", leaked, json.dumps({"instance": str(uuid4())}).encode()
    ) as finish:
        stage.portal.command("crawler", "revoke", token_id)
        assert finish().status == 401
