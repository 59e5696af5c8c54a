import pytest

from apps.accounts.actions import get_or_create_user
from apps.tenants import events, notices
from apps.tenants.models import Membership
from tests.portal import world
from tests.support.clients import Applicant, enroll, enroll_domain, ok, publish, refused, unpublish

pytestmark = [pytest.mark.usefixtures("clock"), pytest.mark.requirement("ENR-5")]


def challenge(asker, where, origin, **fields):
    applicant = Applicant(asker, origin, **{"contact_email": "buyer@buyer.example", **fields})
    applicant.publish(where)
    assert applicant.verify()["status"] == "disputed"
    return applicant


def dispute_of(holder):
    (dispute,) = holder.claim()["disputes"]
    return f"/disputes/{dispute['dispute_uuid']}"


def status(applicant):
    state = ok(applicant.get(""))
    return state["status"], state["dispute"]["status"]


@pytest.fixture
def buyer(owner, stranger, dns):
    return challenge(stranger, dns, owner.origin)


def test_a_silent_holder_loses_the_origin_after_seven_days(owner, stranger, dns, fleet, clock, mailbox):
    before = fleet.crawl(owner.origin, world.ago())
    case, exclusion = owner.report(before), owner.exclude()
    buyer = challenge(stranger, dns, owner.origin)
    during = fleet.crawl(owner.origin, world.ago())
    dispute = ok(owner.get(dispute_of(owner)))
    notice = mailbox.wait_for(owner.email, "Someone else").get_content()
    assert dispute["challenge"]["value"] in notice
    assert "buyer" not in notice + str(dispute)

    clock.advance(days=6, hours=22)
    assert status(buyer) == ("disputed", "open")
    refused(buyer.post("/token"), 409, "authorization_not_valid")
    clock.advance(hours=3)
    assert status(buyer) == ("valid", "transferred")
    assert buyer.token not in mailbox.wait_for(buyer.email, "transferred").get_content()

    site = buyer.collect()
    assert owner.list_all("/origins") == []
    refused(site.get(f"/requests/{before}"), 404, "not_found")
    assert "withheld" in ok(site.get(f"/requests/{during}"))
    refused(site.get(case), 404, "not_found")
    refused(owner.delete(exclusion), 404, "not_found")
    ok(site.delete(exclusion), 202)


def test_a_dispute_has_the_holders_proof_checked_at_once(owner, stranger, dns, clock):
    unpublish(dns, owner.challenge)
    challenge(stranger, dns, owner.origin)
    clock.advance(seconds=5)
    assert owner.claim()["health"] == "suspended"


def test_the_holder_may_hand_over(owner, buyer):
    dispute = dispute_of(owner)
    ok(owner.post(f"{dispute}/hand-over"), 202)
    assert status(buyer) == ("valid", "transferred")
    refused(owner.post(f"{dispute}/hand-over"), 409, "dispute_closed")


@pytest.mark.parametrize("handed_over", [False, True])
def test_a_challenger_must_still_prove_control(owner, buyer, dns, clock, handed_over):
    unpublish(dns, buyer.challenge)
    if handed_over:
        owner.post(f"{dispute_of(owner)}/hand-over")
    clock.advance(days=8)
    assert status(buyer) == ("expired", "dismissed")
    assert (owner.claim()["health"], owner.claim()["disputes"]) == ("ok", [])


@pytest.mark.requirement("ENR-10")
@pytest.mark.parametrize(
    ("winner", "outcome"), [("holder", ("expired", "dismissed")), ("challenger", ("valid", "transferred"))]
)
def test_when_both_prove_it_staff_decide(owner, buyer, dns, clock, staff, mailbox, winner, outcome):
    dispute = dispute_of(owner)
    ok(owner.post(f"{dispute}/verify"), 202)
    fresh = ok(owner.get(dispute))
    assert (fresh["status"], fresh["last_error_code"]) == ("open", "wrong_value")
    publish(dns, fresh["challenge"])
    ok(owner.post(f"{dispute}/verify"), 202)
    clock.advance(days=40)
    assert status(buyer) == ("disputed", "with_staff")
    assert len(mailbox.to("lead@bots.example.net", "needs a decision")) == 1

    (waiting,) = staff.list_all("/disputes", status="with_staff")
    assert (waiting["holder"]["tenant"]["contact_email"], waiting["challenger"]["contact_email"]) == (
        owner.email,
        buyer.email,
    )
    ok(staff.post(f"{dispute}/decision", {"winner": winner, "message": "We saw the contract."}))
    assert status(buyer) == outcome
    assert bool(owner.list_all("/origins")) == (winner == "holder")
    for address in (owner.email, buyer.email):
        assert "We saw the contract." in mailbox.wait_for(address, outcome[1]).get_content()


def test_proving_the_site_again_also_answers_a_dispute(owner, buyer, dns, clock):
    enroll(owner, dns, owner.origin)
    clock.advance(days=8)
    assert status(buyer) == ("disputed", "with_staff")


@pytest.mark.requirement("ENR-10")
@pytest.mark.parametrize(("dns_stands", "outcome"), [(True, "with_staff"), (False, "transferred")])
def test_a_file_does_not_beat_a_standing_dns_record(stranger, dns, website, clock, dns_stands, outcome):
    holder = enroll(stranger, dns, website.origin)
    intruder = challenge(stranger, website, website.origin, method="https")
    clock.advance(days=6, hours=20)
    if not dns_stands:
        unpublish(dns, holder.challenge)
    clock.advance(hours=5)
    assert status(intruder)[1] == outcome


@pytest.mark.requirement("VER-5")
def test_a_subdomain_is_carved_out_of_a_domain(stranger, dns, mailbox, fleet, clock):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.org")
    shop = "https://shop.example.org"
    before = fleet.crawl(shop, world.ago())
    clock.advance(days=1)
    buyer = challenge(stranger, dns, shop)
    assert ok(domain.get(dispute_of(domain)))["challenge"]["name"] == "_ucap-challenge.example.org"
    during, elsewhere = fleet.crawl(shop, world.ago()), fleet.crawl(domain.origin, world.ago())
    clock.advance(days=8)

    site = buyer.collect()
    after = fleet.crawl(shop, world.ago())
    results = site.check(*({"request_uuid": uuid} for uuid in (before, during, after)))
    assert [result["result"] for result in results] == ["not_found", "withheld", "verified"]
    assert [record["request_uuid"] for record in domain.list_all("/requests")] == [elsewhere]

    # Even when the subdomain comes back, the seller keeps none of the buyer's traffic.
    ok(site.delete(f"/origins/{site.claim_uuid}"), 204)
    assert [record["request_uuid"] for record in domain.list_all("/requests")] == [elsewhere, before]


def test_a_second_challenger_faces_the_winner(owner, buyer, stranger, dns, clock):
    clock.advance(days=1)
    second = challenge(stranger, dns, owner.origin, contact_email="second@buyer.example")
    clock.advance(days=6, hours=2)
    clock.advance(seconds=5)
    assert status(second) == ("disputed", "open")
    assert len(buyer.collect().claim()["disputes"]) == 1


def test_a_release_passes_the_origin_to_its_challenger(owner, buyer, clock):
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    clock.advance(seconds=5)
    assert status(buyer) == ("valid", "superseded")


def test_revoking_a_token_withdraws_its_challenge(owner, outsider, dns, clock):
    script = outsider.create_child_token(permissions=["origins:write"])
    applicant = challenge(script, dns, owner.origin)
    ok(outsider.delete(f"/tokens/{script.token_uuid}"), 204)
    clock.advance(days=8)
    assert status(applicant) == ("expired", "dismissed")


def test_the_seven_days_start_only_once_the_holder_is_told(owner, stranger, dns, clock, mailbox):
    for _ in range(20):
        notices.notify_holder(events.ClaimRestored(world.claim_of(owner).get()))
    buyer = challenge(stranger, dns, owner.origin)
    clock.advance(days=8)
    assert status(buyer) == ("disputed", "open")
    assert len(mailbox.to(owner.email, "Someone else")) == 1
    clock.advance(days=7, minutes=1)
    assert status(buyer) == ("valid", "transferred")


def test_releasing_a_domain_does_not_keep_a_disputed_subdomains_past(stranger, dns, mailbox, fleet, clock):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.org")
    shop = enroll(domain, dns, "https://shop.example.org")
    buyer = challenge(stranger, dns, shop.origin)
    during = fleet.crawl(shop.origin, world.ago())
    ok(domain.delete(f"/origins/{shop.claim_uuid}"), 204)
    assert len(domain.claim()["disputes"]) == 1
    ok(domain.delete(f"/origins/{domain.claim_uuid}"), 204)
    clock.advance(seconds=5)
    assert "withheld" in ok(buyer.collect().get(f"/requests/{during}"))


def test_removing_a_member_withdraws_their_challenge_in_good_order(owner, outsider, dns, clock):
    tenant = world.claim_of(outsider).get().tenant
    member = Membership.objects.create(
        tenant=tenant, user=get_or_create_user("dev@other.example"), role="member"
    )
    challenge(
        outsider.create_child_token(member_uuid=str(member.uuid), permissions=["origins:write"]),
        dns,
        owner.origin,
    )
    dispute = dispute_of(owner)
    ok(outsider.delete(f"/members/{member.uuid}"), 204)
    clock.advance(days=8)
    assert owner.status(dispute) == "dismissed"
