"""`since` and `until` mean the same in every page and in the API."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.cases.models import Case
from apps.incidents.models import Incident
from apps.records.store import midnight
from tests.portal import world
from tests.portal.visitors import Visitor, member_of, staff_member
from tests.support.clients import enroll, enroll_domain, ok, refused


@pytest.fixture
def day(fleet):
    """A day with a request at each of its edges, and one just outside each."""
    start, tick = midnight(world.ago(days=3).date()), timedelta(microseconds=1)
    end = start + timedelta(days=1)
    for path, at in {"before": start - tick, "first": start, "last": end - tick, "after": end}.items():
        fleet.crawl(f"https://example.org/{path}", at)
    return start


def paths(texts):
    return [text.partition("example.org/")[2].split()[0] for text in texts]


def test_a_date_alone_is_all_of_that_day_in_a_search(owner, day):
    member, lead = member_of(owner).get("traffic/requests"), staff_member().get("records")
    for date in (f"{day:%Y-%m-%d}", f" {day:%Y%m%d} "):
        records = owner.list_all("/requests", since=date, until=date)
        assert paths(record["url"] for record in records) == ["last", "first"]
    for date in (f"{day:%Y-%m-%d}", f"{day:%d %b %Y} utc", f"[{day:%d/%b/%Y}]"):
        assert paths(member.press("Search", since=date, until=date).all("tbody tr")) == ["last", "first"]
        found = lead.press("Search", origin="example.org", since=date, until=date).text
        assert [f"/{path}" in found for path in ("first", "last", "after")] == [True, True, False]


def test_a_time_is_taken_as_it_is(owner, day):
    member = member_of(owner).get("traffic/requests")
    for time in (f"{day:%Y-%m-%d} 00:00", f"{day:%Y-%m-%d}T00", f"{day:%Y%m%dT%H%M}Z"):
        assert paths(record["url"] for record in owner.list_all("/requests", until=time)) == ["before"]
        assert paths(member.press("Search", until=time).all("tbody tr")) == ["before"]


def test_a_date_alone_is_all_of_that_day_in_an_incident_and_the_audit_log(owner):
    lead, date = staff_member(), f"{world.ago():%Y-%m-%d}"
    lead.get("incidents/new").press(
        "Open the incident", title="A bad day", since="2026-12-02", until="2026-12-02"
    )
    assert Incident.objects.get().until == datetime(2026, 12, 3, tzinfo=UTC)
    assert lead.get(f"audit-log?until={date}").all("tbody tr")


def test_a_report_ends_at_the_same_time_in_the_api_and_the_forms(owner):
    period = {"type": "other", "origin": owner.origin, "since": "2026-12-02T09:00Z", "until": "2026-12-02"}
    assert ok(owner.post("/abuse-reports", period), 201)["until"] == "2026-12-02T23:59:59Z"
    member_of(owner).get("cases/new").press("Send report", **period)
    Visitor().get("complaint").press("Send", report_message="Slow.", complainant="a@example.org", **period)
    assert [case.until for case in Case.objects.all()] == [datetime(2026, 12, 2, 23, 59, 59, tzinfo=UTC)] * 3


def test_what_has_not_ended_has_no_end_time(owner, fleet):
    began = {"type": "other", "origin": owner.origin, "since": world.ago(days=3).isoformat()}
    ok(owner.post("/abuse-reports", began), 201)
    refused(owner.post("/abuse-reports", began | {"since": "2999-01-01"}), 400, "invalid")
    Visitor().get("complaint").press("Send", report_message="Slow.", complainant="a@example.org", **began)
    page = member_of(owner).get("cases/new").press("Send report", **began)
    assert "Until No end given" in page.text
    assert [case.until for case in Case.objects.all()] == [None] * 3

    case = page.path[-36:]
    ok(owner.post(f"/abuse-reports/{case}/requests", {"request_uuids": [fleet.crawl(owner.origin)]}))
    desk = staff_member().get(f"cases/{case}")
    assert "with no end given" in desk.text
    assert "Differs" not in desk.text


def test_staff_see_the_traffic_up_to_now_of_what_has_not_ended(owner):
    yesterday = world.ago(days=1)
    report = owner.report(origin=owner.origin, since=world.ago(days=3).isoformat())
    assert f"{yesterday.day} {yesterday:%b, %H}:00" in staff_member().get(f"cases/{report[-36:]}").text


def test_a_domains_owner_is_not_made_to_name_the_bare_host(stranger, dns, mailbox):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.com")
    member = member_of(domain)
    from_the_site = member.get(f"sites/{domain.claim_uuid}").follow("Report a problem")
    for form in (member.get("cases/new"), member.get("cases/new?origin=*.example.com"), from_the_site):
        assert not form.tree.get_element_by_id("id_origin").value


def test_a_site_that_we_filled_in_does_not_contradict_the_ids(owner, dns, fleet):
    world.backdate_claim(enroll(owner, dns, "https://www.example.org"), days=1)
    form, lead = member_of(owner).get(f"cases/new?origin={owner.origin}"), staff_member()
    report = {"type": "other", "request_uuids": fleet.crawl("https://www.example.org/")}
    untouched, typed = form.press("Send", **report), form.press("Send", origin="example.org", **report)
    assert "Differs" not in lead.get(f"cases/{untouched.path[-36:]}").text
    assert "Differs" in lead.get(f"cases/{typed.path[-36:]}").text
