"""Merged cases. `test_staff_only` checks that no reporter sees another."""

import pytest

from apps.cases import actions
from apps.cases.actions import bulk
from apps.cases.models import Case
from apps.core.mail import outbox
from apps.privacy import retention
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, fresh, listed, references
from tests.portal.visitors import staff_member
from tests.support.clients import ok, refused

SEND = "Send to the reporter"


@pytest.fixture
def other_desk(outsider):
    return Desk(outsider)


@pytest.fixture
def merged(desk, other_desk):
    main, duplicate = desk.open("First."), other_desk.open("Second.")
    actions.merge_case(colleague("ann"), duplicate, main)
    return fresh(main), fresh(duplicate)


def answers(case):
    return list(case.history.exclude(event="opened").order_by("created_at").values_list("message", flat=True))


def test_duplicates_are_worked_as_one_case_and_each_reporter_is_answered_alone(
    desk, other_desk, outsider, mailbox
):
    soon = world.ago(hours=-1)
    main, duplicate = desk.open("First."), other_desk.open("Second.", respond_by=soon, due_at=soon)
    me = staff_member("triager")
    page = me.get(f"cases/{duplicate.uuid}")
    assert "names no single case" in page.press("Merge this case", into="the other one").errors[0]
    page = page.press("Merge this case", into=f"Case {main.reference.upper()}")
    assert (fresh(main).due_at, fresh(duplicate).remind_at) == (soon, None)
    assert fresh(duplicate).updated_at == duplicate.updated_at

    actions.add_reporter_message(other_desk.reporter, duplicate, "Any news?")
    assert listed(me.get()) == listed(me.get("?view=replied")) == [main.reference]
    page = page.press(SEND, message="Too soon.")
    assert (page.status, page.all("#conversation .written")) == (409, ["First.", "Second.", "Any news?"])
    page = page.press(SEND, message="We also hit example.org.")
    assert "would tell others who reported" in page.errors[0]
    page = page.press(SEND, message="Only for example.org.", only_here="on")
    page.press(SEND, message="{{site}} is left alone ({{ Reference }}).", status="resolved")
    assert answers(main) == ["Only for example.org.", f"example.org is left alone ({main.reference})."]
    assert answers(duplicate) == ["Any news?", f"other.example is left alone ({duplicate.reference})."]
    assert (fresh(duplicate).status, fresh(duplicate).merged_into) == ("resolved", main)
    outbox.deliver()
    assert len(mailbox.to(outsider.email, "is now resolved")) == 1


@pytest.mark.parametrize("step", ["appeal", "evidence", "main appeal", "closed alone", "undone"])
def test_no_open_case_stays_hidden_behind_another(desk, other_desk, merged, step):
    (main, duplicate), me, ann = merged, staff_member(), colleague("ann")
    if step == "undone":
        me.get(f"cases/{duplicate.uuid}").press("Undo the merge")
    else:
        actions.change_status(ann, main, "insufficient_evidence", "", to_merged=step != "closed alone")
    if step == "appeal":
        actions.appeal_case(other_desk.reporter, duplicate, "No.")
    elif step == "evidence":
        actions.add_reporter_message(other_desk.reporter, duplicate, "My log.")
    elif step == "main appeal":
        actions.appeal_case(desk.reporter, main, "No.")
    still_open = {"undone": [main, duplicate], "main appeal": [main]}.get(step, [duplicate])
    assert sorted(listed(me.get())) == sorted(references(*still_open))
    assert fresh(duplicate).merged_into is None
    assert all(fresh(case).remind_at for case in still_open)


@pytest.mark.parametrize("to_merged", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_bulk_step_on_both_sides_of_a_merge_answers_each_once(merged, to_merged, order):
    revisions = {case.pk: case.revision for case in merged[::order]}
    outcome = bulk.close_cases(colleague("ann"), revisions, "resolved", "Done.", to_merged=to_merged)
    assert (len(outcome.done), outcome.skipped) == (2, {})
    assert [answers(case) for case in merged] == [["Done."], ["Done."]]


def test_the_api_merges_only_open_cases_and_makes_no_chain(desk, merged, staff):
    (main, duplicate), third, closed = merged, desk.open(), desk.open()
    actions.change_status(colleague("ann"), closed, "resolved", "")
    for case, into in (
        (third, third),
        (third, duplicate),
        (duplicate, third),
        (third, closed),
        (closed, third),
    ):
        refused(staff.post(f"/cases/{case.uuid}/merge", {"into": str(into.uuid)}), 409, "not_mergeable")
    assert ok(staff.post(f"/cases/{main.uuid}/merge", {"into": str(third.uuid)}))["merged_into"] == str(
        third.uuid
    )
    assert ok(staff.get(f"/cases/{third.uuid}"))["duplicates"] == [str(main.uuid), str(duplicate.uuid)]
    assert ok(staff.post(f"/cases/{main.uuid}/merge", {"into": None}))["merged_into"] is None


def test_two_cases_merged_into_each_other_at_once_make_one_merge(desk, staff):
    uuids = [str(desk.open().uuid) for _ in range(2)]
    results = world.run_concurrently(
        2, lambda n: staff.post(f"/cases/{uuids[n]}/merge", {"into": uuids[1 - n]})
    )
    assert sorted(result.status_code for result in results) == [200, 409]


def test_an_answer_in_a_duplicate_is_seen_before_another_goes_from_its_main_case(merged):
    main, duplicate = merged
    page = staff_member().get(f"cases/{main.uuid}")
    actions.reply_to_case(colleague("ann"), duplicate, "Only to you.")
    assert "Only to you." in page.press(SEND, message="To all.").all("#missed")[0]
    assert (answers(main), answers(duplicate)) == ([], ["Only to you."])


@pytest.mark.parametrize("expires", [0, 1])
def test_either_side_of_a_merge_can_expire_first(merged, expires):
    actions.change_status(colleague("ann"), merged[0], "resolved", "")
    Case.objects.filter(pk=merged[expires].pk).update(updated_at=world.ago(days=5000))
    retention.delete_expired_data()
    left = Case.objects.get()
    assert (left, left.merged_into) == (merged[1 - expires], None)
    assert staff_member().get(f"cases/{left.uuid}").all(".written")[0] == left.report_message


@pytest.mark.parametrize("own_first", [True, False])
def test_a_main_case_waits_until_each_reporter_is_answered(other_desk, merged, own_first):
    (main, duplicate), ann = merged, colleague("ann")
    actions.add_reporter_message(other_desk.reporter, duplicate, "Any news?")
    answers = [
        lambda: actions.reply_to_case(ann, main, "For you alone.", to_merged=False),
        lambda: actions.reply_to_case(ann, duplicate, "And for you."),
    ]
    answers.pop(0 if own_first else 1)()
    main = fresh(main)
    assert (main.turn, main.reporter_replied, main.due_at) == ("staff", True, main.respond_by)
    answers.pop()()
    main = fresh(main)
    assert (main.turn, main.reporter_replied, main.due_at) == ("reporter", False, main.resolve_by)
