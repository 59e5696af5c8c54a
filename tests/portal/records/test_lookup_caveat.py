"""Wherever a lookup succeeds, the answer says that it does not authenticate a request in someone's log."""

import pytest

from tests.portal import world
from tests.portal.logchecks import logs
from tests.portal.visitors import Visitor, member_of
from tests.support.clients import enroll

pytestmark = pytest.mark.requirement("SIG-8")

CAVEAT = "Only a valid signature shows that a request"


@pytest.mark.parametrize("days_ago", [1, 5, 40], ids=["shown", "withheld", "expired"])
def test_on_a_requests_page(stranger, dns, fleet, days_ago):
    member = member_of(world.backdate_claim(enroll(stranger, dns, "https://example.org"), days=2))
    uuid = fleet.crawl("https://example.org/", world.ago(days=days_ago))
    page = member.get(f"traffic/requests/{uuid}")
    assert "made this request" in page.text
    assert CAVEAT in page.text


def test_in_a_log_check(owner, fleet):
    page = logs.paste(member_of(owner), logs.line("/a", uuid=logs.crawled(fleet, "/a")))
    assert logs.results(page) == ["Exact match"]
    assert CAVEAT in page.text


def test_where_the_bot_page_offers_a_log_check():
    section = Visitor().get("/bot").text.partition("Check that it was")[2].partition("Our crawlers")[0]
    assert "Check your log" in section
    assert "Only a valid signature" in section


def test_in_the_description_of_the_api():
    schemas = world.http_client().get("/openapi.json").json()["components"]["schemas"]
    for name in ("Record", "WithheldRecord"):
        assert "no proof that an unsigned request" in schemas[name]["properties"]["verified"]["description"]
