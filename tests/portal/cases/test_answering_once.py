"""Nobody is answered twice, nobody is left waiting, and no text is lost."""

import os
import random
from uuid import UUID

import pytest

from apps.cases import actions
from apps.cases.models import CannedReply, HistoryEntry
from apps.core.mail import outbox
from tests.portal import world
from tests.portal.cases.desk import colleague, fresh, listed
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok

SEND = "Send to the reporter"


def test_a_canned_reply_that_is_chosen_but_not_inserted_is_sent(desk):
    canned = CannedReply.objects.create(title="Slowed", text="We slowed down.")
    alone, among_many, me = desk.open(), desk.open(), staff_member()
    me.get(f"cases/{alone.uuid}").press(SEND, canned=str(canned.uuid), status="resolved")
    preview = me.get().press("Close", scope="all")
    preview.press("Close 1 case", canned=str(canned.uuid), status="resolved", message="Hello.")
    assert (fresh(alone).message, fresh(among_many).message) == (
        "We slowed down.",
        "Hello.\n\nWe slowed down.",
    )

    case = desk.open()
    page, chosen = me.get(f"cases/{case.uuid}"), str(canned.uuid)
    canned.delete()
    assert "has been deleted" in page.press(SEND, canned=chosen, status="resolved").errors[0]
    assert fresh(case).status == "received"


def test_the_text_of_a_bulk_reply_is_kept_for_the_next_batch(desk, monkeypatch):
    monkeypatch.setattr("apps.cases.views.staff.bulk.MAX_BULK_CASES", 1)
    cases, me = [desk.open() for _ in range(3)], staff_member()
    first = me.get().press("Reply", scope="all")
    actions.add_reporter_message(desk.reporter, cases[2], "It is worse now.")
    page = first.press("Send 1 reply", message="We are sorry.")
    for _ in cases:
        assert page.all("textarea") == ["We are sorry."]
        page = page.press("Send 1 reply")
    assert [case.history.filter(message="We are sorry.").count() for case in cases] == [1, 1, 1]
    assert me.get().press("Reply", scope="all").all("textarea") == [""]


@pytest.mark.parametrize("sent", ["message", "requests"])
def test_evidence_after_insufficient_evidence_reopens_the_case(desk, owner, fleet, mailbox, sent):
    case, me = desk.open(), staff_member()
    me.get(f"cases/{case.uuid}").press(SEND, status="insufficient_evidence")
    told = member_of(owner).get(f"cases/{case.uuid}").text
    told += mailbox.wait_for(owner.email, "is now closed").get_content()
    assert "appeal" not in told
    if sent == "message":
        actions.add_reporter_message(desk.reporter, case, "Here is my log.")
    else:
        actions.add_requests(desk.reporter, case, [UUID(fleet.crawl(desk.origin))])
    case = fresh(case)
    assert (case.status, case.appeals, case.turn) == ("investigating", 0, "staff")
    assert case.due_at == case.respond_by > world.ago()
    assert listed(me.get("?view=open")) == listed(me.get("?view=mine")) == [case.reference]


def test_taking_a_colleagues_case_says_so_and_tells_them(desk, mailbox):
    ann = colleague("ann")
    case, me = desk.open(assignee=ann.user), staff_member()
    me.get(f"cases/{case.uuid}").press("Take over from ann")
    assert fresh(case).assignee == me.user
    assert mailbox.wait_for(ann.user.email, f"was taken from you by {me.user.email}")


def test_answering_takes_an_unassigned_case_and_moves_it_on(desk, staff):
    ann, me = colleague("ann"), staff_member("triager")
    new, hers = desk.open(), desk.open(assignee=ann.user)
    for case in (new, hers):
        me.get(f"cases/{case.uuid}").press(SEND, message="We are looking.")
    assert (fresh(new).assignee, fresh(new).status, fresh(hers).assignee) == (me.user, "triaging", ann.user)
    ok(staff.post("/cases/next"), 204)


def test_take_next_stays_inside_the_view(desk, staff):
    case, me = desk.open(), staff_member("triager")
    for view in ("overdue", "due_soon", "replied", "mine"):
        assert me.get(f"?view={view}").press("Take next").path == f"/staff/?view={view}"
        ok(staff.post("/cases/next", {"view": view}), 204)
    assert fresh(case).assignee is None


def test_only_ones_own_private_steps_leave_a_reply_current(desk):
    case = desk.open()
    page = staff_member().get(f"cases/{case.uuid}")
    page.press("Take this case").press("Add private note", text="Mine.")
    assert page.press(SEND, message="One.").status == 200
    assert page.press(SEND, message="Two.").status == 409


@pytest.mark.parametrize("seed", range(int(os.environ.get("DESK_SEEDS", 1))))
def test_two_staff_at_once_never_send_a_reply_twice_or_lose_one(desk, owner, mailbox, seed):
    """Each keeps a page open while the other works, and sometimes double-clicks or adds a note first."""
    main, duplicate = desk.open(), desk.open()
    actions.merge_case(colleague("lead", "lead"), duplicate, main)
    people = [staff_member("triager", email=f"{name}@bots.example.net") for name in ("ann", "bob")]
    generators = [random.Random(f"{seed} {number}") for number in range(2)]
    pages = [person.get(f"cases/{main.uuid}") for person in people]
    # For each reply that its writer was told had gone, the replies that their page had shown.
    sent, refused = {}, []

    def act(number, text):
        page, generator = pages[number], generators[number]
        if generator.random() < 0.3:
            page.press("Add private note", text=f"Note before {text}")
        answer = page.press(SEND, message=text)
        if generator.random() < 0.3:
            assert page.press(SEND, message=text).status == answer.status
        if answer.status == 200:
            sent[text] = page.all("#conversation .entry.public .written")
        else:
            assert (answer.status, answer.all("textarea[name=message]")) == (409, [text])
            refused.append(text)
        pages[number] = answer

    for turn in range(6):
        world.run_concurrently(2, lambda number, turn=turn: act(number, f"Reply {turn}-{number}."))
        if generators[0].random() < 0.3:
            actions.add_reporter_message(desk.reporter, generators[0].choice([main, duplicate]), "And?")

    assert sent
    assert refused
    for case in (main, duplicate):
        entries = case.history.filter(event=HistoryEntry.Kind.STAFF_REPLY).order_by("created_at")
        replies = [entry.message for entry in entries]
        assert sorted(replies) == sorted(sent)
        assert all(sent[text] == replies[:position] for position, text in enumerate(replies))
    outbox.deliver()
    mails = [mail.get_content() for mail in mailbox.to(owner.email, "has a reply")]
    assert [sum(text in mail for mail in mails) for text in sent] == [1] * len(sent) == [1] * len(mails)
