"""Whatever a reporter or a stranger sends is refused, or leaves every page that shows it working."""

import pytest

from apps.cases.models import Case
from tests.portal.cases.desk import complain
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok

ODD_TEXT = "a' & !b:* | (c) <-> \\ _._ \u3164.\u3164 ﷺ.ﷺ İ.ß \u202ex xn--.a a\u0301 ½.⒈ \u02bc.ŉ " + "é." * 99
ODD_VALUES = [
    *(0, -1, 1e308, 10**400, True, None, [], {}, [[{"a": None}]], " ", "9" * 5000, "٣", ODD_TEXT[:80]),
    *("//", "/\\", "http://[", "https://a@b:99999", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"),
]
COMPARED = ("request_uuid", "timestamp", "method", "host", "url", "path", "source_ip", "status", "")


def test_odd_evidence_is_shown_and_searched(owner, fleet, staff):
    request = fleet.crawl("https://example.org/a?q=1", status=200, source_ip="203.0.113.9", job="j")
    evidence = [dict.fromkeys(COMPARED, value) for value in ODD_VALUES if value != "9" * 5000]
    evidence += [item | {"request_uuid": request} for item in evidence] + [{"status": "9" * 5000}, {}]
    report = {"type": "other", "request_uuids": [request], "evidence": evidence, "report_message": ODD_TEXT}
    period = {"since": "1970-01-01", "until": "2999-12-31"}
    uuid = ok(owner.post("/abuse-reports", report | period), 201)["report_uuid"]
    desk = staff_member()
    assert (desk.get(f"cases/{uuid}").status, member_of(owner).get(f"cases/{uuid}").status) == (200, 200)
    for word in ODD_TEXT.split():
        found = ok(staff.get("/cases", q=word))["results"]
        assert len(found) == 1 or not any(each.isalnum() for each in word), word


@pytest.mark.parametrize("day", ["1970-01-01", "2999-12-31"])
def test_a_complaint_about_any_time_leads_to_the_records(day):
    complain(since=day, until=day)
    page = staff_member().get(f"cases/{Case.objects.get().uuid}")
    assert page.follow("List these requests").status == 200


def test_a_stranger_cannot_ban_a_word_from_replies_to_many(desk):
    desk.open()
    complain(origin="the")
    complain(origin="www.we")
    preview = staff_member().get().press("Reply", scope="all")
    assert "names www.we" in preview.press("Send 3", message="Sorry, www.we.").errors[0]
    assert "Replied to 3 cases" in preview.press("Send 3", message="We fixed the crawler.").text
