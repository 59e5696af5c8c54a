"""A domain, its main addresses and the claims under it, as both sides are told of them."""

import pytest

from apps.tenants.models import Dispute
from tests.portal import world
from tests.portal.tenants.steps import add_site, challenge_by_api, prove
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import Applicant, enroll, enroll_domain, ok, publish, refused, unpublish

pytestmark = pytest.mark.usefixtures("clock")

APEX, WWW, BLOG = "https://example.org", "https://www.example.org", "https://blog.example.org"


def origins(site):
    return sorted((row["origin"], row["scope"]) for row in site.list_all("/origins"))


def records(site):
    return {record["request_uuid"] for record in site.list_all("/requests")}


def prove_domain(site, dns):
    """Returns the member who proved it, and the page that they then see."""
    visitor = member_of(site)
    return visitor, prove(add_site(visitor, "example.org", "domain"), dns)


def end_dispute(how, holder, clock):
    uuid = Dispute.objects.get(status="open").uuid
    if how == "hand-over":
        page = member_of(holder).get(f"sites/disputes/{uuid}/hand-over")
        assert "passes with it: www.example.org" in page.text
        page.press("Hand over")
    elif how == "staff":
        page = staff_member().get(f"ownership/disputes/{uuid}")
        assert "also loses www.example.org" in page.text
        page.press("Decide", winner="challenger", message="We saw the contract.")
    else:
        clock.advance(days=7, minutes=1)


@pytest.mark.requirement("ENR-5")
@pytest.mark.parametrize("how", ["hand-over", "staff", "timeout"])
@pytest.mark.parametrize("held", ["domain", "main address"])
def test_www_passes_with_the_site(held, how, stranger, outsider, dns, mailbox, fleet, clock):
    seller = enroll_domain(stranger, dns, mailbox, APEX) if held == "domain" else enroll(stranger, dns, APEX)
    www = enroll(seller, dns, WWW)
    before = fleet.crawl(WWW, world.ago())
    clock.advance(days=1)
    prove_domain(outsider, dns)
    during = fleet.crawl(WWW, world.ago())

    assert "www.example.org" in mailbox.wait_for(seller.email, "Someone else").get_content()
    (dispute,) = www.claim()["disputes"]
    assert (dispute["origin"], dispute["also_transfers"]) == (APEX, [WWW])
    assert "Someone else has proved" in member_of(seller).get(f"sites/{www.claim_uuid}").text
    end_dispute(how, seller, clock)

    after = fleet.crawl(WWW, world.ago())
    assert (origins(seller), records(seller)) == ([], set())
    results = outsider.check(*({"request_uuid": uuid} for uuid in (before, during, after)))
    in_dispute = "withheld" if held == "domain" else "verified"
    assert [row["result"] for row in results] == ["not_found", in_dispute, "verified"]
    assert (
        "with it:\r\n\r\n    https://www.example.org"
        in mailbox.wait_for(seller.email, "transferred").get_content()
    )
    assert all(row["held_by_others"] == [] for row in outsider.list_all("/origins"))


def test_a_domain_without_its_main_address_is_not_called_proved(owner, outsider, stranger, dns, mailbox):
    blog = enroll(stranger, dns, BLOG)
    visitor, page = prove_domain(outsider, dns)
    assert "You have proved" not in page.response.text
    main, other = page.all("#held-by-others li")
    assert main.startswith("example.org . We have opened a dispute and told them")
    assert other.startswith("blog.example.org . Prove it")
    for path in ("", "traffic", "traffic/requests"):
        assert "Another organisation holds example.org" in visitor.get(path).text

    mail = mailbox.wait_for(outsider.email, "apart from example.org").get_content()
    assert f"{APEX} (in dispute" in mail
    assert BLOG in mail
    assert "whole domain example.org" in mailbox.wait_for(owner.email, "Someone else").get_content()
    assert (len(owner.claim()["disputes"]), blog.claim()["disputes"]) == (1, [])
    assert owner.email not in mail + page.response.text


def test_the_api_says_what_a_valid_domain_leaves_out(owner, stranger, dns, mailbox, clock):
    applicant = Applicant(stranger, APEX, scope="domain", contact_email="buyer@buyer.example")
    applicant.confirm(mailbox)
    assert ok(applicant.get(""))["held_by_others"] == []
    applicant.publish(dns)
    state, held = applicant.verify(), [{"origin": APEX, "scope": "origin", "dispute_status": "open"}]
    assert (state["status"], state["dispute"]["status"], state["held_by_others"]) == ("valid", "open", held)
    domain = applicant.collect()
    assert domain.claim()["held_by_others"] == held

    # The dispute goes on under a changed proof.
    enroll_domain(domain, dns, mailbox, APEX)
    unpublish(dns, applicant.challenge)
    clock.advance(days=8)
    assert (origins(owner), domain.claim()["held_by_others"]) == ([], [])


@pytest.mark.parametrize("how", ["staff", "withdrawn", "domain removed"])
def test_a_holder_can_keep_its_main_address(how, owner, outsider, dns, staff, clock, mailbox):
    _, page = prove_domain(outsider, dns)
    (dispute,) = owner.claim()["disputes"]
    path = f"/disputes/{dispute['dispute_uuid']}"
    if how == "staff":
        publish(dns, dispute["challenge"])
        clock.advance(days=8)
        assert owner.status(path) == "with_staff"
        ok(staff.post(f"{path}/decision", {"winner": "holder", "message": "Theirs."}))
    elif how == "withdrawn":
        page.follow("Withdraw your challenge").press("Withdraw the challenge")
    else:
        page.follow("the site's page").follow("Remove this site").press("Remove the site")
    clock.advance(days=8)

    assert (owner.status(path), origins(owner)) == ("dismissed", [(APEX, "origin")])
    assert ((APEX, "domain") in origins(outsider)) == (how != "domain removed")
    assert f"{APEX} stays with" in mailbox.wait_for(outsider.email, "dismissed").get_content()
    assert ("Prove it to open a dispute" in member_of(outsider).get(page.path).text) == (
        how != "domain removed"
    )


@pytest.mark.parametrize("held", ["domain", "main address"])
def test_giving_up_the_disputed_claim_does_not_keep_www(held, stranger, outsider, dns, mailbox, clock):
    seller = enroll_domain(stranger, dns, mailbox, APEX) if held == "domain" else enroll(stranger, dns, APEX)
    www = enroll(seller, dns, WWW)
    prove_domain(outsider, dns)
    ok(seller.delete(f"/origins/{seller.claim_uuid}"), 204)
    clock.advance(seconds=5)
    assert [dispute["origin"] for dispute in www.claim()["disputes"]] == [WWW]
    clock.advance(days=8)
    assert origins(seller) == []


def test_a_token_hands_over_no_more_than_it_covers(owner, outsider, dns):
    enroll(owner, dns, WWW)
    prove_domain(outsider, dns)
    narrow = owner.create_child_token(origins=[APEX], permissions=["origins:write"])
    refused(narrow.post(f"/disputes/{Dispute.objects.get().uuid}/hand-over"), 403, "origin_not_covered")


@pytest.mark.requirement("ENR-6")
def test_a_proof_of_one_address_leaves_www_and_says_so(owner, stranger, dns, mailbox):
    enroll(owner, dns, WWW)
    buyer = challenge_by_api(stranger, dns, APEX)
    (dispute,) = owner.claim()["disputes"]
    assert (dispute["also_transfers"], dispute["holder_keeps"]) == ([], [WWW])
    page = member_of(owner).get(f"sites/disputes/{dispute['dispute_uuid']}/hand-over")
    assert "www.example.org does not pass" in page.text
    assert "You still hold www.example.org" in page.press("Hand over").text
    assert origins(owner) == [(WWW, "origin")]
    assert "You still hold www.example.org" in mailbox.wait_for(owner.email, "transferred").get_content()
    assert "does not cover www.example.org" in mailbox.wait_for(buyer.email, "transferred").get_content()
