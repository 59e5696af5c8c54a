"""The pages that change an exclusion, in Chromium, for an owner who has no authenticator app."""

import re

import pytest
from playwright.sync_api import expect

from apps.exclusions.models import Policy
from tests.portal.chromium import inspect
from tests.portal.visitors import member_of
from tests.support.clients import enroll_domain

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
