import re
from uuid import uuid4

import pytest
from django.conf import settings

from apps.cases import actions
from apps.cases.models import Case
from apps.core.mail import outbox
from tests.portal.cases.desk import colleague, complain
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support.clients import ok, refused


def test_the_answer_is_the_same_whatever_it_names(owner, fleet, mailbox):
    named = [("example.org", fleet.crawl(owner.origin)), ("nobody.example", str(uuid4()))]
    answers = set()
    for number, (site, uuid) in enumerate(named):
        page = complain(origin=site, request_uuids=uuid, complainant=f"{number}@elsewhere.example")
        mail = mailbox.wait_for(f"{number}@elsewhere.example", "was received")
        answers.add(
            re.sub("[0-9a-f]{8}", "", f"{page.status} {page.text} {mail['Subject']} {mail.get_content()}")
        )
    assert len(answers) == 1
    assert [case.records.count() for case in Case.objects.order_by("created_at")] == [1, 0]


@pytest.mark.requirement("ABU-7")
def test_only_staff_see_it_and_they_are_warned(owner, fleet, staff, mailbox):
    complain(request_uuids=fleet.crawl(owner.origin))
    case, me = Case.objects.get(), member_of(owner)
    assert owner.list_all("/abuse-reports") == []
    refused(owner.get(f"/abuse-reports/{case.uuid}"), 404, "not_found")
    assert me.get(f"cases/{case.uuid}").status == 404

    desk = staff_member()
    assert "Unverified" in desk.get().text
    assert "1 of these reporters is unverified" in desk.get().press("Reply", scope="all").text
    page = desk.get(f"cases/{case.uuid}")
    assert "This reporter is unverified" in page.all(".card.public")[0]
    assert MARKUP in page.text
    page.press("Send to the reporter", message="We have slowed down.", status="resolved")
    assert (
        "We have slowed down."
        in mailbox.wait_for("someone@elsewhere.example", "About complaint").get_content()
    )
    shown = ok(staff.get(f"/cases/{case.uuid}"))
    assert (shown["unverified"], shown["reporter"]) == (True, "someone@elsewhere.example")
    assert not mailbox.to(owner.email, "omplaint") + mailbox.to(owner.email, "Your report")


def test_a_bystander_gets_few_mails_and_none_of_the_strangers_words(mailbox):
    for number in range(4):
        address = f"by.stander+{number}@elsewhere.example"
        assert complain(f"192.0.2.{number}", origin="stranger.example", complainant=address).status == 200
    outbox.deliver()
    assert len(mailbox.messages) == 2
    ann, case = colleague("ann"), Case.objects.first()
    actions.reply_to_case(ann, case, "Thank you.")
    actions.change_status(ann, case, "resolved", "")
    outbox.deliver()
    assert len(mailbox.messages) == 4
    assert not any(
        "stranger" in f"{mail['Subject']} {mail.get_content()}".lower() for mail in mailbox.messages
    )


def test_it_is_limited_by_address_and_spends_none_of_the_owners_quota(desk, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_RATE_LIMIT_FACTOR", 0.1)
    assert complain().status == 200
    again = complain()
    assert again.status == 429
    assert MARKUP in again.text
    for number in range(5):
        assert complain(f"192.0.2.{number}").status == 200
    desk.open()


def test_mistakes_are_named():
    page = complain(origin="", report_message=" ", complainant="someone")
    assert [error.partition(":")[0] for error in page.errors] == [
        "Site",
        "What happened?",
        "Your email address",
    ]
    assert Visitor().get("/complaint/sent?reference=call+this+number").status == 404
