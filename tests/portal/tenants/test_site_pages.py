import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.tenants import sites
from apps.tenants.models import Claim, Dispute, Invitation
from tests.portal import world
from tests.portal.routing import all_routes
from tests.portal.tenants.steps import (
    add_site,
    asks_for_second_factor,
    challenge_by_api,
    membership_page,
    prove,
    shown_proof,
)
from tests.portal.visitors import Visitor, member_of
from tests.support.clients import ok, publish, unpublish

pytestmark = pytest.mark.usefixtures("clock")

ROLES = ["read_only", "member", "owner"]
# The least role that may open each page, and that may post to it.
PAGES = {
    "": ("read_only", None),
    "sites/new": ("member", "member"),
    "sites/attempts": ("read_only", None),
    "sites/attempts/{attempt}": ("read_only", "member"),
    "sites/attempts/{attempt}/cancel": ("member", "member"),
    "sites/disputes/{dispute}": ("read_only", "member"),
    "sites/disputes/{dispute}/hand-over": ("member", "member"),
    "sites/{claim}": ("read_only", "member"),
    "sites/{claim}/history": ("read_only", "member"),
    "sites/{claim}/proof": ("member", "member"),
    "sites/{claim}/remove": ("member", "member"),
    "settings": ("read_only", None),
    "settings/organisation": ("read_only", "owner"),
    "settings/members": ("read_only", None),
    "settings/members/invite": ("owner", "owner"),
    "settings/members/invitations/{invitation}": ("owner", "owner"),
    "settings/members/{member}": ("owner", "owner"),
    "settings/members/{member}/remove": ("owner", "owner"),
    "settings/tokens": ("member", None),
    "settings/tokens/new": ("member", "member"),
    "settings/tokens/{token}": ("owner", "owner"),
    "settings/tokens/{token}/revoke": ("owner", "owner"),
}


def test_each_page_admits_its_roles_and_no_other_organisation(owner, outsider, stranger, dns):
    routes = [
        path for path, view in all_routes() if view and view.__module__.startswith("apps.tenants.views.site")
    ]
    assert {path.split("/", 3)[3] for path in routes if path.startswith("/o/")} == set(PAGES)
    people, foreigner = {role: member_of(owner, role) for role in ROLES}, member_of(outsider)
    challenge_by_api(stranger, dns, owner.origin)
    people["owner"].post("settings/members/invite", email="new@mail.example", role="member")
    ids = {
        "attempt": add_site(people["owner"], "new.example").path[-36:],
        "claim": owner.claim_uuid,
        "dispute": Dispute.objects.get().uuid,
        "invitation": Invitation.objects.get().uuid,
        "member": membership_page(member_of(owner, "member", email="other@example.org"))[-36:],
        "token": owner.token_uuid,
    }
    for route, (reader, writer) in PAGES.items():
        path = route.format(**ids)
        refusal = 404 if "{token}" in route else 403
        for rank, role in enumerate(ROLES):
            allowed = rank >= ROLES.index(reader)
            assert people[role].get(path).status in ((200,) if allowed else (403, refusal)), (route, role)
            if writer and rank < ROLES.index(writer):
                assert people[role].post(path).status in (403, refusal), (route, role)
        assert foreigner.get(people["owner"].home + path).status == 404
        if "{" in route:
            assert (foreigner.get(path).status, foreigner.post(path).status) == (404, 404), route
    assert Visitor().get(people["owner"].home).path.startswith("/account/login/")


def test_the_overview_copes_with_400_sites(owner):
    member, tenant = member_of(owner), world.claim_of(owner).get().tenant

    def queries():
        with CaptureQueriesContext(connection) as made:
            member.get()
        return len(made)

    few = queries()
    Claim.objects.bulk_create(
        Claim(
            tenant=tenant, site=sites.origin_key(f"https://shop{number}.xn--bcher-kva.example"), method="dns"
        )
        for number in range(399)
    )
    Claim.objects.filter(site__contains="shop398.").update(absent_since=world.ago())
    assert queries() == few
    page = member.get()
    assert "Your sites (400)" in page.text
    assert len(page.follow("Next page").all("tbody tr")) == 50
    assert page.follow("1 of your sites").all("tbody th a") == ["shop398.bücher.example"]
    assert page.press("Search", q="https://Shop123.Bücher.example/x").all("tbody th a") == [
        "shop123.bücher.example"
    ]
    assert "None of your sites matches" in page.press("Search", q="nowhere").text


def test_a_missing_proof_is_explained_restored_and_at_last_lapses(owner, dns, clock, mailbox):
    unpublish(dns, owner.challenge)
    clock.advance(days=1, minutes=1)
    link = re.search(r"https://\S+/o/\S+", mailbox.wait_for(owner.email, "Restore").get_content())[0]
    page = member_of(owner).get(link)
    assert "The proof is missing" in page.text
    assert f"{world.claim_of(owner).get().lapses_at:%b %Y, %H:%M} UTC" in page.all("#health strong")[0]
    assert "The proof is in place" in prove(page, dns).text

    unpublish(dns, owner.challenge)
    clock.advance(days=2)
    clock.advance(days=8)
    assert shown_proof(member_of(owner).get(link).follow("Add it again").press("Continue")) != owner.challenge


def test_changing_the_proof_keeps_the_claim(owner, dns):
    page = (
        member_of(owner, "member").get().follow("example.org").follow("Change the proof").press("Get a new")
    )
    assert owner.claim()["challenge"] == owner.challenge
    prove(page, dns)
    assert owner.claim()["challenge"] == shown_proof(page) != owner.challenge


def test_removing_a_site_needs_a_second_factor(owner):
    path = f"sites/{owner.claim_uuid}/remove"
    assert asks_for_second_factor(member_of(owner, second_factor=False).get(path).press("Remove the site"))
    assert owner.list_all("/origins")
    page = member_of(owner).get(path)
    for _ in range(2):
        assert "no longer holds example.org" in page.press("Remove the site").text
    assert owner.list_all("/origins") == []


def test_a_holder_answers_a_dispute_from_the_mail(owner, stranger, dns, mailbox):
    challenge_by_api(stranger, dns, owner.origin)
    member = member_of(owner, "member")
    page = member.get().follow("Someone else has proved")
    assert page.path in mailbox.wait_for(owner.email, "Someone else").get_content()
    assert "buyer" not in page.response.text
    page = page.press("Check now")
    assert "the value of another attempt" in page.text
    publish(dns, shown_proof(page))
    assert "our staff will decide" in page.press("Check now").text


def test_handing_over_needs_a_second_factor(owner, stranger, dns):
    buyer = challenge_by_api(stranger, dns, owner.origin)

    def hand_over(**options):
        return (
            member_of(owner, **options).get().follow("Someone else").follow("Hand it over").press("Hand over")
        )

    assert asks_for_second_factor(hand_over(second_factor=False))
    assert ok(buyer.get(""))["status"] == "disputed"
    assert "has passed to them" in hand_over().text
    assert ok(buyer.get(""))["status"] == "valid"


def test_the_contact_hears_that_a_site_was_removed(owner, mailbox):
    member_of(owner, "member").post(f"sites/{owner.claim_uuid}/remove")
    assert "has removed" in mailbox.wait_for(owner.email, "has ended").get_content()
