import re

from django.conf import settings

from apps.cases import actions
from apps.cases.correspondence import get_reply_address
from apps.cases.models import Case
from tests.portal import world
from tests.portal.cases.desk import colleague, complain
from tests.portal.inbox.letters import INBOX, SENDER, receive, sent_to
from tests.portal.visitors import Visitor, member_of


def test_a_cases_mail_is_one_thread_and_only_the_reporters_has_the_reply_address(desk, owner, mailbox):
    ann, case = colleague("ann"), desk.open()
    actions.reply_to_case(ann, case, "Looking.")
    desk.open()
    first, second, other = sent_to(mailbox, owner.email)
    assert first["References"] == second["References"] == second["In-Reply-To"] != other["References"]
    assert first["Reply-To"] == second["Reply-To"] == get_reply_address(case)
    assert {mail["Reply-To"] for mail in mailbox.to(ann.user.email)} == {INBOX}
    assert first["List-Unsubscribe"] is None


def test_without_an_inbox_a_complainant_is_sent_only_to_their_link(mailbox, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_INBOX_ADDRESS", None)
    page = complain(complainant=SENDER)
    actions.change_status(colleague("ann"), Case.objects.get(), "insufficient_evidence", "")
    receipt, answer = sent_to(mailbox)
    assert receipt["Reply-To"] is answer["Reply-To"] is None
    for text in (page.text, receipt.get_content(), answer.get_content()):
        assert not re.search("@|reply to this|appeal", text)
    assert "To send more evidence, open your complaint" in answer.get_content()


def test_one_click_stops_one_optional_topic(desk, owner, mailbox):
    member = member_of(owner)
    desk.open()
    [mail] = sent_to(mailbox, member.user.email)
    url = mail["List-Unsubscribe"].strip().strip("<>")
    assert mail["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert url in mail.get_content()
    assert "Stop mail about cases?" in Visitor().get(url).text
    assert Visitor().get(url.replace("cases", "ownership")).status == 404
    provider = world.http_client(checked=False)
    for _ in range(2):
        assert provider.post(url, data={"List-Unsubscribe": "One-Click"}).status_code == 200
    assert member.user.membership_set.get().mail_topics == ["exclusions", "ownership"]
    desk.open()
    assert len(sent_to(mailbox, member.user.email)) == 1


def test_an_answer_outlasts_a_deferral_and_a_refusal_shows_on_the_case(mailbox, clock):
    case, ann = receive().case, colleague("ann")
    mailbox.refused.add(SENDER)
    actions.reply_to_case(ann, case, "First.")
    assert sent_to(mailbox) == []
    mailbox.refused.clear()
    clock.advance(minutes=1)
    assert sent_to(mailbox)[0]["Reply-To"] == get_reply_address(case)
    assert not case.bounces.exists()

    mailbox.refused.add(SENDER)
    actions.reply_to_case(ann, case, "Second.")
    clock.advance(days=6)
    assert [(each.recipient, each.reason) for each in case.bounces.all()] == [(SENDER, "451 Try again later")]
