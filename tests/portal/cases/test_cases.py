from itertools import product
from uuid import UUID, uuid4

import pytest

from apps.cases.models import Case
from apps.core.database.append_only import permit_changes
from apps.core.mail import outbox
from apps.exclusions.models import Policy
from apps.records.models import Record
from tests.portal import world
from tests.support.clients import Client, enroll, ok, refused

OPEN = ["received", "triaging", "investigating"]
CLOSED = ["resolved", "closed_no_finding", "insufficient_evidence"]


@pytest.fixture
def case(owner, fleet):
    return owner.report(fleet.crawl("https://example.org/", job="MARKER-job"))


def for_staff(case):
    return case.replace("abuse-reports", "cases")


@pytest.mark.requirement("ABU-5", "ABU-6")
def test_each_change_is_in_the_history_and_mailed(staff, owner, case, mailbox):
    ok(staff.post(f"{for_staff(case)}/status", {"status": "investigating"}))
    ok(owner.post(f"{case}/messages", {"message": "It happened again."}), 201)
    answer = "Fixed <b>&</b>\nBcc: x@example.org {{ contact }}"
    ok(staff.post(f"{for_staff(case)}/status", {"status": "Resolved", "message": answer}))

    shown, history = ok(owner.get(case)), owner.list_all(f"{case}/history", limit=3)
    assert [(entry["event"], entry["status"]) for entry in history] == [
        ("opened", "received"),
        ("status_changed", "investigating"),
        ("reporter_message", "investigating"),
        ("status_changed", "resolved"),
    ]
    assert (shown["status"], shown["message"]) == ("resolved", answer)
    assert (shown["created_at"], shown["updated_at"]) == (history[0]["created_at"], history[-1]["created_at"])
    mail = mailbox.wait_for(owner.email, "is now resolved")
    assert answer in mail.get_content().replace("\r\n", "\n")
    assert f"{shown['report_uuid']} is now resolved" in mail.get_content()
    assert shown["report_uuid"] not in mail["Subject"]
    assert "Bcc" not in mail
    assert len(mailbox.to(owner.email, "Your report about example.org")) == 3
    assert len(mailbox.to("lead@bots.example.net")) == 2
    assert owner.list_all("/abuse-reports", status="resolved") == [shown]


@pytest.mark.requirement("ABU-5")
def test_every_transition_is_allowed_or_refused(staff, case):
    for old, new in product(OPEN + CLOSED, repeat=2):
        Case.objects.update(status=old)
        allowed = new == "investigating" if old in CLOSED else new not in OPEN[: OPEN.index(old) + 1]
        response = staff.post(f"{for_staff(case)}/status", {"status": new})
        assert (response.status_code, Case.objects.get().status) == ((200, new) if allowed else (409, old))


def test_two_people_closing_at_once_close_it_once(staff, owner, case):
    replies = world.run_concurrently(
        3, lambda index: staff.post(f"{for_staff(case)}/status", {"status": CLOSED[index]})
    )
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409]
    assert len(owner.list_all(f"{case}/history")) == 2


@pytest.mark.requirement("ABU-7", "VER-4", "ABU-6")
def test_nothing_private_reaches_the_reporter(staff, owner, case, mailbox):
    before = ok(owner.get(case))
    ok(staff.post(f"{for_staff(case)}/notes", {"text": "MARKER-note"}), 201)
    assert ok(owner.get(case)) == before
    staff.post(f"{for_staff(case)}/status", {"status": "resolved"})
    outbox.deliver()
    seen = [owner.get(path).text for path in (case, f"{case}/history", "/abuse-reports", "/requests")]
    seen += [mail.get_content() for mail in mailbox.to(owner.email)]
    assert not any("MARKER" in text or "lead@" in text for text in seen)
    inside = ok(staff.get(for_staff(case)))
    assert (inside["notes"][0]["text"], inside["records"][0]["job"]) == ("MARKER-note", "MARKER-job")


def test_a_case_keeps_its_own_copy_of_the_records(staff, case):
    with permit_changes():
        Record.objects.all().delete()
    assert ok(staff.get(for_staff(case)))["records"][0]["url"] == "https://example.org/"


@pytest.mark.requirement("ABU-8")
def test_a_case_is_for_its_tenant_while_it_owns_the_site(owner, case, stranger, dns):
    refused(Client(stranger.http, case[-36:]).get(case), 401, "unauthenticated")
    world.claim_of(owner).update(ended_at=world.ago())
    buyer = enroll(stranger, dns, owner.origin)
    for site in (owner, buyer):
        assert site.get(case).content == site.get(f"/abuse-reports/{uuid4()}").content
        assert site.list_all("/abuse-reports") == []


@pytest.mark.requirement("ABU-2")
def test_one_foreign_id_refuses_the_whole_report(owner, fleet):
    uuids = [fleet.crawl("https://example.org/"), fleet.crawl("https://other.example/")]
    problem = refused(
        owner.post("/abuse-reports", {"request_uuids": uuids, "type": "other"}), 404, "not_found"
    )
    assert [error["pointer"] for error in problem["errors"]] == ["#/request_uuids/1"]
    assert ok(owner.get(owner.report(uuids[0], uuids[0].upper())))["request_count"] == 1


def test_traffic_without_ids_is_reported_by_origin_and_time(owner, outsider):
    when = {"origin": owner.origin, "since": "2026-12-01T00:00:00Z", "until": "2026-12-02T00:00:00Z"}
    shown = ok(owner.get(owner.report(type="impersonation", **when)))
    assert shown.items() >= {**when, "request_count": 0}.items()
    refused(outsider.post("/abuse-reports", {"type": "impersonation", **when}), 403, "origin_not_covered")


@pytest.mark.requirement("ABU-1", "ABU-2")
@pytest.mark.parametrize(
    "change",
    [
        {"type": None},
        {"type": "rudeness"},
        {"request_uuids": []},
        {"request_uuids": [str(UUID(int=number, version=4)) for number in range(101)]},
        {"report_message": "a" * 10_001},
        {"evidence": [{}] * 101},
        {"evidence": [{"log": "a" * 70_000}]},
    ],
    ids=lambda change: str(change)[:24],
)
def test_a_report_is_categorised_and_bounded(owner, change):
    body = {"request_uuids": [str(uuid4())], "type": "other", **change}
    problem = refused(owner.post("/abuse-reports", body), 400, "invalid")
    assert [error["pointer"] for error in problem["errors"]] == [f"#/{name}" for name in change]


@pytest.mark.requirement("ABU-4")
def test_reports_alone_stop_nothing(owner, fleet):
    uuid = fleet.crawl("https://example.org/")
    for _ in range(20):
        owner.report(uuid)
    world.run_command("sweep")
    assert {case.status for case in Case.objects.all()} == {"received"}
    assert not Policy.objects.exists()
    assert fleet.instance().sync()["lease_seconds"] == 300


def test_staff_commands(case):
    world.run_command("staff", "add", " Ops@Bots.Example.net")
    staff = Client(
        world.http_client(),
        world.run_command("staff", "token", "OPS@bots.example.net").split()[-1],
        "/staff/api",
    )
    ok(staff.post(f"{for_staff(case)}/notes", {"text": "a"}), 201)
    world.run_command("staff", "add", "ops@bots.example.net", "--role", "auditor")
    refused(staff.post(f"{for_staff(case)}/notes", {"text": "a"}), 403, "missing_permission")
    assert len(staff.list_all("/cases")) == 1
    world.run_command("staff", "remove", "ops@bots.example.net")
    refused(staff.get("/cases"), 401, "unauthenticated")
