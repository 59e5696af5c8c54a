import json
from datetime import timedelta
from uuid import uuid4

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.authentication import StaffCaller
from apps.cases.models import Case
from apps.core.audit import SYSTEM
from apps.crawlers.gaps import Gap
from apps.exclusions.models import Policy
from apps.logchecks import access, limits
from apps.logchecks.models import Line, LogCheck
from apps.privacy.actions import redaction
from apps.records import candidates, misses, verification
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim
from tests.portal import world
from tests.portal.logchecks.logs import (
    BROWSER,
    DIFFERENT,
    OURS,
    UNCHECKED,
    UNKNOWN,
    WEAK,
    crawled,
    line,
    paste,
    results,
    rows,
    upload,
)
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.portal.world import ago
from tests.support.clients import enroll, ok, record_line

IMPOSTOR = "203.0.113.9"


@pytest.fixture
def me(owner, fleet, dns):
    world.backdate_claim(enroll(owner, dns, "https://www.example.org"), days=100)
    return member_of(owner)


def test_each_line_with_an_id_gets_its_result(paused, me, owner, outsider, fleet, monkeypatch):
    real, old = crawled(fleet, "/a?key=s3cret"), crawled(fleet, "/old", ago(days=20))
    foreign = crawled(fleet, "/theirs", origin=outsider.origin)
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 10)
    page = paste(
        me,
        line("/a?key=s3cret", uuid=real),
        line("/admin", uuid=real, address="203.0.113.9"),
        line("/old", ago(days=20), old),
        line("/theirs", uuid=foreign, address=IMPOSTOR),
        line("/theirs", uuid=(unknown := str(uuid4())), address=IMPOSTOR),
        line("/a", uuid=str(uuid4()), host="blog.example.org"),
        real.upper(),
    )
    assert results(page) == [OURS, DIFFERENT, "Expired", UNKNOWN, UNKNOWN, UNCHECKED, OURS]
    said = rows(page)
    assert "path or query differs" in said[1]
    assert "address differs. SearchBot's was 192.0.2.40" in said[1]
    assert "An earlier line has this id" in said[1]
    assert said[3].replace(foreign, "")[7:] == said[4].replace(unknown, "")[7:]
    assert results(page.follow("No match (2)")) == [UNKNOWN] * 2
    assert "s3cret" not in page.text + world.dump_database()


def test_a_log_that_hides_queries_is_still_compared_by_path(me, fleet):
    real = crawled(fleet, "/a?key=s3cret")
    page = paste(
        me,
        json.dumps({"ucap_id": real, "url": "/a"}),
        line("/a?key=REDACTED", uuid=real),
        json.dumps({"ucap_id": real, "url": "/admin"}),
        line("/admin?key=REDACTED", uuid=real),
        line("/a", uuid=real),
    )
    assert results(page) == [OURS] * 2 + [DIFFERENT] * 3
    assert ["Not compared: path or query" in row for row in rows(page)[1:]] == [True, False, False, False]


def test_a_sites_own_trace_ids_do_not_make_us_disown_a_request(me, fleet):
    crawled(fleet, "/a")
    traced = [
        line("/a", uuid=uuid4()),
        line("/b", uuid=uuid4(), address=IMPOSTOR),
        line("/a", uuid=uuid4(), agent=BROWSER),
    ]
    assert results(paste(me, *traced)) == [WEAK, UNKNOWN]
    # An id that is surely meant as ours gets no second chance.
    assert results(paste(me, traced[0], id_field="1").press("My log is only for")) == [UNKNOWN]
    assert results(paste(me, traced[0], crawled(fleet, "/c")).press("My log is only for")) == [UNKNOWN, OURS]


def test_odd_values_get_a_result(me, fleet):
    real = crawled(fleet, "/a")
    odd = [{"host": host} for host in ("[::1]", "..", "é.example", "a" * 253, "1.2.3.999", "xn--", "[..]")]
    odd += [{"time": time} for time in ("2999-12-31T23:59:59-23:59", "2000-01-01T00:00Z", "\0\ud800")]
    odd += [{"url": url} for url in ("/\ud800", "//", "/%00?%ff=\\", "/" + "é" * 16_000, "/..;/%")]
    usual = {"url": "/a", "time": ago(hours=1).isoformat(), "user_agent": "SearchBot \0\ud800"}
    lines = [usual | each | {"ucap_id": uuid} for each in odd for uuid in ("", real, str(uuid4()))]
    page = upload(me, json.dumps(lines).encode("utf-16"))
    assert len(results(page)) == len(lines)
    assert "/cases/" in page.press("Report impersonation", origin="example.org").path


def test_lines_from_before_the_proof_get_an_answer_and_can_be_reported(me, owner, fleet):
    at = ago(days=2)
    world.claim_of(owner).update(created_at=ago(days=1))
    first, second, third = (crawled(fleet, path, at) for path in ("/a?q=1", "/hidden", "/c?secret_name=1"))
    page = paste(
        me,
        line("/a?q=1", at, first),
        second,
        line("/guess", at, second, address=IMPOSTOR),
        line("/c", at + timedelta(seconds=3)),
        line("/c", at, address=IMPOSTOR),
        line("/no", at, address=IMPOSTOR),
    )
    assert results(page) == [OURS, "Real id", DIFFERENT, WEAK, UNKNOWN, UNKNOWN]
    assert rows(page)[4].replace("/c", "/no")[7:] == rows(page)[5][7:]

    cases = [page.press("Send report", type="other"), me.get(page.path).press("Report impersonation")]
    ours, forged = Case.objects.order_by("created_at")
    assert (ours.request_uuids, forged.request_uuids) == ([first, second], [second])
    assert [item.get("log_line") for item in ours.evidence] == [None, 1, 2, 4]
    assert {str(copy.request_uuid) for copy in ours.records.all()} == {first, second, third}
    shown = str([page.text, *(case.text for case in cases), owner.list_all("/abuse-reports")])
    assert [each for each in ("/hidden", "secret_name", third) if each in shown] == []

    # The true line still unlocks its record, and the forged line does not then pass for it.
    assert results(paste(me, line("/hidden", at, second))) == [OURS]
    assert "/guess" in rows(me.get(page.path))[2]


def test_past_the_budget_of_misses_a_line_is_not_checked(paused, me, owner, fleet, monkeypatch):
    # Paused, because a worker in another process would not see this limit.
    monkeypatch.setattr(misses, "MAX_MISSES_A_DAY", 2)
    world.claim_of(owner).update(created_at=ago(minutes=1))
    page = paste(me, *(line(f"/{number}", host="example.org") for number in range(3)))
    assert (results(page), "tomorrow" in rows(page)[2]) == ([UNKNOWN, UNKNOWN, UNCHECKED], True)


@pytest.mark.parametrize("records_a_search", [100, 0])
def test_lines_without_an_id_match_one_record_each_by_time_path_and_address(
    me, outsider, fleet, monkeypatch, records_a_search
):
    monkeypatch.setattr(candidates, "_RECORDS_PER_SEARCH", records_a_search)
    monkeypatch.setattr(limits, "BATCH_LINES", 3)
    at = ago(hours=1)
    ids = {
        path: crawled(fleet, path, at) for path in ("/", "/once", "/taken", "/q?a=1", "/far", "/moved", "/h")
    }
    crawled(fleet, "/theirs", at, outsider.origin)
    expected = {
        line("/once", at - timedelta(minutes=3)): UNKNOWN,
        line("/once", at): WEAK,
        line("/", at + timedelta(seconds=90)): WEAK,
        line("/", at + timedelta(seconds=91)): UNKNOWN,
        line("/taken", at): UNKNOWN,
        line("/taken", at, ids["/taken"]): OURS,
        line("/q?a=2", at): UNKNOWN,
        line("/q?a=1", at): WEAK,
        line("/far", at + timedelta(minutes=6)): UNKNOWN,
        line("/far", at, method="POST"): UNKNOWN,
        line("/moved", at, address="203.0.113.9"): UNKNOWN,
        line("/theirs", at): UNKNOWN,
        line("/h", at, host="other.example"): UNCHECKED,
        line("/h", ago(days=40)): UNCHECKED,
    }
    # With their host, so that none is taken for another site's.
    lines = [text if "host=" in text else f"{text} host=example.org" for text in expected]
    page = paste(me, *lines, line("/once", at, agent=BROWSER))
    assert results(page) == list(expected.values())
    assert "is for a line with no request id" in page.text
    assert "from another address" in rows(page)[10]
    assert results(paste(me, line("/moved", at, address="203.0.113.9"), behind_proxy="on")) == [WEAK]


def test_a_gap_in_the_records_is_admitted(paused, me, monkeypatch):
    monkeypatch.setattr(verification, "list_gaps", lambda: [Gap(ago(minutes=62), ago(minutes=58))])
    page = paste(me, line("/a", uuid=str(uuid4())), line("/a"), line("/a", ago(hours=2)))
    assert ["may be missing" in row for row in rows(page)] == [True, True, False]


def test_an_unclear_time_is_named_and_can_be_settled(me, fleet):
    crawled(fleet, "/a", at := ago(hours=3))
    export = f"Time;Path;User agent\n{at + timedelta(hours=2):%Y-%m-%d %H:%M};/a;SearchBot/1.0".encode()
    page = upload(me, export)
    assert (results(page), "times name no zone" in page.text) == ([UNCHECKED], True)
    assert results(upload(me, export, zone="+02:00")) == [WEAK]
    assert upload(me, export, zone="Mars").errors[0].startswith("Time zone: Enter")


def test_a_result_follows_redaction_expiry_and_ownership(me, owner, fleet, monkeypatch):
    named, old = crawled(fleet, "/people/ada"), crawled(fleet, "/old-page", ago(days=20))
    path = paste(
        me, line("/people/ada", uuid=named), line("/old-page", ago(days=20), address=IMPOSTOR), old
    ).path
    assert results(me.get(path)) == [OURS, UNKNOWN, OURS]

    redaction.redact(StaffCaller(staff_member().user, None), named)
    assert "/ada" not in me.get(path).text
    assert not Line.objects.filter(target__contains="ada").exists()
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 10)
    page = me.get(path)
    assert (results(page), "old-page" in rows(page)[2]) == ([OURS, UNKNOWN, "Expired"], False)
    assert "Exact match (1)" in page.text

    world.claim_of(owner).update(ended_at=ago(seconds=1))
    assert (results(me.get(path)), "can no longer be shown" in me.get(path).text) == ([], True)
    assert me.post(path, form="RequestsReportForm", type="other").status == 403
    assert not Case.objects.exists()


def test_one_step_reports_our_requests_with_the_evidence(me, owner, fleet):
    first, second = crawled(fleet, "/a?key=s3cret"), crawled(fleet, "/b")
    page = paste(me, line("/a?key=s3cret", uuid=first), line("/b"), line("/fake", address=IMPOSTOR))
    refused = page.press("Send report", report_message=MARKUP)
    assert (len(refused.errors), MARKUP in refused.text) == (1, True)
    sent = page.press("Send report", type="excessive_rate", report_message="Too fast.")
    (report,) = owner.list_all("/abuse-reports")
    assert sent.path.endswith(f"cases/{report['report_uuid']}")
    assert (report["type"], report["request_uuids"]) == ("excessive_rate", [first, second])
    assert [item.get("log_line") for item in report["evidence"]] == [None, 1, 2]
    assert "matched by time" in report["evidence"][2]["result"]


def test_a_result_leads_with_its_conclusion_and_shows_its_reports(me, owner, fleet):
    world.backdate_claim(owner, days=1)
    real, early = crawled(fleet, "/a"), crawled(fleet, "/b", ago(days=2))
    fake, other = line("/c", host="example.org", address="203.0.113.9"), line("/d", host="other.example")
    page = paste(me, line("/a", uuid=real), early, fake, other)
    assert page.all("main h2")[0] == (
        "Of 4 requests, 1 matched what SearchBot sent, 1 did not, 1 had an id that SearchBot used "
        "and 1 could not be checked."
    )
    case = page.press("Send report", type="other")
    assert "withheld" not in (page.text + case.text).lower()
    page = me.get(page.path)
    assert "You reported 2 requests by SearchBot" in page.text
    assert page.follow("See case").path == case.path
    assert ("Send report" in page.text, "Report impersonation" in page.text) == (False, True)
    assert me.get("log-checks").all("tbody .tag") == ["Reported"]


def test_a_site_proved_since_the_last_check_needs_another(me, owner, dns):
    result = paste(me, line("/a"))
    assert me.get(f"sites/{owner.claim_uuid}").follow("See my log check").path == result.path
    enroll(owner, dns, "https://shop.example")
    shop = Claim.objects.latest("created_at")
    assert "Check my log" in me.get(f"sites/{shop.uuid}").all(".card h3")


def test_a_hidden_requests_page_points_to_the_check_that_did_not_show_it(me, owner, fleet):
    world.backdate_claim(owner, days=1)
    path = f"traffic/requests/{crawled(fleet, '/a', ago(days=2))}"
    assert "check the line from your log" in me.get(path).text
    result = paste(me, line("/b"))
    assert "check the line from your log" not in me.get(path).text
    assert me.get(path).follow("your log check").path == result.path


def test_pages_point_to_the_latest_result_instead_of_advising_a_check(me, owner):
    world.backdate_claim(owner, days=1)
    paths = ("cases", "traffic", f"sites/{owner.claim_uuid}/history")
    assert all("check your log" in me.get(path).text.lower() for path in paths)
    result = paste(me, line("/a"))
    for page in map(me.get, paths):
        assert "check your log" not in page.text.lower()
        assert page.follow("your log check").path == result.path


def test_one_step_reports_an_impostor_by_site_and_time(me, owner):
    at = ago(hours=3).replace(microsecond=0)
    lines = [line(f"/{'x' * 900}?key=s3cret", at + timedelta(seconds=n), str(uuid4())) for n in range(120)]
    page = paste(me, *lines).press("My log is only for sites that I have proved")
    assert page.press("Report impersonation", origin="other.example").errors
    page.press("Report impersonation")
    case = Case.objects.get()
    assert (case.type, case.origin, case.request_uuids) == ("impersonation", owner.origin, [])
    assert (case.since, case.until) == (at, at + timedelta(seconds=119))
    assert case.evidence[1]["source_ip"] == "192.0.2.40"
    assert len(json.dumps(case.evidence)) < 64 * 1024


def test_one_step_excludes_a_path_but_never_the_whole_site(me, fleet):
    page = paste(me, crawled(fleet, "/shop/cart?id=1"), crawled(fleet, "/"), line("/fake", address=IMPOSTOR))
    assert page.all("form tbody button") == ["Exclude /shop/cart"]
    assert me.post(page.path, form="ExcludeForm", position=1).status == 409
    done = page.press("Exclude")
    policy, with_www = Policy.objects.order_by("site")
    assert (with_www.origin, with_www.path) == ("https://www.example.org", "/shop/cart")
    assert (policy.path, done.path.endswith(str(policy.uuid))) == ("/shop/cart", True)
    assert me.get(page.path).press("Exclude").path == done.path
    assert page.follow("Exclude the site").status == 200


def test_roles_and_other_organisations(me, owner, outsider, fleet):
    path = paste(me, crawled(fleet, "/a"), line("/fake", host="example.org")).path
    stranger, reader = member_of(outsider), member_of(owner, "read_only")
    assert stranger.get(path).status == stranger.get(path.replace(me.home, stranger.home)).status == 404
    assert (results(reader.get(path)), reader.get(path).all("main button")) == ([OURS, UNKNOWN], [])
    for form in ("RequestsReportForm", "ImpersonationForm", "ExcludeForm", "DeleteForm"):
        assert reader.post(path, form=form, type="other", position=0, origin=owner.origin).status == 403
    assert "deleted" in paste(reader, line("/a")).press("Delete it now").text
    assert LogCheck.objects.count() == 1


def test_markup_stays_text(me, fleet):
    # What follows a ";" in a path is not kept.
    markup = MARKUP.replace(";", "")
    escaped = markup.replace('"', r"\x22")
    real = crawled(fleet, "/a")
    log = "\n".join([line(f"/{escaped}", uuid=real), line(f"/{escaped}"), markup])
    page = upload(me, log.encode(), name="<b id=planted>.log")
    assert page.text.count(markup) == 2
    page.press("Report impersonation", report_message=MARKUP)
    assert Case.objects.get().evidence[1]["target"] == f"/{markup}"
    assert me.get("log-checks").all("tbody th a") == ["<b id=planted>.log"]


def test_pages_follow_one_another_with_a_fixed_number_of_queries(me, owner, fleet):
    records = [record_line(f"https://example.org/{number}", ago(hours=1)) for number in range(60)]
    ok(fleet.ship(*records))
    first = paste(me, *(record["request_uuid"] for record in records))
    assert (len(rows(first)), len(rows(first.follow("Next page")))) == (50, 10)
    assert me.get(f"{first.path}?result=nonsense").status == 404

    check = LogCheck.objects.get()
    caller, counts = SiteCaller(SYSTEM, "", check.tenant_id), []
    for start in (0, 59):
        with CaptureQueriesContext(connection) as queries:
            access.get_row_page(caller, check, None, start)
        counts.append(len(queries))
    assert max(counts) <= 4


def test_stopping_is_offered_until_the_logs_sites_are_excluded(me, fleet):
    paste(me, line("/a", uuid=crawled(fleet, "/a")))
    result = f"log-checks/{LogCheck.objects.get().uuid}"

    def add(url, button="Add the exclusion", **values):
        return me.get(f"exclusions/new?url={url}").press(button, with_www=False, **values)

    add("example.org/a")
    add("www.example.org")
    add("example.org&action=limit", "Add the limit", requests_per_minute="6")
    assert "Stop SearchBot" in me.get(result).text

    exclusion = add("example.org")
    text = me.get(result).text
    assert "already an exclusion of https://example.org" in text
    assert "Stop SearchBot" not in text
    assert "already exclusions of both sites" in me.get("").text

    exclusion.follow("Revoke").press("Revoke the exclusion")
    assert "Stop SearchBot" in me.get(result).text
    assert "Stop the crawling" in me.get("").text


def test_a_line_whose_record_may_still_come_is_not_called_an_impostors(me):
    page = paste(me, line("/a", ago(seconds=20), address=IMPOSTOR, host="example.org"))
    assert "Someone may be pretending" in page.text
