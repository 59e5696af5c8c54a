import threading

import pytest
from playwright.sync_api import expect

from tests.portal.chromium import inspect
from tests.portal.visitors import member_of

pytestmark = pytest.mark.full


def test_a_webhooks_state_follows_a_test_that_fails(chromium, owner, receiver):
    (hook, _), page_is_shown = receiver.subscribe(owner), threading.Event()
    receiver.reply = lambda path: page_is_shown.wait(60) and (500, {}, b"")
    tab = chromium.tab(member_of(owner))
    tab.goto(f"settings{hook}")
    tab.get_by_role("button", name="Send a test").click()
    expect(tab.get_by_text("A test message is on its way")).to_be_visible(timeout=60_000)
    page_is_shown.set()
    expect(tab.locator("h1 .tag")).to_have_text("Last message failed", timeout=60_000)
    inspect(tab, "webhook whose test failed")
