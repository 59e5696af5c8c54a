"""The account's steps that depend on mail or on a sign-on provider."""

import httpx
import pytest
from django.conf import settings
from django.test import override_settings

from apps.accounts.actions import add_staff, issue_staff_token
from apps.core.audit import SYSTEM
from tests.portal.accounts.provider import running_provider
from tests.portal.accounts.steps import add_second_factor, code_in, staff_link
from tests.portal.chromium import inspect
from tests.portal.visitors import Visitor

pytestmark = pytest.mark.full

OPS = "ops@bots.example.net"


def press(tab, name):
    tab.get_by_role("button", name=name).first.click()
    tab.wait_for_load_state()


def test_a_first_sign_on_by_mailed_code_and_its_renewal_without_a_click(chromium, clock, mailbox):
    with running_provider() as issuer, override_settings(UCAP_BASE_URL=chromium.url):
        user = add_staff(SYSTEM, OPS, "administrator")
        httpx.put(f"{issuer}/users/1", json={"email": OPS}, trust_env=False)
        tab = chromium.tab()

        def sign_on():
            tab.wait_for_url(f"{issuer}/**")
            tab.locator("input[name=sub]").first.fill("1")
            tab.locator("input[name=sub]").first.press("Enter")
            tab.wait_for_url(f"{chromium.url}/**")

        tab.goto("/account/sso?next=/account")
        sign_on()
        inspect(tab, "first sign-on")
        press(tab, "Send the code")
        inspect(tab, "first sign-on with a code sent")
        tab.fill("[name=code]", code_in(mailbox.wait_for(OPS, "Your code")))
        press(tab, "Continue")
        inspect(tab, "account with single sign-on")

        clock.advance(minutes=61)
        tab.goto("/account?again", wait_until="commit")
        sign_on()
        assert tab.url == f"{chromium.url}/account?again"

        issue_staff_token(SYSTEM, user)
        clock.advance(days=8)
        issue_staff_token(SYSTEM, user)
        colleague = Visitor()
        add_second_factor(colleague.get(staff_link(OPS)).press("Sign in").visitor)
        colleague.user, colleague.session_key = user, colleague.http.cookies[settings.SESSION_COOKIE_NAME]
        tab = chromium.tab(colleague)
        tab.goto(f"/staff/people/{user.uuid}")
        inspect(tab, "staff tokens with single sign-on")


def test_links_past_their_limits(chromium):
    tab = chromium.tab()
    for emails, words in (
        (["ada@example.org"] * 5, "have not sent"),
        ([f"a+{n}@b.example" for n in range(5)], "sent nothing"),
    ):
        for email in emails:
            tab.goto("/account/password/reset/")
            tab.fill("[name=email]", email)
            press(tab, "Send the link")
        tab.get_by_text(words).wait_for()
        inspect(tab, words)
