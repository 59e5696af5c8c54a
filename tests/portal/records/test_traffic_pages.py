import csv
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.db import connection
from django.test import override_settings
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.core.database.append_only import permit_changes
from apps.core.models import AuditEntry
from apps.records import access, arrivals, export, tasks
from apps.records.models import Record
from apps.tenants.models import Claim
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import enroll, ok, record_line
from ucap.keys import b64url_encode

SITE = "https://example.org"


@pytest.fixture(autouse=True)
def _sweep_by_hand(paused):
    pass


def count():
    arrivals.roll_up_and_check(lambda records: None)


def listed(page):
    return page.all("table.stacks tbody td:first-of-type")


def test_the_overview_counts_by_day_class_status_and_path(owner, outsider, fleet):
    yesterday = world.ago(days=1)
    for path, status in [("/a?q=1", 200), ("/a/", 200), ("/b", 503)]:
        fleet.crawl(SITE + path, yesterday, status=status)
    world.add_fleet("archive").crawl(SITE + "/a", status=404)
    fleet.crawl(outsider.origin + "/theirs")
    count()
    page = member_of(owner, "read_only").get("traffic")
    day = f"{yesterday.day} {yesterday:%b}"
    assert page.all(".figures dd") == ["4", f"3 {day} (UTC)", "2"]
    assert {f"{day} 2 0 0 1 0", f"{day} 0 3"} <= set(page.all(".chart tbody tr"))
    assert page.all("main > * > table tbody tr, main > table tbody tr") == ["/a 3", "/b 1"]
    assert "Earlier requests" not in page.text
    assert len(listed(page.follow(day))) == len(listed(page.follow("/a"))) == 3
    assert page.follow("Today").all(".figures dd")[0] == "1"


def test_the_time_before_enrollment_is_not_drawn_as_zero(stranger, dns, fleet):
    site = world.backdate_claim(enroll(stranger, dns, SITE), days=2)
    fleet.crawl(SITE + "/before", world.ago(days=5))
    fleet.crawl(SITE + "/after")
    count()
    member = member_of(site)
    page = member.get("traffic")
    assert len(page.all(".chart rect.unknown")) == 2 * 27
    assert "/before" not in page.text
    for seen in (page, member.get("traffic/requests?path_prefix=/before")):
        links = [link.get("href") for link in seen.tree.cssselect(".notice a")]
        assert links == [f"{member.home}log-checks", f"{member.home}sites/{site.claim_uuid}/history"]


def test_sites_are_charted_together_or_alone(owner, outsider, dns, fleet, monkeypatch):
    domain = enroll(owner, dns, "https://shop.example")
    fleet.ship(record_line(SITE), record_line(domain.origin), record_line(domain.origin + "/x"))
    count()
    member = member_of(owner)
    assert member.get("traffic").all(".figures dd")[0] == "3"
    assert member.get("traffic?origin=Example.org").all(".figures dd")[0] == "1"
    assert member.get(f"traffic?origin={outsider.origin}").status == 403
    assert member.get("traffic?days=4").status == 400
    monkeypatch.setattr(access, "MAX_SITES_TOGETHER", 1)
    assert member.get("traffic").all("option[selected]")[0] == domain.origin

    world.claim_of(domain).update(absent_since=timezone.now())
    page = member.get(f"traffic?origin={domain.origin}")
    assert "proof of ownership has gone" in page.text
    assert not page.all(".figures")


def test_a_search_takes_values_as_people_paste_them(owner, outsider, fleet):
    then = world.ago(days=2)
    fleet.crawl(SITE + "/shop/1?q=x", then, source_ip="192.0.2.1")
    fleet.crawl(SITE + "/shopping", source_ip="192.0.2.10")
    fleet.crawl(outsider.origin + "/shop/1", then, source_ip="192.0.2.1")
    page = member_of(owner).get("traffic/requests")
    assert len(listed(page)) == 2
    for filters in [
        {"path_prefix": "shop/"},
        {"path_prefix": " HTTPS://Example.org/shop/1?q=x "},
        {"source_ip": " 192.0.2.1"},
        {"origin": "EXAMPLE.org/", "until": f"[{world.ago(days=1):%d/%b/%Y:%H:%M:%S} +0100]"},
    ]:
        assert listed(page.press("Search", **filters)) == [f"GET {SITE}/shop/1?q=REDACTED"], filters
    assert "No requests match" in page.press("Search", path_prefix=MARKUP.replace("#", "")).text
    assert page.press("Search", origin=outsider.origin).status == 403
    assert "later time" in page.press("Search", since="2027-01-02", until="2027-01-01").errors[0]
    wrong = page.press("Search", origin=MARKUP, source_ip=MARKUP, since=MARKUP, path_prefix="/*")
    assert len(wrong.errors) == 4
    assert wrong.tree.cssselect("[name=source_ip]")[0].value == MARKUP
    with override_settings(UCAP_SOURCE_ADDRESSES="withheld"):
        assert "cannot search" in page.press("Search", source_ip="192.0.2.1").errors[0]
        assert "192.0.2" not in page.press("Search").text


def test_a_path_that_looks_like_a_pattern_still_links_to_its_requests(owner, fleet):
    uuid = fleet.crawl(SITE + "/a*b$")
    fleet.crawl(SITE + "/a")
    count()
    member = member_of(owner)
    assert listed(member.get("traffic").follow("/a*b$")) == [f"GET {SITE}/a*b$"]
    assert listed(member.get(f"traffic/requests/{uuid}").follow("Other requests")) == [f"GET {SITE}/a*b$"]


def test_a_newer_claim_on_the_domain_does_not_make_an_origins_history_look_short(owner):
    Claim.objects.create(site="org.example.", tenant_id=world.claim_of(owner).get().tenant_id)
    member = member_of(owner)
    assert "Earlier requests" not in member.get("traffic/requests?origin=example.org").text
    assert "Earlier requests" in member.get("traffic/requests?origin=www.example.org").text


def test_no_odd_value_in_a_query_crashes_a_page(owner, fleet):
    fleet.crawl(SITE, job="j")
    count()
    member, auditor = member_of(owner), staff_member("auditor")
    times = ["0001-01-01T00:00+23:59", "1970-01-01T00:00+23:59", "2999-12-31T23:59:59.999999-23:59", "\0"]
    texts = ["\0", "9" * 5000, "*.[::1]", "https://[::1]:1/%00%ff\U0001f577", "\u0661\u00df", "::ffff:0:0"]
    positions = [f'["{at}","{uuid4()}"]' for at in ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z")]
    periods = [{name: value} for value in times for name in ("since", "until")]
    periods += [{"cursor": b64url_encode(position.encode())} for position in positions]
    asked = [(member, "traffic/requests", query) for query in periods]
    asked += [(auditor, "records", {"origin": "*.org"} | query) for query in periods]
    asked += [(auditor, "records", {"job": "j", "page": "9" * 5000} | query) for query in periods]
    for visitor, path, names in [
        (member, "traffic/requests", ["origin", "path_prefix", "source_ip", "match", "answer"]),
        (member, "traffic", ["origin", "days", "first_day", "last_day"]),
        (auditor, "records", ["origin", "job", "id"]),
    ]:
        asked += [(visitor, path, {name: text}) for name in names for text in texts]
    for visitor, path, query in asked:
        assert visitor.get(f"{path}?{urlencode(query)}").status in (200, 400, 403), (path, query)


def test_pages_take_no_more_queries_for_more_origins(owner, fleet):
    world.claim_of(owner).update(site="org.example.")
    member = member_of(owner)

    def queries(hosts):
        fleet.ship(*(record_line(f"https://h{number % hosts}.example.org/{number}") for number in range(51)))
        count()
        with CaptureQueriesContext(connection) as captured:
            assert member.get("traffic").status == 200
            assert len(listed(member.get("traffic/requests"))) == 50
        return len(captured)

    assert queries(10) == queries(40)
    assert len(listed(member.get("traffic/requests").follow("Next page").follow("Next page"))) == 2


def test_one_request_in_each_state(stranger, dns, outsider, fleet):
    site = world.backdate_claim(enroll(stranger, dns, SITE), days=2)
    ours = fleet.crawl(f"{SITE}/a b?q=1", job="secret-job", source_ip="192.0.2.7")
    withheld, expired = (fleet.crawl(SITE + "/hidden", world.ago(days=days)) for days in (5, 40))
    world.run_job(tasks.expire_records)
    member = member_of(site)
    form = member.get("traffic/look-up")

    page = form.press("Look up", id=f'Crawler-Request-ID: "{ours.upper()}"')
    assert "192.0.2.7" in page.text
    assert "secret-job" not in page.response.text
    assert [link.get("href").removeprefix(member.home) for link in page.tree.cssselect("main .button")] == [
        f"cases/new?request={ours}",
        f"exclusions/new?url=https%3A%2F%2Fexample.org%2Fa%2520b%3Fq%3DREDACTED&request={ours}",
        f"exclusions/new?action=limit&url=https%3A%2F%2Fexample.org&request={ours}",
    ]
    assert ours in page.follow("Report this request").text
    assert page.follow("Exclude this path").tree.cssselect("[name=path]")[0].value == "/a%20b"
    assert not member_of(site, "read_only").get(page.path).all("main .button")
    assert AuditEntry.objects.filter(event="page.read", subject=page.path).count() == 2

    for uuid, status, words in [(withheld, 200, "details are hidden"), (expired, 410, "has expired")]:
        page = form.press("Look up", id=uuid)
        assert (page.status, words in page.text, "/hidden" in page.response.text) == (status, True, False)
    answers = {
        (page.status, page.text.replace(uuid, ""))
        for uuid in (str(uuid4()), fleet.crawl(outsider.origin))
        for page in [form.press("Look up", id=uuid)]
    }
    assert [status for status, _ in answers] == [404]
    assert "whole id" in form.press("Look up", id=MARKUP).errors[0]
    assert member_of(outsider).get(f"{member.home}traffic/requests/{ours}").status == 404


def test_the_export_has_every_match_and_no_formula(owner, outsider, fleet, monkeypatch):
    monkeypatch.setattr(export, "RECORDS_PER_STEP", 2)
    then = world.ago(hours=1)
    lines = [record_line(f"{SITE}/a;=1+{number},x", then, job="secret") for number in range(5)]
    ok(fleet.ship(*lines, record_line(SITE + "/b"), record_line(outsider.origin + "/a")))
    with permit_changes():
        Record.objects.update(crawler_class="=1+1")
    member = member_of(owner, "read_only")
    response = member.get("traffic/requests?path_prefix=/a").follow("Download").response
    assert response.headers["Content-Disposition"].startswith("attachment")
    rows = list(csv.DictReader(response.text.splitlines()))
    assert sorted(row["request_uuid"] for row in rows) == sorted(line["request_uuid"] for line in lines)
    assert {row["crawler_class"] for row in rows} == {"'=1+1"}
    assert ";=" not in response.text
    assert "secret" not in response.text
    assert AuditEntry.objects.filter(event="records.exported").count() == 1
    assert member.get(f"traffic/requests.csv?origin={outsider.origin}").status == 403

    world.claim_of(owner).update(site="org.example.")
    fleet.crawl('https://a;"=1+1.example.org/')
    assert "https://a;%22=1+1" in member.get("traffic/requests.csv").response.text
