from uuid import uuid4

from apps.cases import actions
from apps.cases.actions import configuration
from apps.cases.models import HistoryEntry
from apps.core.mail import outbox
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, fresh, listed, references
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import ok, refused


def replies():
    return sorted(each.case.reference for each in HistoryEntry.objects.filter(event="staff_reply"))


def test_ticked_rows_are_assigned_with_one_mail(desk, mailbox):
    one, two, left = desk.open(), desk.open(), desk.open()
    me, ann = staff_member(), colleague("ann")
    assert "No case was chosen" in me.get().press("Assign").text
    preview = me.get().press("Assign", case=[str(one.uuid), str(two.uuid)])
    assert listed(preview) == references(two, one)
    assert preview.press("Assign 2 cases").errors == ["To: Choose who gets it."]
    assert "Assigned 2 cases." in preview.press("Assign 2 cases", assignee=ann.user.email, note="Yours.").text
    assert [fresh(case).assignee for case in (one, two, left)] == [ann.user, ann.user, None]
    assert one.notes.get().text == "Yours."
    outbox.deliver()
    assert [mail["Subject"] for mail in mailbox.to(ann.user.email)] == ["2 cases were handed to you"]


def test_a_step_acts_only_on_what_was_previewed_and_is_unchanged(desk):
    same, changed, _ = desk.open("deploy"), desk.open("deploy"), desk.open("unrelated")
    preview = staff_member().get("?q=deploy").press("Close", scope="all")
    arrived = desk.open("deploy")
    actions.add_reporter_message(desk.reporter, changed, "It is worse now.")
    mistaken = preview.press("Close 2 cases", message=MARKUP)
    assert (mistaken.errors, listed(mistaken)) == (["Outcome: Choose an outcome."], references(changed, same))

    page = mistaken.press("Close 2 cases", status="resolved")
    assert [fresh(case).status for case in (same, changed, arrived)] == ["resolved", "received", "received"]
    assert "Closed 1 case. " in page.text
    assert f"{changed.reference} It changed after your preview." in page.text
    assert "Closed 1 case." in page.press("Close 1 case").text
    assert (fresh(changed).status, fresh(changed).message) == ("resolved", MARKUP)


def test_many_matches_come_in_batches_and_each_gets_one_reply(desk, monkeypatch):
    monkeypatch.setattr("apps.cases.views.staff.bulk.MAX_BULK_CASES", 2)
    cases, me = [desk.open() for _ in range(3)], staff_member()
    canned = configuration.save_canned_reply(colleague("lead", "lead"), None, "Sorry", "We are sorry.")
    preview = me.get().press("Reply", scope="all").press("Insert", canned=str(canned.uuid))
    preview.press("Send 2 replies")
    # A double click.
    rest = preview.press("Send 2 replies")
    assert listed(rest) == references(cases[0])
    assert rest.press("Send 1 reply", message="Sorry.").path == "/staff/"
    assert replies() == sorted(references(*cases))
    assert fresh(cases[2]).message == "We are sorry."


def test_words_for_several_reporters_cannot_name_one_of_them(desk, outsider):
    ours = [desk.open(), desk.open()]
    Desk(outsider).open()
    me = staff_member()
    page = me.get().press("Reply", scope="all").press("Send 3 replies", message="We hit Other.example too.")
    assert "other.example" in page.errors[0]
    assert replies() == []
    me.get("?origin=example.org").press("Reply", scope="all").press("Send 2", message="Sorry, example.org.")
    assert replies() == sorted(references(*ours))


def test_cases_are_taken_to_an_incident(desk, monkeypatch):
    old, new = desk.open(), desk.open()
    me = staff_member("triager")
    page = me.get().press("Attach", scope="all")
    assert (page.status, page.path) == (200, f"/staff/incidents/attach?case={new.uuid}&case={old.uuid}")
    monkeypatch.setattr("apps.cases.views.staff.bulk.MAX_ATTACHED", 1)
    page = me.get().press("Attach", scope="all").follow("Next cases").follow("Choose the incident")
    assert page.path == f"/staff/incidents/attach?case={old.uuid}"
    assert staff_member("auditor").get("cases/bulk?step=close&scope=all").status == 403


def test_the_api_reports_each_case_that_it_skips(desk, staff):
    plain, stale, closed, unknown = desk.open(), desk.open(), desk.open(), str(uuid4())
    ok(staff.post(f"/cases/{closed.uuid}/status", {"status": "resolved"}))
    cases = [{"report_uuid": str(case.uuid)} for case in (plain, closed)]
    cases += [{"report_uuid": str(stale.uuid), "revision": 0}, {"report_uuid": unknown}]
    for wrong in ({"step": "close", "status": "triaging"}, {"step": "reply"}, {"step": "assign"}):
        refused(staff.post("/cases/bulk", {"cases": cases, **wrong}), 400, "invalid")
    outcome = ok(staff.post("/cases/bulk", {"step": "close", "status": "resolved", "cases": cases}))
    assert outcome["done"] == [str(plain.uuid)]
    assert [each["code"] for each in outcome["skipped"]] == ["invalid_transition", "stale", "not_found"]


def test_two_steps_at_once_on_one_preview_reply_once(desk, outsider, staff):
    cases = [each.open() for each in (desk, Desk(outsider)) for _ in range(2)]
    chosen = [{"report_uuid": str(case.uuid), "revision": case.revision} for case in cases]

    def send(index):
        return ok(
            staff.post(
                "/cases/bulk", {"step": "reply", "message": "Sorry.", "cases": chosen[:: 1 if index else -1]}
            )
        )

    assert sorted(len(outcome["done"]) for outcome in world.run_concurrently(2, send)) == [0, 4]
    assert replies() == sorted(references(*cases))
