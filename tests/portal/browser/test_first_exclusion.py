"""From the bot page to a crawler that has stopped, counting the screens and the mail on the way."""

import pytest
from django.conf import settings
from playwright.sync_api import expect

from apps.exclusions import leases
from tests.portal.accounts.steps import PASSWORD, link_in
from tests.portal.chromium import inspect
from tests.support.waiting import eventually
from ucap import Crawler, Excluded

pytestmark = pytest.mark.full
expect.set_options(timeout=30_000)
EMAIL = "admin@example.org"
URLS = ["https://example.org/", "https://www.example.org/some/page"]


@pytest.mark.parametrize("scripts", [True, False], ids=["with JavaScript", "without"])
def test_six_screens_and_one_mail(scripts, chromium, dns, mailbox, fleet, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "POLL_SECONDS", 0.05)
    tab, loaded = chromium.tab(java_script_enabled=scripts), []
    # Every page that loads counts, whether or not the test stops at it.
    tab.on("response", lambda response: is_page(response) and loaded.append(response))

    def is_page(response):
        return response.request.is_navigation_request() and response.status == 200

    def see(text):
        """With JavaScript the page changes by itself. Without, its reader asks again."""
        if not scripts:
            eventually(lambda: tab.get_by_text(text).count() or not tab.reload(), interval=0.2)
        expect(tab.get_by_text(text).first).to_be_visible()
        screens.append(tab.title())
        if scripts:
            inspect(tab, f"first exclusion {len(screens)}")

    def press(name):
        with tab.expect_navigation():
            tab.get_by_role("button", name=name).click()

    screens = []
    with Crawler(chromium.url, fleet.token, spool_dir=tmp_path) as crawler:
        eventually(lambda: all(map(crawler.allows, URLS)))
        tab.goto("/bot")
        see("in your logs?")
        tab.get_by_label("Your site's address").fill(URLS[1])
        tab.get_by_label("Your email address").fill(EMAIL)
        press("Prove my site and stop it")
        see("We have written to")

        tab.goto(link_in(mailbox.wait_for(EMAIL, "Confirm")).removeprefix(settings.UCAP_BASE_URL))
        see("Choose a password")
        tab.fill("[name=password]", PASSWORD)
        press("Save and sign in")
        see("Add this record to your DNS")
        _, name, value = tab.locator(".copyable code").all_text_contents()[:3]
        dns.publish(name, "TXT", value)
        press("Check now")
        see("We found your record")
        assert all(map(crawler.allows, URLS))
        press("Stop SearchBot")
        see("Crawling has stopped")

        for url in URLS:
            with pytest.raises(Excluded):
                crawler.prepare("GET", url)
        assert crawler.allows("https://other.example/")

    assert len(set(screens)) == 6
    # The proof's page serves before and after the proof, so six screens have five paths.
    assert len({response.url.partition("?")[0] for response in loaded}) == 5
    mailbox.wait_for(EMAIL, "Your exclusion of example.org is active")
    # Only the first had to be opened. The others say what has happened.
    assert len(mailbox.to(EMAIL)) == 3
    assert not mailbox.to(EMAIL, "code")
