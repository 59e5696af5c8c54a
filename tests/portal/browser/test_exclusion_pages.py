"""The pages that change an exclusion, in Chromium, for an owner who has no authenticator app."""

import re

import pytest
from playwright.sync_api import expect

from apps.exclusions.models import Policy
from tests.portal import world
from tests.portal.chromium import inspect
from tests.portal.visitors import member_of
from tests.support.clients import enroll_domain, record_line

pytestmark = pytest.mark.full
expect.set_options(timeout=30_000)


def test_a_path_grows_into_the_whole_domain(chromium, stranger, dns, mailbox, fleet):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.com")
    member = member_of(domain, second_factor=False)
    tab = chromium.tab(member)

    def see(text):
        expect(tab.get_by_text(text).first).to_be_visible()
        inspect(tab, f"exclusion {text}")

    def click(role, name):
        with tab.expect_navigation():
            tab.get_by_role(role, name=name).click()

    tab.goto(domain.exclude("/shop/private", duration="P1D")[1:])
    see("can still be crawled")
    click("link", "Cover www.example.com too")
    see("leaves no gap")
    tab.get_by_label("The whole domain").check()
    click("button", "Extend the exclusion")
    click("button", "Send the code")
    see("Enter the 8 digits")
    mail = mailbox.wait_for(member.user.email, "Your code").get_content()
    tab.fill("[name=code]", re.search(r"Code: (\d+)", mail)[1])
    click("button", "Continue")
    click("button", "Extend the exclusion")
    expect(tab.get_by_text("Crawling has stopped")).to_be_visible()
    assert Policy.objects.get(scope_type="domain").expires_at
    click("link", "Revoke")
    see("stay in force")
    tab.goto("exclusions/new")
    see("With and without www")


def test_a_limit_on_a_pattern_is_drawn_and_then_made_a_stop(chromium, owner, fleet):
    tab = chromium.tab(member_of(owner))
    tab.goto("exclusions/new")
    tab.get_by_role("link", name="Slow down").click()
    tab.get_by_label("Most requests a minute").fill("6")
    tab.get_by_label("One path").check()
    tab.get_by_label("Path (optional)", exact=True).fill("/*.pdf$")
    inspect(tab, "limit form")
    tab.get_by_role("button", name="Add the limit").click()
    expect(tab.get_by_role("heading", name="The real rate")).to_be_visible()
    times = [world.ago(seconds=60 + 7 * number) for number in range(200)]
    fleet.ship(*(record_line(f"{owner.origin}/a.pdf", at) for at in times))
    tab.reload()
    inspect(tab, "limit with its chart")
    tab.get_by_role("link", name="Change or stop").click()
    tab.get_by_label("Stop altogether").check()
    inspect(tab, "limit change")
    tab.get_by_role("button", name="Make the change").click()
    expect(tab.get_by_text("may not request any address")).to_be_visible()
