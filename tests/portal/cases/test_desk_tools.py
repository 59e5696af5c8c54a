"""Subjects, turns, canned replies, viewers, and sending and taking the next case."""

from importlib import import_module

from django.apps import apps

from apps.cases import actions, tasks
from apps.cases.models import CannedReply, Case, CaseViewer
from apps.cases.subjects import make_subject
from apps.tenants.models import Dispute
from tests.portal import world
from tests.portal.cases.desk import colleague, complain, fresh, listed
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import Applicant, ok
from tests.support.waiting import eventually


def test_a_subject_is_the_first_line_that_says_something():
    for text, subject in [
        ("Dear abuse team,\r\n\r\n  Too   fast.\r\nStop.", "Too fast."),
        ("Stop!", "Stop!"),
        (" \n", ""),
        ("a" * 500, "a" * 119 + "…"),
    ]:
        assert make_subject(text) == subject
    assert len(make_subject("q\u0301" * 500)) == 120


def test_staff_can_change_a_subject_and_redaction_removes_it(desk, staff):
    case, me = desk.open("Too fast."), staff_member()
    page = me.get(f"cases/{case.uuid}").press("Save the subject", subject=f"Zebra {MARKUP}")
    assert page.all("h1") == [f"Zebra {MARKUP}"]
    assert ok(staff.post(f"/cases/{case.uuid}/subject", {"subject": "Okapi"}))["subject"] == "Okapi"
    assert listed(me.get("?q=okapi")) == [case.reference]
    actions.redact_case(case)
    assert (me.get(page.path).all("h1"), listed(me.get("?q=okapi"))) == (["Something else"], [])


def test_a_complaint_is_counted_under_the_category_that_staff_give_it(desk, staff):
    complain(type="other")
    case = Case.objects.get()
    staff_member("triager").get(f"cases/{case.uuid}").press("Save the category", type="impersonation")
    assert (fresh(case).type, case.milestones.get().type) == ("impersonation", "impersonation")
    assert ok(staff.post(f"/cases/{case.uuid}/category", {"type": "other"}))["type"] == "other"
    assert staff.post(f"/cases/{desk.open().uuid}/category", {"type": "impersonation"}).status_code == 409


def test_whose_turn_it_is_and_the_migration_agrees(desk, paused):
    ann, case = colleague("ann"), desk.open("Hello,\nToo fast.")
    migration = import_module("apps.cases.migrations.0003_fill_desk_fields")
    for step, turn in [
        (lambda: actions.add_private_note(ann, case, "Hm."), "staff"),
        (lambda: actions.reply_to_case(ann, case, "Which page?"), "reporter"),
        (lambda: actions.add_reporter_message(desk.reporter, case, "All."), "staff"),
        (lambda: actions.mark_read(ann, case), "staff"),
        (lambda: actions.change_status(ann, case, "insufficient_evidence", ""), "reporter"),
        (lambda: actions.change_status(ann, case, "investigating", ""), "staff"),
        (lambda: actions.change_status(ann, case, "resolved", ""), "nobody"),
        (lambda: actions.add_reporter_message(desk.reporter, case, "Thanks."), "staff"),
        (lambda: actions.mark_read(ann, case), "nobody"),
    ]:
        step()
        expected = (turn, "Too fast.", case.activity.latest("revision").created_at)
        stored = Case.objects.values_list("turn", "subject", "last_activity_at")
        assert stored.get() == expected
        Case.objects.update(turn="staff", subject="", last_activity_at=world.ago(days=9))
        migration.fill_fields(apps, None)
        assert stored.get() == expected


def test_a_canned_reply_is_one_step_with_placeholders_and_a_status(desk, staff):
    form = staff_member().get("cases/canned-replies/new")
    assert "{{name}} is not a placeholder" in form.press("Save", title="Done", text="Dear {{name}}").errors[0]
    form.press("Save", title="Done", text="We left {{site}}. Quote {{reference}}.", status="resolved")
    assert staff.list_all("/canned-replies")[0]["status"] == "resolved"
    first, second, me = desk.open(), desk.open(), staff_member("triager")
    canned = str(CannedReply.objects.get().uuid)
    page = me.get(f"cases/{first.uuid}").press("Send and take next", canned=canned)
    assert (fresh(first).status, fresh(first).message) == (
        "resolved",
        f"We left example.org. Quote {first.reference}.",
    )
    assert (page.path, fresh(second).assignee) == (f"/staff/cases/{second.uuid}", me.user)
    page = page.press("Send and take next", canned=canned, status="closed_no_finding")
    assert (page.path, fresh(second).status) == ("/staff/", "closed_no_finding")
    assert "There is no unassigned case" in page.text


def test_in_mine_the_next_case_is_one_that_waits_for_me(desk):
    me = staff_member()
    first, _, third = (desk.open(assignee=me.user, turn=turn) for turn in ("staff", "reporter", "staff"))
    page = me.get(f"cases/{first.uuid}?view=mine").press("Send and take next", status="investigating")
    assert page.path == f"/staff/cases/{third.uuid}?view=mine"


def test_colleagues_see_who_has_a_case_open_until_they_leave(desk, staff):
    case = desk.open()
    ann, bob = (staff_member("triager", email=f"{name}@bots.example.net") for name in ("ann", "bob"))
    path = f"cases/{case.uuid}"
    assert ann.get(path).all("#presence") == [""]
    assert bob.get(path).all("#presence") == ["ann is viewing this case"]
    ann.post(path, form="ViewingForm", seen=1, has_left="true")
    assert ok(staff.get(f"/{path}"))["viewers"] == ["bob@bots.example.net"]
    CaseViewer.objects.update(seen_at=world.ago(minutes=2))
    assert staff_member("auditor").get(path).status == 200
    assert ok(staff.get(f"/{path}"))["viewers"] == []
    tasks.maintain_queue()
    assert not CaseViewer.objects.exists()


def test_the_menu_counts_the_decisions_that_wait(desk, owner, stranger, dns, staff):
    me = staff_member()
    assert me.get().all(".sections li .tag") == []
    asked = ok(
        owner.post("/redaction-requests", {"report_uuid": str(desk.open().uuid), "reason": "Private."}), 201
    )
    challenger = Applicant(stranger, owner.origin, contact_email="new@buyer.example")
    challenger.publish(dns)
    challenger.verify()
    eventually(lambda: Dispute.objects.update(status="with_staff"))
    assert {"Ownership 1 waiting", "Redactions 1 waiting"} <= set(me.get().all(".sections li"))
    ok(
        staff.post(
            f"/redaction-requests/{asked['redaction_request_uuid']}/decision",
            {"grant": False, "message": "No."},
        )
    )
    assert "Redactions" in me.get().all(".sections li")
