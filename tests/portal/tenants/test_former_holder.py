"""What an organisation's pages say once it has lost a site."""

import pytest

from tests.portal import world
from tests.portal.tenants.steps import challenge_by_api
from tests.portal.visitors import member_of
from tests.support.clients import enroll, enroll_domain, ok

pytestmark = pytest.mark.usefixtures("clock")

PAGES = ["", "cases", "cases?show=open", "redactions", "traffic", "traffic/requests", "exclusions"]
DENIALS = [
    "not reported anything",
    "You have no open cases.",
    "There are none",
    "sites yet",
    "No requests yet",
]


@pytest.mark.parametrize("keeps", ["nothing", "another site", "the rest of its domain"])
def test_no_page_denies_what_a_former_holder_did(keeps, stranger, dns, mailbox, fleet, clock):
    shop = "https://shop.example.org"
    if keeps == "the rest of its domain":
        seller = enroll_domain(stranger, dns, mailbox, "https://example.org")
    else:
        seller = enroll(stranger, dns, shop)
    if keeps == "another site":
        enroll(seller, dns, "https://other.example")
    visitor = member_of(seller)
    assert not any(visitor.get(path).all("#former-sites") for path in PAGES)
    request = fleet.crawl(shop, world.ago())
    seller.report(request)
    seller.exclude("/a", origin=shop)
    ok(seller.post("/redaction-requests", {"request_uuid": request, "reason": "A name."}), 201)

    challenge_by_api(stranger, dns, shop)
    clock.advance(days=8)
    for path in PAGES:
        page = visitor.get(path)
        assert "no longer holds shop.example.org" in page.text, path
        assert [denial for denial in DENIALS if denial in page.text] == [], path
