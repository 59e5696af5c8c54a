import re
from base64 import b64encode
from datetime import UTC, datetime
from email import message_from_bytes
from email.policy import default
from urllib.parse import quote
from uuid import uuid4

import pytest
from django.conf import settings
from django.db import OperationalError

from apps.cases import actions
from apps.cases.correspondence import get_complaint_url, get_reply_address, make_tag
from apps.cases.models import Case
from apps.core import hashing
from apps.core.database.encryption import reencrypt_all_values
from apps.core.http.urls import absolute_url
from apps.core.models import Mail
from apps.core.signed_ids import sign_id
from apps.inbox import limits
from apps.inbox.actions import InboxFull, filing, receive_mail
from apps.inbox.models import Reason, ReceivedMail, State
from tests.portal import world
from tests.portal.accounts.steps import PASSWORD, sign_up
from tests.portal.cases.desk import colleague, fresh
from tests.portal.inbox.letters import (
    AUTHENTICATED,
    INBOX,
    SENDER,
    XARF,
    bounce_of,
    letter,
    receive,
    report,
    sent_to,
    xarf_mail,
)
from tests.portal.visitors import MARKUP, Visitor, staff_member
from tests.support.clients import Applicant


def messages_in(case):
    return [
        (e.message, e.by_mail) for e in case.history.filter(event="reporter_message").order_by("created_at")
    ]


def test_a_new_mail_opens_an_unverified_case_beside_our_records(owner, fleet):
    request = fleet.crawl("https://example.org/admin", source_ip="203.0.113.9")
    text = f"On example.org, 203.0.113.9 and 198.51.100.4 sent {request.upper()}. {MARKUP}"
    case = receive(text, files=[("access.log", b"GET https://www.shop.example/a")]).case
    assert (case.unverified, case.complainant, case.subject) == (True, SENDER, "Your crawler")
    assert (case.report_message, case.origin) == (text, "https://www.shop.example")
    assert [str(record.request_uuid) for record in case.records.all()] == case.request_uuids == [request]
    page = staff_member().get(f"cases/{case.uuid}")
    for shown in ("example.org Enrolled", "203.0.113.9 In a cited record", "198.51.100.4 not in a range"):
        assert shown in page.text
    assert page.follow("access.log").response.content == b"GET https://www.shop.example/a"
    assert owner.list_all("/abuse-reports") == []


def test_the_sender_learns_nothing_of_records_or_enrollment(owner, fleet, mailbox):
    seen = set()
    for text in (f"example.org {fleet.crawl(owner.origin)}", f"nobody.example {uuid4()}"):
        receive(text, **AUTHENTICATED)
        body = sent_to(mailbox)[-1].get_content()
        page = Visitor().get(re.search(r"https://\S+/complaint/\S+", body)[0])
        seen.add(re.sub(r"[0-9a-f]{8}|\d\d:\d\d", "", body + page.text.replace(text, "")))
    assert len(seen) == 1


def test_each_mail_is_taken_once_however_it_is_delivered():
    raw = letter(Message_ID="<1@shop.example>")
    again = b"From ana@shop.example Sat Jan  2 10:00:00 2027\nReceived: by mx2\n" + raw.replace(
        b"\r\n", b"\n"
    )
    taken = world.run_concurrently(4, lambda index: receive_mail([raw, again][index % 2]))
    assert len(list(filter(None, taken))) == Case.objects.count() == 1
    assert receive("Other words under the same id.", Message_ID="<1@shop.example>").case


def test_a_reply_joins_by_its_signed_address_in_any_case_and_under_a_new_key(mailbox, monkeypatch):
    case = receive(Message_ID="<first@shop.example>").case
    actions.reply_to_case(colleague("ann"), case, "Which pages?")
    [answer] = sent_to(mailbox)
    assert (answer["Subject"], answer["In-Reply-To"]) == ("Re: Your crawler", "<first@shop.example>")
    old_key = settings.SECRET_KEY
    try:
        monkeypatch.setattr(settings, "SECRET_KEY_FALLBACKS", [old_key])
        monkeypatch.setattr(settings, "SECRET_KEY", "n" * 50)
        reencrypt_all_values()
        monkeypatch.setattr(settings, "SECRET_KEY_FALLBACKS", [])
        hashing.get_hash_key.cache_clear()
        reply = "The basket.\n\nOn Monday, Bots wrote:\n> Which pages?"
        received = receive(reply, To=answer["Reply-To"].upper(), From="ana@home.example")
    finally:
        monkeypatch.setattr(settings, "SECRET_KEY_FALLBACKS", ["n" * 50])
        monkeypatch.setattr(settings, "SECRET_KEY", old_key)
        reencrypt_all_values()
    assert received.case == case
    assert messages_in(case) == [("The basket.", True)]
    assert fresh(case).reporter_replied
    assert fresh(case).complainant == SENDER
    page = staff_member().get(f"cases/{case.uuid}")
    assert "Quoted text On Monday, Bots wrote: > Which pages?" in page.all("details:not([open])")
    assert "By mail from ana@home.example" in page.text


def test_a_thread_joins_only_for_the_reporter_and_a_wrong_address_waits(desk, owner, mailbox):
    case = desk.open()
    [ours] = sent_to(mailbox, owner.email)
    assert receive("Mine.", From=owner.email, References=ours["References"]).case == case
    assert receive("Forwarded to me.", References=ours["References"]).case != case
    wrong = re.sub(r"-\w{4}", "-0000", ours["Reply-To"], count=1)
    assert receive(To=wrong).reason == Reason.NO_CASE
    staff = staff_member().user.email
    assert receive("Between us.", From=staff, To=ours["Reply-To"]).reason == Reason.FROM_STAFF
    world.claim_of(owner).update(ended_at=world.ago())
    assert receive("Late.", From=owner.email, To=ours["Reply-To"]).reason == Reason.NO_CASE
    assert messages_in(case) == [("Mine.", True)]


def test_a_merged_cases_address_reaches_its_own_case_and_staff_see_it_in_the_main_one():
    main, duplicate = receive().case, receive(From="bo@other.example").case
    actions.merge_case(colleague("ann"), duplicate, main)
    receive(
        "Still at it.", From="bo@other.example", To=get_reply_address(duplicate), files=[("bo.log", b"x")]
    )
    assert (messages_in(main), messages_in(duplicate)) == ([], [("Still at it.", True)])
    assert fresh(main).reporter_replied
    assert "bo.log" in staff_member().get(f"cases/{main.uuid}").text
    assert not re.search(r"Still|bo\.log|bo@", Visitor().get(get_complaint_url(main)).text)


def test_one_mail_to_two_cases_reaches_both():
    cases = [receive().case, receive().case]
    raw = letter("Both.", To=", ".join(map(get_reply_address, cases)))
    for case in cases:
        receive_mail(f"Delivered-To: {get_reply_address(case)}\r\n".encode() + raw)
        assert messages_in(case) == [("Both.", True)]


def test_automatic_mail_opens_nothing_and_is_not_answered():
    case = receive().case
    staff_member()
    for headers, state in [
        ({"Auto_Submitted": "Auto-Replied; owner-email=a@b.example"}, State.SET_ASIDE),
        ({"X_Autoreply": "yes"}, State.SET_ASIDE),
        ({"Subject": "Automatic reply: Your crawler", "Auto_Submitted": "auto-generated"}, State.SET_ASIDE),
        ({"From": "Mail Delivery System <MAILER-DAEMON>"}, State.SET_ASIDE),
        ({"From": INBOX, "Auto_Submitted": "auto-generated"}, State.SET_ASIDE),
        ({"Auto_Submitted": "auto-generated"}, State.WAITING),
        ({"Precedence": "Bulk"}, State.WAITING),
        ({"List_Id": "<news.shop.example>"}, State.WAITING),
        ({"Return_Path": "<>"}, State.WAITING),
        ({"X_Spam_Flag": "YES"}, State.WAITING),
    ]:
        assert receive(**AUTHENTICATED, **headers).state == state, headers
    assert receive(To=get_reply_address(case), Auto_Submitted="auto-replied").state == State.SET_ASIDE
    for headers in ({"From": None}, {"From": "abuse+x@bots.example.net"}, {"Reply_To": INBOX}):
        assert receive(**headers).reason == Reason.NO_SENDER
    assert (Case.objects.count(), messages_in(case), Mail.objects.count()) == (1, [], 0)
    assert receive(Auto_Submitted="no").case


@pytest.mark.parametrize(
    ("results", "receipts"),
    [
        ([], 0),
        (["mx; spf=pass smtp.mailfrom=ana@shop.example"], 1),
        (["mx; dkim=pass header.i=@shop.example header.s=a; dmarc=none"], 1),
        (["mx; dkim=pass header.d=shop.example.evil.example; dmarc=fail header.from=shop.example"], 0),
        (["mx; spf=fail (a; dmarc=pass header.from=shop.example ) smtp.mailfrom=x"], 0),
        (["mx; dmarc=fail header.from=shop.example", "mx; dmarc=pass header.from=shop.example"], 0),
    ],
)
def test_only_an_authenticated_sender_gets_a_receipt(results, receipts, mailbox):
    head = "".join(f"Authentication-Results: {each}\r\n" for each in results)
    assert receive_mail(head.encode() + letter()).case
    assert len(sent_to(mailbox)) == receipts


def test_a_flood_waits_and_keeps_nobody_else_out(monkeypatch, mailbox):
    monkeypatch.setattr(settings, "UCAP_RATE_LIMIT_FACTOR", 0.1)
    flood = [receive(From=f"ana+{number}@shop.example", **AUTHENTICATED) for number in range(60)]
    assert [mail.reason for mail in flood] == ["", *[Reason.FLOOD] * 59]
    replies = [receive(To=get_reply_address(flood[0].case)).reason for _ in range(4)]
    assert replies == ["", "", "", Reason.FLOOD]
    assert receive(From="bo@shop.example").case
    assert Mail.objects.count() == 1
    monkeypatch.setattr(limits, "MAX_BYTES_A_DAY", 1000)
    with pytest.raises(InboxFull):
        receive()


def test_a_bounce_shows_on_its_case_and_a_delay_does_not(mailbox):
    case, lead = receive().case, staff_member()
    actions.reply_to_case(colleague("ann"), case, "Which pages?")
    [answer] = sent_to(mailbox)
    assert receive_mail(bounce_of(answer, "delayed")).state == State.SET_ASIDE
    assert not case.bounces.exists()
    receive_mail(bounce_of(answer))
    receive(
        f"It failed.\n\n{answer.as_string()}", From="mailer-daemon@mx.example", X_Failed_Recipients=SENDER
    )
    assert case.bounces.count() == 2
    assert f"to {SENDER}: 550 5.1.1 No such mailbox" in lead.get(f"cases/{case.uuid}").text
    assert (Case.objects.count(), messages_in(case), len(sent_to(mailbox))) == (1, [], 1)
    [notice] = mailbox.to("ann@bots.example.net", "did not reach")
    assert receive_mail(bounce_of(notice)).case is None


def test_a_fault_leaves_the_mail_to_a_person_and_an_outage_to_the_sender(monkeypatch):
    def fail_with(error):
        def fail(*arguments):
            raise error

        monkeypatch.setattr(filing, "link_to_case", fail)

    fail_with(OperationalError())
    with pytest.raises(OperationalError):
        receive()
    assert not ReceivedMail.objects.exists()
    fail_with(KeyError())
    assert receive().reason == Reason.UNREADABLE
    assert not Case.objects.exists()


def test_odd_headers_hold_nothing_up_and_stay_text_in_our_answer(mailbox):
    ann = colleague("ann")
    for subject in ("=?utf-7?q?+2AA-?=", "=?utf-8?q?a=0D=0ABcc:_b@c.example?=", "語" * 300):
        case = receive_mail(f"From: {SENDER}\nSubject: {subject}\n\nStop.".encode()).case
        actions.reply_to_case(ann, case, "Done.")
    assert [mail["Subject"].strip()[:26] for mail in sent_to(mailbox)] == [
        "Re: =?utf-7?q?+2AA-?=",
        "Re: a Bcc: b@c.example",
        "Re: " + "語" * 22,
    ]
    for sender in ("(a" * 1000, "josé@shop.example"):
        assert receive_mail(f"From: {sender}\n\nStop.".encode()).reason == Reason.NO_SENDER


def test_long_text_and_too_many_files_are_not_lost():
    text = "word " * 3000 + "end"
    received = receive(text, files=[(f"{number}.png", b"x") for number in range(11)])
    assert bytes(received.case.attachments.get(name="whole-message.txt").content).decode() == text
    assert len(received.case.report_message) == 10_000
    assert (received.case.attachments.count(), received.files_left_out) == (10, 2)


def test_xarf_fills_in_its_fields(mailbox):
    case = receive_mail(xarf_mail()).case
    assert (case.type, case.complainant) == ("robots_txt_violation", "noc@shop.example")
    assert (case.since, case.until) == (
        datetime(2026, 3, 4, 9, tzinfo=UTC),
        datetime(2026, 3, 4, 11, 30, tzinfo=UTC),
    )
    assert (case.origin, case.request_uuids) == ("https://www.shop.example", [])
    assert case.report_message == f"{XARF['description']}\n\nSee the report."
    assert case.evidence[0]["total_requests"] == "9000"
    assert bytes(case.attachments.get(name="evidence-1.txt").content) == b"GET /cart"
    assert "203.0.113.9" in staff_member().get(f"cases/{case.uuid}").text

    older = {
        "Version": "3",
        "ReporterInfo": {"ReporterOrgEmail": "desk@host.example"},
        "Report": {"ReportType": "Exploit", "Date": "2026-03-04T09:00:00+01:00", "SourceIp": "203.0.113.9"},
    }
    case = receive_mail(xarf_mail(older)).case
    assert (case.type, case.complainant) == ("suspected_unauthorized_security_scan", "desk@host.example")
    assert case.since == datetime(2026, 3, 4, 8, tzinfo=UTC)
    assert sent_to(mailbox, "desk@host.example") == []


def test_a_link_code_or_token_that_comes_back_is_not_stored(owner, stranger, mailbox):
    form = sign_up(mailbox).get("/account/email")
    Visitor().get("/account/signup/").press("Create account", email="new@shop.example")
    form.press("Send", email="moved@shop.example", current_password=PASSWORD)
    code = Applicant(stranger, "https://shop.example", scope="domain").code(mailbox)
    ours = [mailbox.wait_for(f"{name}@shop.example", "") for name in ("new", "moved", "admin")]
    secrets = [re.search(r"https://\S+", mail.get_content())[0][-25:-1] for mail in ours[:2]] + [code]
    for mail, secret in zip(ours, secrets, strict=True):
        text = mail.get_content()
        assert secret in text
        filtered = re.sub(
            r"https://\S+", lambda link: f"https://filter.example/?u={quote(link[0], '')}", text
        )
        for raw in (
            report("delivery-status", ("text/plain", "Failed."), ("message/rfc822", mail.as_string())),
            letter(f"Ñot me.\n{text}"),
            letter(filtered, subtype="html"),
            letter("See.", files=[("forwarded.eml", mail.as_bytes())]),
            b"Content-Type: multipart/mixed; boundary=lost\n\n" + text.encode(),
        ):
            stored = message_from_bytes(receive_mail(raw).original)
            readable = str([part.get_payload(decode=True) for part in stored.walk()])
            assert (secret in readable, "REMOVED" in readable) == (False, True)
    case = receive(f"My token {owner.token} fails.", From="bo@blog.example").case
    assert case.report_message == "My token ucap_site_REMOVED fails."
    harmless = letter("Error Code: 12345678")
    assert receive_mail(harmless).original == harmless


def test_an_auditor_finds_no_reply_address_or_link_in_a_cases_mail(mailbox):
    case = receive(**AUTHENTICATED).case
    (receipt,) = sent_to(mailbox)
    address, link = get_reply_address(case), get_complaint_url(case)
    unsubscribe = absolute_url("unsubscribe", "cases", sign_id("unsubscribe cases", uuid4()))
    named = f"=?utf-8?b?{b64encode(address.encode()).decode()}?= <{address}>"
    replies = [
        letter(f"Ñow.\n> {address}\n> {link}\n> {unsubscribe}", To=address, References=receipt["References"]),
        letter(f'<a href="{link}">{address.replace("+", "&#43;")}</a>', subtype="html", To=address.upper()),
        letter(f"?u={quote(link, '')}&to={quote(address, '')}", To=address, Subject=f"Ñ {address}"),
        letter("See.", To=address, files=[("ours.eml", receipt.as_bytes()), ("large", bytes(70_000))]),
        f"From: {SENDER}\nTo: {named}\nReturn-Path: <x={address.replace('@', '=')}@a.example>\n\nHi".encode(),
    ]
    for raw in (
        *replies,
        bounce_of(receipt),
        f"To: {address}\nContent-Type: multipart/mixed\n\n{link}".encode(),
    ):
        assert receive_mail(raw).case == case
    assert (len(messages_in(case)), case.bounces.count()) == (len(replies), 1)

    auditor = staff_member("auditor")
    seen = [auditor.get(f"cases/{case.uuid}").text, *(bytes(file.content) for file in case.attachments.all())]
    for received in case.mail.all():
        page = auditor.get(f"inbox/{received.uuid}")
        original = message_from_bytes(page.follow("Download the original").response.content, policy=default)
        seen += [page.text, *((part.items(), part.get_payload(decode=True)) for part in original.walk())]
    for secret in (make_tag(case.uuid)[9:], link[-32:], unsubscribe[-32:]):
        assert secret not in str(seen).lower()
    assert f"abuse+{case.reference}-REMOVED@" in str(seen)
