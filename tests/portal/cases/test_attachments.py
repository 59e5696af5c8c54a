"""Files in cases, a complainant's link, and cases that staff open."""

import re
from base64 import b64decode, encodebytes

from apps.cases import actions
from apps.cases.attachments import clean_name
from apps.cases.correspondence import get_complaint_url, make_tag
from apps.cases.models import Attachment, Case
from tests.portal.cases.desk import COMPLAINT, complain, fresh
from tests.portal.visitors import MARKUP, Visitor, member_of, staff_member
from tests.support.clients import ok, refused

PAGE = b"<script>alert(1)</script>"


def chosen(*files):
    return [("attachments", file) for file in files]


def test_a_reporters_file_is_only_a_download_and_only_for_those_who_see_the_case(desk, owner, outsider):
    case, member = desk.open(), member_of(owner)
    form = member.get(f"cases/{case.uuid}")
    for _ in range(2):
        page = form.press("Send message", message="See.", files=chosen(("évi.html", PAGE, "text/html")))
    file = Attachment.objects.get()
    for download in (
        page.follow("évi.html"),
        staff_member("auditor").get(f"cases/{case.uuid}").follow("évi"),
    ):
        headers = download.response.headers
        assert (download.response.content, headers["Content-Type"]) == (PAGE, "application/octet-stream")
        assert headers["Content-Disposition"] == "attachment; filename*=utf-8''%C3%A9vi.html"
        assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")
    assert member_of(outsider).get(f"cases/{case.uuid}/files/{file.uuid}").status == 404
    assert member.get(f"cases/{desk.open().uuid}/files/{file.uuid}").status == 404


def test_files_past_a_limit_are_refused_and_the_text_is_kept(desk, owner):
    case = desk.open()
    form = member_of(owner).get(f"cases/{case.uuid}")
    for files, words in [
        ([("a", b"x" * 5 * 1024**2), ("b", b"x" * (5 * 1024**2 + 1))], "at most 10.0 MB"),
        ([("a", b"x")] * 11, "at most 10 files"),
    ]:
        page = form.press("Send message", message="My words.", files=chosen(*files))
        assert words in page.errors[0]
        assert page.all("textarea") == ["My words."]
        assert "choose them again" in page.text
    form.press("Send message", message="One.", files=chosen(("a", b"x")))
    Attachment.objects.update(size=50 * 1024**2)
    assert "no room" in form.press("Send message", message="Two.", files=chosen(("b", b"x"))).errors[0]
    assert case.history.count() == 2


def test_a_complainant_follows_a_link_and_gets_only_the_files_meant_for_them(mailbox):
    Visitor().get("/complaint").press("Send complaint", files=chosen(("mine.txt", b"1")), **COMPLAINT)
    receipt = mailbox.wait_for("someone@elsewhere.example", "was received").get_content()
    case, link = Case.objects.get(), re.search(r"https://\S+/complaint/\S+", receipt)[0]
    page = staff_member().get(f"cases/{case.uuid}")
    page = page.press("Add private note", text="Odd.", files=chosen(("private.txt", b"2")))
    page.press("Send", message="Here.", files=chosen(("public.txt", b"3")))
    assert "We added 1 file," in mailbox.wait_for("someone@elsewhere.example", "About").get_content()

    page = Visitor().get(link)
    assert all(words in page.text for words in (MARKUP, "mine.txt", "Here."))
    assert not any(words in page.text for words in ("Odd.", "private.txt"))
    statuses = {
        file.name: Visitor().get(f"{link}/files/{file.uuid}").status for file in case.attachments.all()
    }
    assert statuses == {"mine.txt": 404, "private.txt": 404, "public.txt": 200}
    assert "Thanks." in page.press("Send message", message="Thanks.").text
    assert fresh(case).reporter_replied


def test_no_other_link_opens_a_case(desk):
    complain()
    case = Case.objects.get()
    link = get_complaint_url(case)
    assert Visitor().get(link[:-64] + link[-64:].upper()).status == 200
    for wrong in (link[:-32] + "0" * 32, link[:-64] + make_tag(case.uuid), get_complaint_url(desk.open())):
        assert Visitor().get(wrong).status == 404
    actions.redact_case(case)
    assert Visitor().get(link).status == 404


def test_staff_open_a_case_on_someones_behalf(mailbox):
    form = staff_member("triager").get().follow("Open a case")
    page = form.press("Open the case", type="other", report_message="She rang.")
    assert "Opened this case on the reporter's behalf." in page.text
    form.press("Open the case", files=chosen(("letter.pdf", b"%PDF")), **COMPLAINT)
    assert "/complaint/case/" in mailbox.wait_for("someone@elsewhere.example", "was received").get_content()
    cases = Case.objects.order_by("created_at")
    assert [(case.unverified, case.attachments.count()) for case in cases] == [(True, 0), (True, 1)]


def test_a_files_name_is_made_safe():
    names = ["..\\..\\a.txt", "/etc/..", "a\u202egnp.exe", 'a"\r\nb.log', "x" * 300 + ".log"]
    assert list(map(clean_name, names)) == [
        "a.txt",
        "file",
        "agnp.exe",
        "a_ b.log",
        f"{'x' * 99}…{'x' * 16}.log",
    ]


def test_files_are_sent_and_fetched_through_the_apis(desk, owner, staff):
    case = desk.open()
    mine, theirs = f"/abuse-reports/{case.uuid}", f"/cases/{case.uuid}"

    def with_file(content, **body):
        return body | {"attachments": [{"name": "a.bin", "content": encodebytes(content).decode()}]}

    largest = bytes(range(256)) * 40 * 1024
    for sender, path, body, content in [
        (owner, f"{mine}/messages", {"message": "Mine."}, largest),
        (staff, f"{theirs}/replies", {"message": "Ours."}, b"1"),
        (staff, f"{theirs}/notes", {"text": "Private."}, b"2"),
    ]:
        [file] = ok(sender.post(path, with_file(content, **body)), 201)["attachments"]
        assert b64decode(ok(staff.get(f"/attachments/{file['attachment_uuid']}"))["content"]) == content
        answer = owner.get(f"{mine}/attachments/{file['attachment_uuid']}")
        assert answer.status_code == (404 if "text" in body else 200)
    ok(staff.post(f"{theirs}/status", with_file(b"3", status="resolved")))

    for body, pointer in [
        (with_file(largest + b"x"), "#/attachments"),
        ({"attachments": [{"name": "a", "content": "not base64!"}]}, "#/attachments/0/content"),
        ({"attachments": [{"name": "a"}]}, "#/attachments/0/content"),
    ]:
        problem = ok(owner.post(f"{mine}/messages", body | {"message": "More."}), 400)
        assert problem["errors"][0]["pointer"] == pointer
    refused(owner.post(f"{mine}/messages", {"attachments": [[]] * 20_000}), 413, "too_large")
    assert (case.history.count(), case.attachments.count()) == (4, 4)
