import threading
import time
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

import ucap
from tests.sdk.fleet import OPERATOR, TOKEN, Fleet, problem
from tests.support.waiting import eventually
from ucap import Crawler, Excluded, InvalidURL, NoLease, PortalError, StaleAttempt, Verifier
from ucap.keys import PrivateKey

PAGE = "https://example.org/page"


@pytest.mark.requirement("SIG-3", "REC-1")
def test_an_attempt_is_signed_and_recorded(new_crawler, fleet, verifier):
    with new_crawler(job="nightly", source_ip="203.0.113.7") as crawler:
        attempt = crawler.prepare("get", "HTTPS://me:secret@Bücher.example:443/a b/../c d?q=1#top")
        attempt.finish(status=200)
        attempt.finish(status=500)
    assert attempt.url == "https://xn--bcher-kva.example/c%20d?q=1"
    assert verifier.verify("GET", attempt.url, attempt.headers).request_uuid == attempt.request_uuid
    (record,) = fleet.records
    assert (record.request_uuid, record.method, record.url) == (attempt.request_uuid, "GET", attempt.url)
    assert (record.status, record.job, record.source_ip) == (200, "nightly", "203.0.113.7")
    assert abs(record.timestamp - datetime.now(UTC)) < timedelta(seconds=30)
    assert fleet.releases == [(str(fleet.syncs[0].instance), {})]


@pytest.mark.requirement("SIG-1")
def test_ids_are_canonical_random_uuids(crawler):
    ids = {crawler.prepare("GET", PAGE).headers["Crawler-Request-ID"] for _ in range(500)}
    assert len(ids) == 500
    assert all(str(UUID(text, version=4)) == text for text in ids)
    # All but the six bits of version and variant vary, as those of a counter or a clock would not.
    numbers = [UUID(text).int for text in ids]
    assert sum(150 < sum(number >> bit & 1 for number in numbers) < 350 for bit in range(128)) == 122


@pytest.mark.requirement("SIG-6")
def test_the_job_never_reaches_the_site(crawler):
    attempt = crawler.prepare("GET", PAGE, job="conversation-42")
    assert "conversation" not in f"{attempt.url}{attempt.headers}"
    # Nor does anything made from it: only the id and the signature differ from another job's request.
    other = crawler.prepare("GET", PAGE, job="conversation-43")
    differing = {name for name, _ in attempt.headers.items() ^ other.headers.items()}
    assert differing <= {"Crawler-Request-ID", "Signature", "Signature-Input"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "GET /"}, "HTTP method"),
        ({"url": "ftp://example.org/"}, "https://"),
        ({"url": "https://example.org/" + "é" * 9000}, "longer than"),
        ({"url": "https://example.org/a\nb", "verbatim": True}, "on the wire"),
        ({"job": "x" * 201}, "job"),
        ({"job": "a\0"}, "job"),
        ({"job": "\ud800"}, "surrogates"),
        ({"source_ip": "here"}, "IPv4 or IPv6"),
    ],
)
def test_what_the_portal_would_reject_is_refused_before_sending(crawler, fleet, arguments, message):
    with pytest.raises(ValueError, match=message):
        crawler.prepare(**{"method": "GET", "url": PAGE, **arguments})
    crawler.close()
    assert not fleet.records


def test_a_bad_status_or_url_is_an_error(crawler):
    with pytest.raises(ValueError, match="status"):
        crawler.prepare("GET", PAGE).finish("200")
    with pytest.raises(InvalidURL):
        crawler.allows("example.org")


@pytest.mark.requirement("EXC-9")
def test_an_exclusion_stops_requests_until_it_is_revoked(crawler, fleet):
    policy = fleet.exclude("https://example.org")
    eventually(fleet.acknowledged)
    assert not crawler.allows(PAGE)
    with pytest.raises(Excluded):
        crawler.prepare("GET", PAGE)
    fleet.revoke(policy)
    eventually(lambda: crawler.allows(PAGE))


def test_the_host_that_is_checked_is_the_host_that_is_signed(crawler, fleet):
    fleet.exclude("https://example.org")
    eventually(fleet.acknowledged)
    with pytest.raises(Excluded):
        crawler.prepare("GET", "https://example.com\\@example.org/", verbatim=True)


def test_entering_loads_every_page_of_policies_and_acknowledges_at_once(new_crawler, fleet):
    fleet.page_size, fleet.poll_after = 2, 60
    for number in range(7):
        fleet.exclude(f"https://{number}.example")
    with new_crawler() as crawler:
        assert not crawler.allows("https://6.example/")
        eventually(fleet.acknowledged)
    assert len(fleet.syncs) == 5


@pytest.mark.requirement("EXC-3")
def test_an_unfinished_attempt_holds_the_acknowledgement_only_until_it_ends(crawler, fleet):
    attempt = crawler.prepare("GET", PAGE)
    fleet.exclude("https://example.org")
    fleet.wait_for_syncs(5)
    assert not fleet.acknowledged()
    fleet.poll_after = 60
    time.sleep(0.2)
    attempt.finish(200)
    eventually(fleet.acknowledged)


def test_a_finished_attempt_cannot_be_sent_again(crawler):
    attempt = crawler.prepare("GET", PAGE)
    attempt.check()
    attempt.finish(503)
    with pytest.raises(StaleAttempt):
        attempt.check()


def test_a_restored_portal_replaces_the_policies(crawler, fleet):
    fleet.exclude("https://example.org")
    eventually(fleet.acknowledged)
    fleet.history, fleet.changes = "restored", []
    fleet.exclude("https://example.com")
    eventually(fleet.acknowledged)
    assert (crawler.allows(PAGE), crawler.allows("https://example.com/")) == (True, False)


def test_an_outage_is_noticed_only_when_it_outlasts_the_lease(crawler, fleet):
    failures = []
    fleet.before_sync = lambda: failures.append(1) or problem(500, "down")
    eventually(lambda: len(failures) > 1)
    assert crawler.allows(PAGE)
    fleet.lease_seconds, fleet.before_sync = 0.2, lambda: None
    fleet.wait_for_syncs(1)
    fleet.before_sync = lambda: problem(500, "down")
    eventually(lambda: not crawler.allows(PAGE))
    fleet.lease_seconds, fleet.before_sync = 300, lambda: None
    eventually(lambda: crawler.allows(PAGE))


def test_an_instance_that_the_portal_released_stops_at_once(crawler, fleet):
    fleet.before_sync = lambda: problem(409, "instance_released")
    eventually(lambda: not crawler.allows(PAGE))


def test_it_closes_locally_before_giving_the_lease_back(crawler, fleet):
    attempt, refusals = crawler.prepare("GET", PAGE), []

    def try_to_send():
        try:
            attempt.check()
        except NoLease as refusal:
            refusals.append(refusal)

    fleet.before_release = try_to_send
    crawler.close()
    assert len(refusals) == 1
    with pytest.raises(NoLease, match="not running"):
        crawler.prepare("GET", PAGE)
    eventually(lambda: not any(thread.name in ("ucap-sync", "ucap-ship") for thread in threading.enumerate()))


def test_each_start_is_a_new_instance(new_crawler, fleet):
    crawler = new_crawler()
    for _ in range(2):
        with crawler, pytest.raises(RuntimeError, match="already running"):
            crawler.__enter__()
    assert len({instance for instance, _ in fleet.releases}) == 2


def test_a_new_key_is_used_without_a_restart(crawler, fleet):
    fleet.key = PrivateKey.generate()
    eventually(lambda: fleet.key.key_id in crawler.prepare("GET", PAGE).headers["Signature-Input"])


def test_times_are_the_portals(new_crawler, fleet):
    fleet.clock_ahead = timedelta(hours=3)
    with new_crawler() as crawler:
        attempt = crawler.prepare("GET", PAGE)
    keys = {OPERATOR: {"keys": [fleet.key.public_jwk]}}
    verifier = Verifier(directories=keys, clock=lambda: time.time() + 3 * 3600)
    assert verifier.verify("GET", PAGE, attempt.headers).request_uuid
    assert abs(fleet.records[0].timestamp - datetime.now(UTC) - fleet.clock_ahead) < timedelta(seconds=30)


def test_a_bad_token_is_named_and_not_shown(fleet, spool_dir):
    with pytest.raises(PortalError, match=r"refused the fleet token\. The detail") as caught:
        Crawler(fleet.url, "hunter2", spool_dir=spool_dir).__enter__()
    assert "hunter2" not in str(caught.value)
    assert len(fleet.log) == 1


def test_a_token_and_url_work_as_people_paste_them(fleet, spool_dir):
    with Crawler(f" {fleet.url}/ ", f" {TOKEN}\r\n", spool_dir=str(spool_dir)) as crawler:
        assert crawler.allows(PAGE)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda: 1 / 0, "could not be reached"),
        (lambda: time.sleep(60), "timed out"),
        (lambda: (200, {}, b"<html>"), "did not answer as a UCAP portal"),
        (lambda: (404, {}, b"<html>"), "answered 404"),
        (lambda: problem(429, "busy", **{"Retry-After": "30"}), "answered 429"),
    ],
)
def test_a_portal_that_does_not_work_is_a_prompt_error(new_crawler, fleet, answer, message):
    fleet.before_sync = answer
    with pytest.raises(PortalError, match=message):
        new_crawler(timeout=0.2 if message == "timed out" else 20).__enter__()
    assert len(fleet.log) == 1


def test_entering_waits_for_a_portal_that_is_briefly_busy(new_crawler, fleet):
    answers = iter([problem(503, "busy", **{"Retry-After": "1"})])
    fleet.before_sync = lambda: next(answers, None)
    start = time.monotonic()
    with new_crawler():
        assert time.monotonic() - start >= 1


def test_plain_http_is_only_for_loopback(spool_dir, monkeypatch):
    monkeypatch.setattr("httpx.Client", None)
    with pytest.raises(ValueError, match="https://"):
        Crawler("http://portal.invalid", TOKEN, spool_dir=spool_dir).__enter__()


def test_the_portals_certificate_is_checked(server_tls, client_tls, spool_dir):
    with Fleet(server_tls) as fleet:
        with pytest.raises(PortalError, match="certificate"):
            Crawler(fleet.url, TOKEN, spool_dir=spool_dir).__enter__()
        with Crawler(fleet.url, TOKEN, spool_dir=spool_dir, ssl_context=client_tls) as crawler:
            assert crawler.allows(PAGE)


def test_every_error_is_exported():
    errors = {name for name, value in vars(ucap.crawler.errors).items() if isinstance(value, type)}
    assert {name for name in ucap.__all__ if hasattr(ucap, name)} >= errors >= {"Disallowed", "HostPaused"}
