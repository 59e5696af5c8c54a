import pytest

from apps.cases import actions
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core.problems import Conflict
from tests.portal import world
from tests.portal.cases.desk import colleague, fresh
from tests.portal.visitors import staff_member
from tests.support.clients import ok, refused

WHY = {"message": "You missed one."}


def test_only_a_closed_case_can_be_appealed(desk, owner):
    case = desk.open()
    for status, allowed in zip(Status, [False] * 3 + [True] * 3, strict=True):
        Case.objects.update(status=status, appeals=0)
        response = owner.post(f"/abuse-reports/{case.uuid}/appeal", WHY)
        expected = (200, "investigating") if allowed else (409, status)
        assert (response.status_code, fresh(case).status) == expected


def test_an_appeal_goes_to_someone_who_did_not_decide(desk, owner, staff, mailbox):
    case, ann, bob = desk.open(), colleague("ann"), colleague("bob", "lead")
    appeal, inside = f"/abuse-reports/{case.uuid}/appeal", f"/cases/{case.uuid}"
    ok(staff.post(f"{inside}/status", {"status": "closed_no_finding"}))
    assert sorted(
        each.status_code for each in world.run_concurrently(2, lambda _: owner.post(appeal, WHY))
    ) == [
        200,
        409,
    ]
    assert (fresh(case).assignee, fresh(case).closed_at) == (bob.user, None)
    mailbox.wait_for(bob.user.email, "was appealed")

    refused(staff.post(f"{inside}/status", {"status": "resolved"}), 409, "own_decision")
    refused(staff.post(f"{inside}/assignee", {"assignee": "Lead@bots.example.net"}), 409, "own_decision")
    page = staff_member().get(f"cases/{case.uuid}")
    assert "someone else must decide its appeal" in page.text
    assert "Take this case" not in page.all("button")
    actions.assign_case(bob, case, None)
    ok(staff.post("/cases/next"), 204)
    assert actions.take_next_case(bob, Case.objects.all()) == case

    actions.change_status(bob, case, "closed_no_finding", "")
    assert ok(owner.post(appeal, WHY))["under_appeal"]
    assert fresh(case).assignee == ann.user
    with pytest.raises(Conflict):
        actions.change_status(bob, case, "resolved", "")
    actions.change_status(ann, case, "resolved", "")
    assert "write to" in refused(owner.post(appeal, WHY), 409, "no_more_appeals")["detail"]


def test_a_team_of_one_hears_its_own_appeal_and_is_told_so(desk):
    case, alone, _ = desk.open(), colleague("lead", "lead"), colleague("reader", "auditor")
    actions.change_status(alone, case, "resolved", "")
    actions.appeal_case(desk.reporter, case, "No.")
    assert fresh(case).assignee == alone.user
    actions.assign_case(alone, case, None)
    page = staff_member().get().press("Take next")
    assert "you may hear its appeal" in page.text
    page.press("Send to the reporter", status="resolved")
    assert (fresh(case).status, fresh(case).under_appeal) == ("resolved", False)
