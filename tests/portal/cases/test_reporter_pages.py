from uuid import UUID, uuid4

import pytest

from apps.cases import actions
from apps.cases.models import Case, CitedRecord
from apps.core.mail import outbox
from tests.portal import world
from tests.portal.cases.desk import colleague, fresh, queries_in
from tests.portal.visitors import MARKUP, member_of
from tests.support.clients import ok, refused


def test_a_report_is_filed_from_a_link_and_followed_to_its_appeal(owner, fleet, mailbox):
    first, second = (fleet.crawl(f"https://example.org/{page}") for page in "ab")
    me = member_of(owner)
    assert "You have no cases" in me.get("cases").text
    page = me.get(f"cases/new?request={first}&type=excessive_rate").press(
        "Send report", report_message=MARKUP
    )
    case = Case.objects.get()
    assert (case.type, case.request_uuids, case.origin) == ("excessive_rate", [first], "")
    assert MARKUP in page.text
    assert "within 72 hours" in page.text
    assert f"{me.home}cases/{case.uuid}" in mailbox.wait_for(owner.email, "was received").get_content()

    page = page.press("Send message", message="Again today.")
    page = page.follow("Add requests").press("Add to the case", request_uuids=f'"{second.upper()}", {first}')
    assert fresh(case).request_uuids == [first, second]
    assert CitedRecord.objects.count() == 2
    decider = colleague("ann")
    actions.reply_to_case(decider, case, MARKUP)
    actions.change_status(decider, case, "closed_no_finding", "")
    page = me.get("cases").follow("Too many requests").follow("appeal the decision")
    assert page.press("Send appeal").errors == [
        "Why is the decision wrong?: Say why you think the decision is wrong."
    ]
    page = page.press("Send appeal", message="You missed one.")
    assert page.all(".timeline strong") == [
        "You reported this",
        "You wrote",
        "You added requests",
        "We replied",
        "We changed the status to Closed, no finding",
        "You appealed",
    ]
    assert "Investigating Appealed" in page.text
    assert MARKUP in mailbox.wait_for(owner.email, "has a reply").get_content()
    assert "You have no closed cases" in me.get("cases?show=closed").text
    assert case.reference in me.get("cases?show=open").text


def test_a_report_without_ids_takes_the_site_and_time_as_typed(owner):
    me = member_of(owner)
    form = me.get("cases/new?since=2026-12-01T09:00:00+01:00")
    form.press("Send report", type="impersonation", origin=" Example.ORG/a/page?x=1", until="1 Dec 2026")
    case = Case.objects.get()
    assert case.origin == "https://example.org"
    assert f"{case.since:%d %H:%M} {case.until:%d %H:%M}" == "01 08:00 01 23:59"


def test_a_mistake_names_its_cause_and_keeps_the_text(owner, outsider, fleet):
    form, foreign = member_of(owner).get("cases/new"), fleet.crawl("https://other.example/")
    for fields, advice in [
        ({"origin": ""}, "Enter request ids, or else the site"),
        ({}, "Enter when it began"),
        ({"since": "01/02/2026"}, "year first"),
        ({"since": "2999-01-01"}, "in the past"),
        ({"since": "2026-02-02", "until": "2026-02-01"}, "after it began"),
        ({"origin": "other.example", "since": "2026-02-02"}, "one of your sites"),
        ({"origin": "*.example.org", "since": "2026-02-02"}, "like example.org"),
        ({"request_uuids": MARKUP}, "is not a request id"),
        ({"request_uuids": " ".join(str(uuid4()) for _ in range(101))}, "at most 100"),
        ({"request_uuids": f"{fleet.crawl(owner.origin)}\r\n{foreign}"}, f"no record of {foreign}"),
    ]:
        page = form.press("Send report", type="other", report_message=MARKUP, **fields)
        assert [advice in error for error in page.errors] == [True], page.errors
        assert MARKUP in page.text
    assert not Case.objects.exists()


def test_who_may_read_and_write(desk, owner, outsider):
    case, reader, other = desk.open("Ours."), member_of(owner, "read_only"), member_of(outsider)
    page = reader.get(f"cases/{case.uuid}")
    assert "Ours." in page.text
    assert not page.all("main form")
    for path in (f"cases/{case.uuid}", f"cases/{case.uuid}/requests", f"cases/{case.uuid}/appeal"):
        assert reader.post(path, message="Hello").status == 403
        assert (other.get(path).status, other.post(path, message="Hello").status) == (404, 404)
    assert reader.post("cases/new").status == 403
    assert case.reference not in other.get("cases").text
    assert fresh(case).revision == case.revision


@pytest.mark.requirement("ABU-6", "ABU-7")
def test_private_work_changes_nothing_that_the_reporter_can_see(desk, owner, fleet, mailbox):
    case = desk.open(requests=[UUID(fleet.crawl(owner.origin, job="MARKER"))])
    me, ann, bob = member_of(owner), colleague("marker-ann"), colleague("marker-bob")
    api = ["/abuse-reports", f"/abuse-reports/{case.uuid}", f"/abuse-reports/{case.uuid}/history"]

    def seen():
        outbox.deliver()
        pages = [me.get(path).text for path in ("cases", f"cases/{case.uuid}")]
        return [
            *pages,
            *(owner.get(path).text for path in api),
            *(mail.get_content() for mail in mailbox.to(owner.email)),
        ]

    actions.add_reporter_message(desk.reporter, case, "Hello?")
    before = seen()
    actions.take_next_case(ann, Case.objects.all())
    actions.add_private_note(ann, case, "MARKER")
    actions.assign_case(ann, case, bob.user, "MARKER")
    actions.mark_read(bob, case)
    assert seen() == before
    actions.reply_to_case(bob, case, "Looking.")
    actions.change_status(bob, case, "resolved", "Done.")
    actions.appeal_case(desk.reporter, case, "No.")
    assert not any("marker" in text.lower() for text in seen())
    # The organisation's audit log is the only other place that tells of staff's work.
    log = me.get("settings/audit-log").response.text
    assert str(case.uuid) in log
    assert not any(
        str(secret) in log for secret in (ann.user.uuid, bob.user.uuid, "marker", "ssigned", "ote added")
    )
    assert not {"assignee", "revision", "due_at", "resolve_by"} & set(ok(owner.get(api[1])))


def test_a_withheld_record_does_not_name_its_site(owner, fleet):
    early = fleet.crawl(owner.origin, world.ago(days=2))
    world.backdate_claim(owner, days=1)
    case, me = owner.report(early), member_of(owner)
    assert me.get("cases").all("td[data-label=Site]") == ["Not shown"]
    ok(owner.post(f"{case}/requests", {"request_uuids": [fleet.crawl(owner.origin)]}))
    assert me.get("cases").all("td[data-label=Site]") == ["example.org"]


def test_adding_requests_through_the_api(desk, owner, fleet, monkeypatch):
    case, own = f"/abuse-reports/{desk.open().uuid}", fleet.crawl(owner.origin)
    mixed = {"request_uuids": [own, fleet.crawl("https://other.example/")]}
    assert (
        refused(owner.post(f"{case}/requests", mixed), 404, "not_found")["errors"][0]["pointer"]
        == "#/request_uuids/1"
    )
    body = {"request_uuids": [own], "evidence": [{"status": 403}]}
    assert ok(owner.post(f"{case}/requests", body)).items() >= {"request_count": 1, **body}.items()
    assert "already has" in refused(owner.post(f"{case}/requests", body), 400, "invalid")["detail"]
    monkeypatch.setattr("apps.cases.actions.reports.MAX_REQUESTS_IN_CASE", 1)
    refused(owner.post(f"{case}/requests", {"request_uuids": [fleet.crawl(owner.origin)]}), 400, "invalid")
    assert [entry["event"] for entry in owner.list_all(f"{case}/history")] == ["opened", "requests_added"]


def test_the_list_makes_as_many_queries_however_long(desk, owner):
    me = member_of(owner)
    desk.open()
    few = queries_in(lambda: me.get("cases"))
    for _ in range(4):
        desk.open()
    assert queries_in(lambda: me.get("cases")) == few
