"""Whole tasks in Chromium, as the portal's users do them."""

import gzip
import re
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from django.conf import settings
from playwright.sync_api import expect

from apps.crawlers.models import CrawlerClass
from tests.portal.accounts.steps import PASSWORD, link_in
from tests.portal.chromium import inspect
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import ok

pytestmark = pytest.mark.full
expect.set_options(timeout=30_000)


def press(tab, name):
    tab.get_by_role("button", name=name).first.click()


def log_line(path, request_uuid, agent):
    at = f"{datetime.now(UTC):%d/%b/%Y:%H:%M:%S %z}"
    return f'203.0.113.9 - - [{at}] "GET {path} HTTP/1.1" 200 5 "-" "{agent}" "{request_uuid}"\n'


@pytest.mark.parametrize("scripts", [True, False], ids=["with JavaScript", "without"])
def test_from_the_bot_page_to_an_active_exclusion(scripts, chromium, dns, mailbox, fleet):
    tab = chromium.tab(java_script_enabled=scripts)

    def wait_for(text):
        """With JavaScript the page changes by itself. Without, its reader asks again."""
        for _ in range(0 if scripts else 100):
            if tab.get_by_text(text).count():
                break
            tab.wait_for_timeout(200)
            tab.reload()
        expect(tab.get_by_text(text).first).to_be_visible()
        if scripts:
            inspect(tab, f"journey {text}")

    tab.goto("/account/signup/")
    tab.fill("[name=email]", "admin@example.org")
    press(tab, "Create account")
    link = link_in(mailbox.wait_for("admin@example.org", "Confirm"))
    tab.goto(link.removeprefix(settings.UCAP_BASE_URL))
    tab.fill("[name=password]", PASSWORD)
    press(tab, "Save and sign in")

    tab.fill("[name=origin]", " https://WWW.Example.org/some/page ")
    press(tab, "Continue")
    press(tab, "Check now")
    wait_for("DNS has no name")
    _, name, value = tab.locator(".copyable code").all_text_contents()[:3]
    dns.publish(name, "TXT", value)
    press(tab, "Check now")
    wait_for("We found your record")

    instance, agent = fleet.instance(), CrawlerClass.objects.get().effective_user_agent
    ours = fleet.crawl("https://www.example.org/admin/config", source_ip="203.0.113.9")
    log = (
        log_line("/admin/config", ours, agent)
        + log_line("/x", uuid4(), agent).replace("203.0.113.9", "198.51.100.7")
        + log_line("/", "-", "Firefox")
    )
    tab.get_by_role("link", name="Check my log").first.click()
    upload = {"name": "access.log.gz", "mimeType": "application/gzip", "buffer": gzip.compress(log.encode())}
    tab.set_input_files("[name=file]", upload)
    press(tab, re.compile("^Check$"))
    wait_for("Of 2 requests, 1 matched what SearchBot sent and 1 did not")
    expect(tab.locator("tbody .tag")).to_have_text(["Exact match", "No match"])
    result = tab.url

    tab.locator("#report select").select_option(label="Suspected security scan")
    tab.locator("#report textarea").fill(MARKUP)
    press(tab, "Send report")
    wait_for("Add requests")
    expect(tab.get_by_text(MARKUP)).to_be_visible()
    expect(tab.get_by_text(ours).first).to_be_attached()

    tab.goto(result)
    press(tab, "Exclude /admin/config")
    wait_for("0 of 1")
    instance.acknowledge()
    wait_for("Active")
    assert mailbox.wait_for("admin@example.org", "active")


def test_a_case_goes_from_arrival_to_resolution_by_keyboard(chromium, owner, fleet):
    report = owner.report(fleet.crawl("https://example.org/a"))
    tab = chromium.tab(staff_member("triager"))

    def send(box, text, status=None):
        tab.keyboard.press(box)
        tab.keyboard.type(text)
        tab.keyboard.press("Tab")
        if status:
            tab.keyboard.type(status)
            tab.keyboard.press("Tab")
        with tab.expect_navigation():
            tab.keyboard.press("Enter")

    def seen_by_reporter():
        return [
            (each["status"], each["message"]) for each in ok(owner.get(f"{report}/history"))["results"][1:]
        ]

    tab.goto("")
    with tab.expect_navigation():
        tab.keyboard.press("n")
    assert tab.url.partition("?")[0].endswith(report[-36:])
    send("p", "Our seed list was wrong.")
    expect(tab.locator(".timeline")).to_contain_text("Our seed list was wrong.")
    assert seen_by_reporter() == []
    send("r", "Looking now.", "Inv")
    assert seen_by_reporter() == [("investigating", "Looking now.")]
    send("r", "Fixed.", "Res")
    assert seen_by_reporter()[1:] == [("resolved", "Fixed.")]
    inspect(tab, "journey resolved")
