import pytest
from django.conf import settings
from playwright.sync_api import expect

from apps.cases.actions import configuration
from tests.portal.cases.desk import colleague, fresh
from tests.portal.visitors import staff_member

pytestmark = pytest.mark.full


def test_shortcuts_canned_replies_and_drafts(desk, chromium):
    first, second = desk.open(), desk.open()
    configuration.save_canned_reply(colleague("lead", "lead"), None, "Sorry", "We are sorry.")
    tab = chromium.tab(staff_member())
    tab.goto("")
    keys = tab.keyboard
    keys.type("jjxkx")
    expect(tab.locator("[name=case]:checked")).to_have_count(2)
    keys.type("/n?2")
    expect(tab.get_by_label("Search")).to_have_value("n?2")

    tab.get_by_label("Search").blur()
    keys.press("?")
    tab.get_by_label("Use shortcuts").uncheck()
    keys.press("Escape")
    tab.reload()
    keys.type("nj")
    expect(tab.locator("[data-row]:focus")).to_have_count(0)
    tab.get_by_role("button", name="Shortcuts").click()
    tab.get_by_label("Use shortcuts").check()
    keys.press("Escape")
    assert fresh(first).assignee is None

    with tab.expect_navigation():
        keys.press("n")
    keys.type("rHello.")
    keys.press("Tab")
    keys.press("Tab")
    keys.type("cS")
    keys.press("Tab")
    keys.press("Enter")
    expect(tab.locator("[name=message]")).to_have_value("Hello.\n\nWe are sorry.")
    tab.locator("[name=message]").blur()
    keys.type("pA note.")
    keys.press("Tab")
    with tab.expect_navigation():
        keys.press("Enter")
    expect(tab.locator("[name=text]")).to_have_value("")
    keys.type("sRes")
    keys.press("Tab")
    with tab.expect_navigation():
        keys.press("Enter")
    expect(tab.locator("[name=message]")).to_have_value("")
    assert (fresh(first).status, fresh(first).message) == ("resolved", "Hello.\n\nWe are sorry.")
    assert (first.notes.get().text, fresh(second).assignee) == ("A note.", None)

    keys.type("pUnsent.")
    other = staff_member("triager")
    tab.context.add_cookies(
        [{"name": settings.SESSION_COOKIE_NAME, "value": other.session_key, "url": chromium.url}]
    )
    tab.goto(f"cases/{first.uuid}")
    expect(tab.locator("[name=text]")).to_have_value("")
    keys.type("pUnsent too.")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Sign out").click()
    assert tab.evaluate("sessionStorage.length") == 0
