"""Traffic's CSV links, in a real browser."""

import pytest
from playwright.sync_api import expect

from apps.exclusions.tasks import find_breaches
from apps.records import export
from tests.portal import world
from tests.portal.visitors import member_of

pytestmark = pytest.mark.full


def test_a_download_that_is_refused_says_why(chromium, owner, fleet):
    fleet.crawl(f"{owner.origin}/a")
    world.run_job(find_breaches)
    tab = chromium.tab(member_of(owner))
    tab.goto("traffic")
    link = tab.get_by_role("link", name="Download totals as CSV")
    with tab.expect_download() as download:
        link.click()
    assert download.value.suggested_filename.endswith(".csv")

    tenant_id = world.claim_of(owner).get().tenant_id
    for _ in range(30):
        export.EXPORTS.increment(tenant_id)
    link.click()
    expect(tab.locator("main")).to_contain_text("is 30 in 1 hour. Try again in")
