"""The pages that mail leads to, wide and narrow, and files chosen in a real browser."""

import pytest
from django.conf import settings

from apps.cases.correspondence import get_complaint_url, get_reply_address
from apps.inbox.actions import receive_mail
from tests.portal.cases.desk import Desk
from tests.portal.chromium import inspect
from tests.portal.inbox.letters import INBOX, bounce_of, receive, sent_to
from tests.portal.visitors import member_of, staff_member

pytestmark = pytest.mark.full


def local(link):
    return link.strip().strip("<>").removeprefix(settings.UCAP_BASE_URL)


def test_the_pages_of_mail_and_files(chromium, clock, mailbox, owner, fleet, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_INBOX_ADDRESS", INBOX)
    request = fleet.crawl("https://example.org/admin", source_ip="203.0.113.9")
    text = f"Hello,\n\n203.0.113.9 and 2001:db8::7 keep fetching example.org/admin.\nOne id is {request}."
    case = receive(text, files=[("access.log", b"GET /admin")]).case
    receive("Our filter saw your crawler.", Subject="Automated abuse notice", Precedence="bulk")
    receive_mail(b"From: bo@shop.example\nContent-Type: multipart/mixed; boundary=b\n\n" + b"x" * 200)

    desk = chromium.tab(staff_member())
    desk.goto(f"cases/{case.uuid}")
    desk.fill("#reply_message", "Here is what we changed.")
    desk.locator("#reply").get_by_text("Attach files").click()
    desk.set_input_files(
        "#reply_attachments", {"name": "changes.txt", "mimeType": "text/plain", "buffer": b"Slower."}
    )
    with desk.expect_navigation():
        desk.press("#reply_message", "Control+Enter")
    receive("Thank you.\n\nOn Monday, Bots wrote:\n> Here is what we changed.", To=get_reply_address(case))
    receive_mail(bounce_of(sent_to(mailbox)[0]))
    desk.reload()
    inspect(desk, "mailed case")
    desk.get_by_role("link", name="Delete access.log").click()
    inspect(desk, "delete file")
    desk.goto("cases/new")
    inspect(desk, "on behalf")
    desk.goto("inbox")
    inspect(desk, "inbox")
    desk.get_by_role("link", name="No subject").click()
    inspect(desk, "waiting mail")

    tab = chromium.tab()
    tab.goto(local(get_complaint_url(case)))
    with tab.expect_download() as download:
        tab.get_by_role("link", name="changes.txt").click()
    assert download.value.path().read_bytes() == b"Slower."
    tab.fill("[name=message]", "One more.")
    tab.set_input_files("[name=attachments]", {"name": "more.png", "mimeType": "image/png", "buffer": b"x"})
    tab.get_by_role("button", name="Send message").click()
    tab.get_by_text("more.png").wait_for()
    inspect(tab, "complainant")

    member = member_of(owner)
    Desk(owner).open()
    tab.goto(local(sent_to(mailbox, member.user.email)[0]["List-Unsubscribe"]))
    inspect(tab, "unsubscribe")
    tab.get_by_role("button", name="Stop this mail").click()
    tab.get_by_text("You have turned off mail about cases").wait_for()
