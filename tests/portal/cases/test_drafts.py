"""What the case page's script keeps, in Chromium."""

import pytest
from playwright.sync_api import expect

from apps.cases import actions
from apps.incidents.actions import attach_cases, open_incident
from tests.portal.cases.desk import colleague, fresh
from tests.portal.visitors import staff_member

pytestmark = pytest.mark.full


def press(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name, exact=True).click()


def add_note(tab):
    tab.evaluate("document.activeElement.blur()")
    tab.keyboard.type("pA note.")
    press(tab, "Add private note")


def follow_a_link_and_come_back(tab):
    tab.get_by_role("link", name="Dashboard").click()
    tab.wait_for_url("**/dashboard")
    tab.go_back()


@pytest.mark.parametrize("detour", [add_note, follow_a_link_and_come_back])
def test_a_draft_remembers_what_its_writer_had_read(desk, chromium, detour):
    case, tab = desk.open(), chromium.tab(staff_member())
    tab.goto(f"cases/{case.uuid}")
    tab.locator("[name=message]").fill("From Bob.")
    actions.reply_to_case(colleague("ann"), case, "From Ann.")
    detour(tab)
    press(tab, "Send to the reporter")
    assert fresh(case).message == "From Ann."
    expect(tab.locator("#missed")).to_contain_text("From Ann.")
    tab.goto(f"cases/{case.uuid}")
    press(tab, "Send to the reporter")
    assert fresh(case).message == "From Bob."
    tab.go_back()
    expect(tab.locator("[name=message]")).to_have_value("")


def test_a_reopened_case_opens_at_its_new_evidence(desk, chromium):
    case, tab = desk.open(), chromium.tab(staff_member())
    actions.change_status(colleague("ann"), case, "insufficient_evidence", "")
    actions.add_reporter_message(desk.reporter, case, "My log:" + "\nGET /" * 40)
    tab.goto(f"cases/{case.uuid}")
    expect(tab.locator("#conversation li", has_text="My log:").locator("strong")).to_be_in_viewport()


def test_drafts_outlive_a_failed_send_and_any_other_save(desk, chromium):
    case, tab = desk.open(), chromium.tab(staff_member())
    typed = {"message": "Fixed.", "note": "Over to you."}
    tab.goto(f"cases/{case.uuid}")
    tab.locator("summary", has_text="Hand over").click()
    for name, text in typed.items():
        tab.locator(f"[name={name}]").fill(text)
    tab.locator("[name=status]").select_option("resolved")

    tab.route(f"**/{case.uuid}", lambda route: route.fulfill(status=502, body="Bad gateway"))
    press(tab, "Send to the reporter")
    tab.unroute_all()
    tab.go_back()
    expect(tab.locator("[name=message]")).to_have_value("Fixed.")
    add_note(tab)
    for name, text in (typed | {"status": "resolved", "text": ""}).items():
        expect(tab.locator(f"[name={name}]")).to_have_value(text)
    press(tab, "Send to the reporter")
    assert (fresh(case).status, fresh(case).message) == ("resolved", "Fixed.")
    expect(tab.locator("[name=message]")).to_have_value("")
    expect(tab.locator("[name=note]")).to_have_value("Over to you.")


def test_a_reply_to_all_is_kept_until_it_is_sent(desk, chromium):
    ann, case, tab = colleague("ann"), desk.open(), chromium.tab(staff_member())
    incident = open_incident(ann, title="Deploy")
    attach_cases(ann, incident, [case.pk])
    page, message = f"incidents/{incident.uuid}/reply", tab.locator("[name=message]")
    tab.goto(page)
    message.fill("Rolled back.")
    press(tab, "Preview")
    tab.goto(f"cases/{case.uuid}")
    tab.goto(page)
    expect(message).to_have_value("Rolled back.")
    press(tab, "Preview")
    press(tab, "Send to 1 case")
    tab.goto(page)
    expect(message).to_have_value("")
