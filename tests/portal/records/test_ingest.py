import gzip
import json
from datetime import timedelta, timezone

import pytest
from django.test import override_settings
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.records.models import Record
from tests.portal import world
from tests.support.clients import ok, record_line, refused

NDJSON = {"Content-Type": "application/x-ndjson"}


@pytest.mark.requirement("REC-1", "VER-1", "VER-4")
def test_a_record_holds_the_request_and_nothing_about_its_job(owner, fleet):
    at = world.ago(hours=1).replace(microsecond=0)
    sent = {"source_ip": "2001:DB8::0:1", "status": 403, "job": "user-4711", "cookie": "c00kie"}
    uuid = fleet.crawl("https://example.org/a", at.astimezone(timezone(timedelta(hours=9))), **sent)
    assert ok(owner.get(f"/requests/{uuid.upper()}")) == {
        "request_uuid": uuid,
        "verified": True,
        "operator": "https://bots.example.net",
        "method": "GET",
        "url": "https://example.org/a",
        "source_ip": "2001:db8::1",
        "timestamp": f"{at:%Y-%m-%dT%H:%M:%SZ}",
        "record_retention_until": f"{at + timedelta(days=30):%Y-%m-%dT%H:%M:%SZ}",
        "crawler_class": "search",
        "status": 403,
        "redacted": False,
    }


@pytest.mark.requirement("REC-3")
@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ("https://me:hunter2@example.org/a#hunter2", "https://example.org/a"),
        ("https://example.org/?t=hunter2&flag&e=", "https://example.org/?t=REDACTED&REDACTED&e=REDACTED"),
        ("https://example.org/?u=https://a/?b=hunter2", "https://example.org/?u=REDACTED"),
        ("http://example.org/?page=2&t=hunter2", "http://example.org/?page=2&t=REDACTED"),
        ("https://example.org/?page=2;t=hunter2", "https://example.org/?page=REDACTED"),
    ],
)
def test_secrets_in_a_url_are_never_stored(owner, fleet, sent, kept):
    with override_settings(UCAP_KEPT_QUERY_NAMES=frozenset(["page"])):
        uuid = fleet.crawl(sent)
        assert ok(owner.get(f"/requests/{uuid}"))["url"] == kept
    assert "hunter2" not in world.dump_database()


def test_one_bad_line_never_blocks_a_batch(fleet):
    url = "https://example.org/"
    bad = [
        "{",
        "[" * 5000,
        record_line(url, request_uuid="550e8400-e29b-11d4-a716-446655440000"),
        record_line("ftp://example.org/"),
        record_line(url + "a" * 20_000),
        record_line(url, method="GET /"),
        record_line(url, timestamp="2026-10-09T05:24:56"),
        record_line(url, timestamp="0001-01-01T00:00:00+12:00"),
        record_line(url, world.ago(days=-2)),
        record_line(url, source_ip="somewhere"),
        record_line(url, status=70_000),
        record_line(url, job="a\0b"),
    ]
    reply = ok(fleet.ship(record_line(url, job="tab\t\\N\n"), *bad, "", record_line(url + "\0")))
    assert reply["accepted"] == Record.objects.count() == 2
    assert [rejection["line"] for rejection in reply["rejected"]] == list(range(2, len(bad) + 2))
    assert Record.objects.filter(job="tab\t\\N\n").exists()


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["request_uuid", "method", "url", "timestamp", "source_ip", "status", "job"]),
            st.none() | st.integers() | st.text() | st.text().map("https://{}".format) | st.lists(st.none()),
        ),
        min_size=10,
    )
)
def test_every_damaged_line_is_stored_or_rejected(fleet, damage):
    before = Record.objects.count()
    reply = ok(fleet.ship(*(record_line("https://example.org/") | {name: value} for name, value in damage)))
    assert reply["accepted"] == Record.objects.count() - before == len(damage) - len(reply["rejected"])


def test_a_batch_may_be_compressed_and_saved_on_windows(fleet):
    text = "".join(json.dumps(record_line("https://example.org/")) + "\r\n" for _ in range(3))
    content = gzip.compress(text.encode("utf-8-sig"))
    reply = ok(fleet.post("/records", content=content, headers={**NDJSON, "Content-Encoding": "gzip"}))
    assert reply == {"accepted": 3, "rejected": []}


def test_too_many_lines_are_refused(fleet):
    refused(fleet.post("/records", content=b"{}\n" * 10_001, headers=NDJSON), 413, "too_large")


def test_a_retried_line_is_stored_once_under_any_key(fleet):
    lines = [record_line("https://example.org/", world.ago(days=days)) for days in range(4)]
    assert ok(fleet.ship(*lines[:2], key="k")) == ok(fleet.ship(*lines[:2], key="k"))
    replies = world.run_concurrently(4, lambda _: ok(fleet.ship(*lines, lines[0])))
    assert replies == [{"accepted": 5, "rejected": []}] * 4
    assert Record.objects.count() == 4


@pytest.mark.requirement("REC-5")
def test_a_later_line_cannot_replace_a_record(owner, fleet):
    line = record_line("https://example.org/first")
    fleet.ship(line)
    reply = ok(fleet.ship({**line, "url": "https://example.org/second"}))
    assert (reply["accepted"], len(reply["rejected"])) == (0, 1)
    fleet.crawl("https://example.org/third", world.ago(days=1), request_uuid=line["request_uuid"])
    assert ok(owner.get(f"/requests/{line['request_uuid']}"))["url"] == line["url"]
