import pytest
from django.conf import settings
from playwright.sync_api import expect

from apps.cases import actions
from apps.cases.actions import configuration
from tests.portal.cases.desk import colleague, fresh
from tests.portal.visitors import staff_member
from tests.support.waiting import eventually

pytestmark = pytest.mark.full


def test_shortcuts_canned_replies_and_drafts(desk, chromium):
    first, second = desk.open(), desk.open()
    configuration.save_canned_reply(colleague("lead", "lead"), None, "Sorry", "We are sorry.", "resolved")
    configuration.save_canned_reply(colleague("lead", "lead"), None, "Ask", "Which site?", "triaging")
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
    keys.press("Escape")
    keys.press("c")
    keys.press("ArrowDown")
    keys.press("ArrowDown")
    expect(tab.locator("[name=message]")).to_have_value("Hello.\n\nWe are sorry.")
    keys.press("Escape")
    keys.type("pA note.")
    with tab.expect_navigation():
        keys.press("Control+Enter")
    expect(tab.locator("[name=text]")).to_have_value("")
    keys.press("r")
    with tab.expect_navigation(url=f"**/{second.uuid}"):
        keys.press("Control+Shift+Enter")
    tab.goto(f"cases/{first.uuid}")
    expect(tab.locator("[name=message]")).to_have_value("")
    assert (fresh(first).status, fresh(first).message) == ("resolved", "Hello.\n\nWe are sorry.")
    assert (first.notes.get().text, fresh(second).assignee) == ("A note.", fresh(first).assignee)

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


def test_two_people_see_each_other_and_the_reply_box_on_the_first_screen(desk, chromium):
    people = [staff_member("triager", email=f"{name}@bots.example.net") for name in ("ann", "bob")]
    case = desk.open("A long report.\n" * 80, assignee=people[0].user)
    actions.add_reporter_message(desk.reporter, case, "The latest word.")
    ann, bob = (chromium.tab(person) for person in people)
    for tab in (ann, bob):
        tab.goto(f"cases/{case.uuid}")
    expect(bob.locator("#presence")).to_have_text("ann is viewing this case")
    for part in (bob.get_by_text("The latest word."), bob.get_by_role("button", name="Send to the reporter")):
        expect(part).to_be_in_viewport(ratio=1)
    bob.keyboard.press("t")
    expect(bob.get_by_role("button", name="Take over from ann")).to_be_focused()

    def bob_comes_to_see(text):
        # A page reports when it gets the focus, and otherwise every ten seconds.
        eventually(
            lambda: bob.evaluate("dispatchEvent(new Event('focus'))") and text in bob.inner_text("#presence")
        )

    ann.keyboard.type("rOn it.")
    bob_comes_to_see("ann is writing a reply")
    with ann.expect_navigation():
        ann.keyboard.press("Control+Enter")
    bob_comes_to_see("ann has answered since you began")
    assert fresh(case).assignee == people[0].user


def test_a_phone_folds_the_filters_and_reaches_the_reply_box_in_one_step(desk, chromium):
    case = desk.open()
    tab = chromium.tab(staff_member(), viewport={"width": 375, "height": 667})
    tab.goto("")
    expect(tab.get_by_label("Assignee")).to_be_hidden()
    tab.get_by_role("button", name="Filter and sort").click()
    expect(tab.get_by_label("Assignee")).to_be_visible()

    tab.goto(f"cases/{case.uuid}")
    tab.get_by_role("link", name="Reply", exact=True).click()
    expect(tab.get_by_text("Public: the reporter sees this")).to_be_in_viewport()
    expect(tab.get_by_role("button", name="Send to the reporter")).to_be_in_viewport()
