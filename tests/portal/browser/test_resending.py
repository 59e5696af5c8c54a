"""Reload, Back and a second tab in Chromium, which decides for itself what to send again."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from apps.cases.models import Case
from apps.core.models import IdempotencyKey
from apps.crawlers.models import CrawlerClass, FleetToken
from tests.portal.chromium import inspect
from tests.portal.visitors import member_of, staff_member

pytestmark = pytest.mark.full
expect.set_options(timeout=30_000)


def press(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("button", name=name).first.click()


def go_back_to(tab, field, text):
    """Chromium fetches the page afresh, and then restores what was typed."""
    tab.go_back()
    expect(tab.locator(f"[name={field}]")).to_have_value(text)


@pytest.mark.parametrize("scripts", [True, False], ids=["with JavaScript", "without"])
def test_nothing_is_done_twice_or_undone(scripts, chromium, owner, fleet):
    def expect_text(tab, text):
        expect(tab.get_by_text(text).first).to_be_visible()
        if scripts:
            inspect(tab, f"resending {text}")

    stranger = chromium.tab(java_script_enabled=scripts)
    stranger.goto("/complaint?origin=other.example&type=other")
    stranger.fill("[name=report_message]", "Too fast.")
    stranger.fill("[name=complainant]", "admin@other.example")
    press(stranger, "Send complaint")
    go_back_to(stranger, "report_message", "Too fast.")
    press(stranger, "Send complaint")
    expect_text(stranger, "You already sent this")
    assert Case.objects.count() == 1

    case = Case.objects.get(pk=owner.report(fleet.crawl("https://example.org/"))[-36:])
    member = chromium.tab(member_of(owner), java_script_enabled=scripts)
    member.goto(f"cases/{case.uuid}")
    member.fill("[name=message]", "Any news?")
    press(member, "Send message")
    member.go_back()
    member.fill("[name=message]", "Any news?")
    press(member, "Send message")
    expect_text(member, "If you do want it done twice")
    assert case.history.filter(message="Any news?").count() == 1

    admin = chromium.tab(staff_member("administrator"), java_script_enabled=scripts)
    admin.goto("crawlers/classes/search/token")
    press(admin, "Issue a token")
    for key in IdempotencyKey.objects.all():
        IdempotencyKey.objects.filter(pk=key.pk).update(created_at=key.created_at - timedelta(minutes=1))
    admin.reload()
    expect_text(admin, "This is already done")
    assert FleetToken.objects.count() == 2

    CrawlerClass.objects.create(name="search2", robots_token="SearchBot")
    admin.goto("crawlers")
    expect_text(admin, "Sites cannot tell search from search2")
    other_tab = admin.context.new_page()
    for tab, purpose in ((admin, "Builds\nthe index."), (other_tab, "Feeds search.")):
        tab.goto("crawlers/classes/search")
        tab.fill("[name=purpose]", purpose)
    admin.uncheck("[name=backs_off]")
    admin.select_option("[name=signature_agent]", "string")
    press(admin, "Save")
    press(other_tab, "Save")
    expect_text(other_tab, "While you were editing")
    press(other_tab, "Save")
    saved = CrawlerClass.objects.get(name="search")
    assert (saved.purpose, saved.backs_off, saved.signature_agent) == ("Feeds search.", False, "string")
