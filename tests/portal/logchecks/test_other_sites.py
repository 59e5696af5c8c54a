"""A real line for a site that the owner has not proved is never called an impostor's."""

from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.test import override_settings
from msgspec import structs

from apps.core.audit import SYSTEM
from apps.crawlers.models import CrawlerClass
from apps.logchecks import limits
from apps.logchecks.classification import BatchClassifier
from apps.logchecks.filtering import CrawlerLine
from apps.logchecks.models import Line, LogCheck
from apps.tenants.access import SiteCaller
from tests.portal import world
from tests.portal.logchecks.logs import ADDRESS, crawled, line, paste, rows
from tests.portal.visitors import member_of
from tests.support.clients import enroll
from ucap.logs import Entry

IMPOSTOR = "203.0.113.9"
MATCHED, UNKNOWN = ("matched", ""), ("not_recognised", "no_host")
OTHER_SITE, SITE_UNKNOWN = ("unchecked", "other_site"), ("unchecked", "site_unknown")


@pytest.fixture
def me(owner, fleet):
    return member_of(owner)


def check(visitor, *lines, **fields):
    """The result and notes that are stored for each line."""
    uuid = paste(visitor, *lines, **fields).path[-36:]
    stored = list(Line.objects.filter(log_check=uuid).order_by("position").values_list("result", "notes"))
    results = [result for result, _ in stored]
    assert LogCheck.objects.get(pk=uuid).counts == {result: results.count(result) for result in results}
    return stored


@pytest.mark.parametrize("proved_days_ago", [0, 5])
def test_the_crawlers_address_marks_a_line_for_another_site(
    me, owner, outsider, fleet, monkeypatch, proved_days_ago
):
    monkeypatch.setattr(limits, "BATCH_LINES", 2)
    world.backdate_claim(owner, days=proved_days_ago)
    crawled(fleet, "/ours")
    www = crawled(fleet, "/www", origin="https://www.example.org")
    crawled(fleet, "/theirs", origin=outsider.origin)
    log = [
        line("/www", uuid=www),
        line("/theirs"),
        line("/never-sent"),
        line("/fake", address=IMPOSTOR),
        line("/ours"),
    ]
    assert check(me, *log) == [OTHER_SITE] * 3 + [UNKNOWN, MATCHED]


def test_where_addresses_tell_nothing_a_line_without_a_host_is_unchecked(me, owner, dns):
    assert check(me, line("/a")) == [SITE_UNKNOWN]
    assert check(me, line("/a"), site=world.claim_of(owner).get().site) == [UNKNOWN]
    enroll(owner, dns, "https://www.example.org")
    assert check(me, line("/a")) == [SITE_UNKNOWN]


def test_published_ranges_decide_without_any_match(me):
    CrawlerClass.objects.update(addresses=["192.0.2.0/24"])
    assert check(me, line("/a", address="192.0.2.99"), line("/a", address=IMPOSTOR)) == [OTHER_SITE, UNKNOWN]


def test_a_line_may_be_from_an_address_of_the_crawlers_that_the_log_has_not_matched(me, fleet):
    crawled(fleet, "/a")
    fleet.crawl("https://shop.example/b", world.ago(hours=1), source_ip="192.0.2.41")
    log = (line("/a"), line("/b", address="192.0.2.41"), line("/fake", address=IMPOSTOR))
    assert check(me, *log) == [MATCHED, SITE_UNKNOWN, SITE_UNKNOWN]
    fleet.crawl("https://example.org/c", world.ago(hours=1), source_ip="192.0.2.41")
    assert check(me, *log, line("/c", address="192.0.2.41")) == [MATCHED, OTHER_SITE, UNKNOWN, MATCHED]


@pytest.mark.parametrize("setting", ["coarsened", "withheld"])
def test_hidden_addresses_cannot_be_guessed_from_the_result(me, owner, fleet, setting):
    world.backdate_claim(owner, days=1)
    crawled(fleet, "/a", at := world.ago(days=2))
    with override_settings(UCAP_SOURCE_ADDRESSES=setting):
        for guess in (ADDRESS, "192.0.2.41"):
            log = (line("/a", at, address=guess), line("/fake", address=IMPOSTOR))
            assert check(me, *log) == [MATCHED, SITE_UNKNOWN]


def test_without_addresses_a_copy_from_before_the_proof_matches_and_the_page_says_so(me, owner, fleet):
    world.backdate_claim(owner, days=1)
    crawled(fleet, "/a", at := world.ago(days=2))
    page = paste(me, line("/a", at), line("/a", at, address=IMPOSTOR), behind_proxy="on")
    assert page.all("#conclusion") == ["These 2 requests matched the page and time of what SearchBot sent."]
    assert "an impostor who did so at about the same time would match too" in page.text
    assert all("Its address was not compared." in row for row in rows(page))
    case = page.press("Send report", type="other")
    assert "matched by time and path" in case.text
    assert "path and address" not in case.text


@override_settings(UCAP_HAS_UNSIGNED_CRAWLERS=True)
def test_an_operator_with_unsigned_crawlers_calls_no_line_an_impostors(me):
    text = paste(me, line("/a", host="example.org")).text
    assert "could still be ours" in text
    assert "Report an impostor" not in text
    assert "Someone is pretending" not in text
    assert "Someone is pretending" in paste(me, line("/a", uuid=uuid4(), host="example.org")).text


def test_a_named_host_that_is_not_proved_is_not_checked_even_behind_a_cdn(me):
    hosts = ("www.example.org", "example.org")
    assert check(me, *(line("/a", uuid=uuid4(), host=host) for host in hosts), behind_proxy="on") == [
        ("unchecked", "not_yours"),
        ("not_recognised", ""),
    ]


def test_choosing_a_site_includes_its_proved_www(me, owner, fleet, dns):
    site = world.claim_of(owner).get().site
    enroll(owner, dns, "https://www.example.org")
    crawled(fleet, "/www", origin="https://www.example.org")
    assert check(me, line("/www"), site=site) == [MATCHED]


def test_a_second_site_changes_no_result_of_the_first(me, owner, fleet, dns):
    crawled(fleet, "/ours")
    log = (line("/ours"), line("/fake", address=IMPOSTOR))
    earlier = paste(me, *log)
    enroll(owner, dns, "https://shop.example")
    assert check(me, *log) == [MATCHED, UNKNOWN]
    assert rows(me.get(earlier.path)) == rows(earlier)


def test_a_row_shows_no_address_that_the_line_lacks(me, fleet):
    real = crawled(fleet, "/a")
    bare, proxied = rows(paste(me, real, line("/a", uuid=real, address="10.0.0.7")))
    assert (f"from {ADDRESS}" in bare + proxied, "10.0.0.7" in proxied) == (False, True)


def test_a_malformed_id_is_an_impostors_unless_it_may_be_a_trace_id(me, owner, fleet):
    at = datetime.now(UTC).replace(microsecond=0)
    crawled(fleet, "/a", at)
    paste(me, line("/other"))
    log_check = LogCheck.objects.get()
    entry = Entry(line=1, request_uuid=None, malformed_id="12345", target="/a", timestamp=at)
    batch = [CrawlerLine(0, entry, []), CrawlerLine(1, structs.replace(entry, guessed_id=True), [])]
    lines = BatchClassifier(SiteCaller(SYSTEM, "", log_check.tenant_id), log_check, batch).classify_lines()
    assert [(each.result, each.notes) for each in lines] == [
        ("not_recognised", "malformed_id"),
        ("matched", "any_address"),
    ]
