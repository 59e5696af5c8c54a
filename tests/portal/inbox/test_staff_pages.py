import io
import re
import zipfile
from datetime import timedelta

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from apps.cases.correspondence import get_reply_address, make_tag
from apps.cases.models import Case
from apps.core.audit import SYSTEM
from apps.inbox.actions import delete_expired_mail, receive_mail
from apps.inbox.limits import PREVIEW_BYTES
from apps.inbox.models import ReceivedMail
from apps.privacy import actions as privacy
from apps.privacy.erasure import continue_deletions
from apps.privacy.retention import delete_expired_data
from tests.portal import world
from tests.portal.cases.desk import colleague
from tests.portal.inbox.letters import SENDER, bounce_of, letter, receive, sent_to
from tests.portal.visitors import MARKUP, member_of, staff_member

BROKEN = f"From: {SENDER}\nSubject: {MARKUP}\nContent-Type: multipart/mixed; boundary=b\n\nStop it.".encode()
LARGE = bytes(PREVIEW_BYTES)


def test_an_unreadable_mail_is_counted_and_opens_one_case():
    receive_mail(BROKEN)
    lead, other = staff_member(), staff_member("triager")
    assert "Inbox 1" in lead.get().all(".sections")[0]
    page, stale = (each.get("inbox").follow("planted") for each in (lead, other))
    assert "It could not be read" in page.text
    assert page.follow("Download the original").response.content == BROKEN
    page.press("Open a case", text="Stop it.")
    assert "already in a case" in stale.press("Open a case", text="Stop.").text
    assert [(case.complainant, case.report_message) for case in Case.objects.all()] == [(SENDER, "Stop it.")]
    assert "Inbox 1" not in lead.get().all(".sections")[0]


def test_a_large_mail_is_shown_without_loading_its_original():
    received = receive(Reply_To="desk@shop.example", Precedence="bulk", files=[("access.log.gz", LARGE)])
    lead = staff_member()
    with CaptureQueriesContext(connection) as queries:
        page = lead.get(f"inbox/{received.uuid}")
    assert sum('"preview"' in query["sql"] for query in queries) == 1
    assert not any('"original"' in query["sql"] for query in queries)
    for shown in ("Please slow down.", "Files access.log.gz", "Precedence: bulk"):
        assert shown in page.text
    page.press("Open a case")
    case = Case.objects.get()
    assert (case.complainant, case.report_message) == ("desk@shop.example", "Please slow down.")


def test_only_the_reporters_own_mail_is_added_as_their_message(desk, owner):
    case, lead = desk.open(), staff_member()
    for sender in (owner.email, SENDER):
        mail = receive(f"From {sender}", From=sender, Precedence="bulk", files=[(f"{sender}.txt", b"x")])
        page = lead.get(f"inbox/{mail.uuid}")
        assert page.press("Add to the case", case="nothing").errors == ["Case: There is no such case."]
        assert f"{sender}.txt" in page.press("Add to the case", case=f" {case.reference.upper()}").text
    seen = member_of(owner).get(f"cases/{case.uuid}").text
    assert f"{owner.email}.txt" in seen
    assert SENDER not in seen


def test_discarded_mail_is_kept_for_a_while_and_waiting_mail_for_good(clock):
    lead = staff_member()
    first, _, _ = (receive(Precedence="bulk") for _ in range(3))
    assert lead.get("inbox").press("Discard the ticked").errors == ["Tick the mail to discard."]
    page = lead.get("inbox").press("Discard the ticked", mail=str(first.uuid))
    late = receive(Precedence="bulk")
    assert "Discarded 2." in page.press("Discard all 2").text
    delete_expired_mail()
    assert len(lead.get("inbox?show=set-aside").all("tbody tr")) == 3
    clock.advance(days=31)
    delete_expired_mail()
    assert list(ReceivedMail.objects.all()) == [late]


def fill(case, owner, mailbox):
    """Give a case a reply with a file, an automatic reply and a bounce. Return the reply."""
    raw = letter(
        "zqword zqsite.example\n> zqquote",
        From="zqname@example.org",
        To=get_reply_address(case),
        Subject="zqsubject",
        Message_ID="<zqid@example.org>",
        files=[("zqfile.txt", b"zqcontent"), ("large.bin", LARGE)],
    )
    receive_mail(raw)
    receive(To=get_reply_address(case), Subject="zqaway", Auto_Submitted="auto-replied")
    receive_mail(bounce_of(sent_to(mailbox, owner.email)[0]))
    assert case.mail.count() == 3
    return raw


def assert_erased(case):
    assert re.findall("zq(?:word|site|quote|name|subject|id@|file|content|away)", world.dump_database()) == []
    assert not ReceivedMail.objects.exclude(original=None, preview=None).exists()
    assert (case.attachments.count(), case.bounces.count()) == (0, 0)


def test_export_has_mail_and_files_and_redaction_erases_them(desk, owner, outsider, mailbox):
    raw = fill(case := desk.open(), owner, mailbox)

    def export(site):
        archive = zipfile.ZipFile(
            io.BytesIO(member_of(site).get("settings/data").press("Download").response.content)
        )
        return [archive.read(name) for name in archive.namelist() if name.startswith("cases/")]

    stored = raw.replace(make_tag(case.uuid)[9:].encode(), b"REMOVED")
    assert (set(export(owner)), export(outsider)) == ({b"zqcontent", LARGE, stored}, [])
    privacy.redaction.redact(colleague("ann", "lead"), report_uuid=case.uuid)
    assert_erased(case)
    assert receive_mail(raw) is None


def test_deleting_an_organisation_erases_them(desk, owner, mailbox):
    fill(case := desk.open(), owner, mailbox)
    with transaction.atomic():
        privacy.deletion.start_deletion(SYSTEM, privacy.deletion.lock_organisation(case.tenant_id))
    continue_deletions()
    assert_erased(case)


def test_they_expire_with_their_case_but_waiting_mail_does_not(desk, owner, mailbox, clock):
    fill(case := desk.open(), owner, mailbox)
    waiting = receive(To=get_reply_address(case), Precedence="bulk")
    Case.objects.update(status="resolved")
    clock.now += timedelta(days=366)
    delete_expired_data()
    delete_expired_mail()
    assert ReceivedMail.objects.get() == waiting
    waiting.delete()
    assert_erased(case)


def test_deleting_a_file_also_erases_the_mail_that_holds_it():
    received = receive(files=[("passport.png", LARGE)])
    page = staff_member().get(f"cases/{received.case_id}").follow("Delete").press("Delete the file")
    assert "Please slow down." in page.text
    assert "passport" not in page.text
    assert ReceivedMail.objects.values_list("original", "preview").get() == (None, None)


def test_a_reply_from_another_address_is_not_shown_as_the_complainants():
    case, lead = receive().case, staff_member()
    assert "Replies go only to" not in lead.get(f"cases/{case.uuid}").text
    receive("Write to me.", From="it@shop.example", To=get_reply_address(case))
    last = lead.get(f"cases/{case.uuid}").all("#conversation .timeline > li")[-1]
    assert last.startswith("it@shop.example wrote")
    assert f"Replies go only to {SENDER}." in last


def test_a_case_that_never_had_an_address_does_not_say_that_it_was_removed():
    received = receive(From=None)
    page = staff_member().get(f"inbox/{received.uuid}").press("Open a case")
    assert "No mail will be sent: this case has no address." in page.text
    assert "removed" not in page.text.lower()


def test_a_complainants_second_mail_is_offered_for_merging():
    first, other = receive().case, receive(From="bo@blog.example").case
    second = receive("I forgot the log.", From=SENDER.upper()).case
    page = staff_member().get(f"cases/{second.uuid}")
    assert "Same email address" in page.text
    assert other.reference not in page.text
    page.press(f"Merge into {first.reference}")
    assert list(first.duplicates.all()) == [second]


def test_a_main_case_shows_the_message_that_a_duplicates_reporter_is_waiting_on():
    main, duplicate = receive().case, receive().case
    receive("It is worse today.", To=get_reply_address(duplicate))
    page = staff_member().get(f"cases/{duplicate.uuid}").press(f"Merge into {main.reference}")
    assert "The reporter is waiting" in page.text
    assert "It is worse today." in page.all("#conversation")[0]


def test_a_case_lists_its_files_and_its_duplicates_however_far_back_they_came(monkeypatch):
    monkeypatch.setattr("apps.cases.views.staff.case.REVISIONS_SHOWN", 1)
    main, duplicate = (receive(files=[(name, b"x")]).case for name in ("first.log", "second.log"))
    receive(files=[("unrelated.log", b"x")])
    page = staff_member().get(f"cases/{duplicate.uuid}").press(f"Merge into {main.reference}")
    assert "first.log" not in page.all("#conversation")[0]
    assert page.all(".byline a")[-1] == "2 files"
    assert sorted(page.all("#files a")) == ["first.log", "second.log"]
    assert page.follow("first.log").response.content == b"x"
