"""A complaint arrives by mail and is resolved without the mouse, while its sender only ever uses mail."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from apps.cases.models import CannedReply, Case
from tests.portal.inbox.letters import INBOX, SENDER, receive
from tests.portal.visitors import staff_member
from tests.support.waiting import eventually

pytestmark = pytest.mark.full


def test_a_mailed_complaint_is_resolved_by_keyboard(chromium, mailbox, fleet, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_INBOX_ADDRESS", INBOX)
    CannedReply.objects.create(title="Slowed", text="We have slowed down on {{site}}.", status="resolved")
    request = fleet.crawl("https://shop.example/cart", source_ip="203.0.113.9")
    receive(
        f"Hello,\n\n203.0.113.9 keeps fetching https://shop.example/cart.\nOne id is {request}.",
        Subject="Your crawler is too fast",
    )
    tab = chromium.tab(staff_member("triager"))
    keys, conversation = tab.keyboard, tab.locator("#conversation")

    def press_to_go(key):
        with tab.expect_navigation():
            keys.press(key)

    tab.goto("")
    press_to_go("n")
    expect(tab.locator("h1")).to_have_text("Your crawler is too fast")
    expect(tab.locator("#evidence")).to_contain_text("shop.example/cart")
    keys.type("rWhen did this begin?")
    press_to_go("Control+Enter")
    expect(tab.locator(".byline")).to_contain_text("Reporter's turn")

    question = eventually(lambda: find_mails(mailbox, "When did this begin?"))[0]
    receive(
        "On Monday.\n\nOn Tuesday, Bots wrote:\n> When did this begin?",
        To=question["Reply-To"],
        Subject=question["Subject"],
        In_Reply_To=question["Message-ID"],
    )
    press_to_go("q")
    press_to_go("4")
    keys.press("j")
    press_to_go("Enter")
    expect(conversation.get_by_text("On Monday.")).to_be_in_viewport()
    expect(conversation.get_by_text("Bots wrote:")).to_be_hidden()
    keys.type("cS")
    expect(tab.locator("[name=message]")).to_have_value("We have slowed down on shop.example.")
    press_to_go("Control+Shift+Enter")
    expect(tab.get_by_text("No reporter is waiting for an answer")).to_be_visible()

    assert Case.objects.get().status == "resolved"
    [outcome] = eventually(lambda: find_mails(mailbox, "We have slowed down on shop.example."))
    assert outcome["Subject"] == "Re: Your crawler is too fast"
    assert len(find_mails(mailbox, "When did this begin?")) == 1


def find_mails(mailbox, text):
    return [mail for mail in mailbox.to(SENDER) if text in mail.get_content()]
