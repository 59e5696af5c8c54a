import pytest
from django.test import override_settings

from apps.tenants.proofs import lookups
from tests.portal import world
from tests.support.clients import Applicant, enroll, ok, publish, refused, unpublish
from ucap_portal.demo.portal import free_port

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def dns_down(monkeypatch):
    monkeypatch.setattr(lookups, "LOOKUP_SECONDS", 0.05)
    return override_settings(UCAP_DNS_RESOLVERS=[("127.0.0.1", free_port())])


@pytest.mark.requirement("EXC-8")
def test_absence_suspends_reading_and_revoking_until_the_proof_is_back(owner, fleet, dns, clock, mailbox):
    request, exclusion = fleet.crawl(owner.origin), owner.exclude("/a")
    unpublish(dns, owner.challenge)
    clock.advance(hours=23)
    assert owner.claim()["health"] == "ok"
    clock.advance(hours=2)
    claim = owner.claim()
    assert (claim["health"], claim["last_error_code"]) == ("suspended", "no_txt_record")
    assert claim["lapses_at"].startswith(f"{world.ago(days=-7):%Y-%m-%d}")
    assert owner.challenge["value"] in mailbox.wait_for(owner.email, "Restore the proof").get_content()

    refused(owner.get(f"/requests/{request}"), 404, "not_found")
    refused(owner.get("/requests", origin=owner.origin), 403, "origin_suspended")
    assert owner.list_all("/requests") == []
    assert owner.check({"request_uuid": request})[0]["result"] == "not_found"
    refused(owner.delete(exclusion), 403, "origin_suspended")
    owner.exclude("/b")

    publish(dns, owner.challenge)
    ok(owner.post(f"/origins/{owner.claim_uuid}/verify"), 202)
    assert (owner.claim()["health"], owner.claim()["lapses_at"]) == ("ok", None)
    ok(owner.get(f"/requests/{request}"))
    mailbox.wait_for(owner.email, "is back")


@pytest.mark.requirement("VER-5")
def test_a_lapse_cuts_the_period_back_and_keeps_the_exclusions(owner, fleet, dns, clock, mailbox, stranger):
    sellers, exclusion = fleet.crawl(owner.origin, world.ago()), owner.exclude()
    clock.advance(days=1)
    unpublish(dns, owner.challenge)
    buyers = fleet.crawl(owner.origin, world.ago())
    for period in ({"days": 1}, {"days": 6, "hours": 22}):
        clock.advance(**period)
        assert owner.claim()["health"] == "suspended"
    clock.advance(hours=3)
    assert owner.list_all("/origins") == []
    mailbox.wait_for(owner.email, "has ended")
    assert len(mailbox.to(owner.email, "Restore the proof")) == 1

    buyer = enroll(stranger, dns, owner.origin)
    refused(buyer.get(f"/requests/{sellers}"), 404, "not_found")
    assert ok(buyer.get(f"/requests/{buyers}"))["withheld"] == "before_ownership"
    assert buyer.status(exclusion) in ("pending", "active")


def test_failed_lookups_change_nothing_for_thirty_days(owner, clock, mailbox, dns_down):
    with dns_down:
        for days in (1, 1, 1, 27):
            clock.advance(days=days)
            assert owner.claim()["health"] == "failing"
            ok(owner.get("/requests", origin=owner.origin))
        assert len(mailbox.to(owner.email, "cannot check")) == 1
        clock.advance(days=2)
    assert owner.list_all("/origins") == []


def test_a_claim_does_not_lapse_while_no_checks_run(owner, dns, clock):
    unpublish(dns, owner.challenge)
    clock.advance(days=1)
    publish(dns, owner.challenge)
    clock.advance(days=20)
    assert owner.claim()["health"] == "ok"


def test_a_tenant_changes_its_proof_by_proving_again(owner, dns, clock):
    owned_since = owner.claim()["owned_since"]
    unpublish(dns, owner.challenge)
    enroll(owner, dns, owner.origin)
    clock.advance(days=2)
    assert (owner.claim()["health"], owner.claim()["owned_since"]) == ("ok", owned_since)


def test_a_released_origin_is_free_at_once_and_its_past_is_not(owner, stranger, dns, fleet):
    request = fleet.crawl(owner.origin, world.ago())
    for _ in range(2):
        ok(owner.delete(f"/origins/{owner.claim_uuid}", key="k"), 204)
    refused(owner.get(f"/requests/{request}"), 404, "not_found")
    refused(enroll(stranger, dns, owner.origin).get(f"/requests/{request}"), 404, "not_found")


def test_a_case_is_not_mailed_to_a_domain_that_may_have_been_sold(owner, fleet, dns, clock, mailbox, staff):
    case = owner.report(fleet.crawl(owner.origin))
    unpublish(dns, owner.challenge)
    clock.advance(days=1)
    ok(staff.post(f"/cases/{case[-36:]}/status", {"status": "resolved"}))
    mailbox.deliver()
    assert mailbox.to(owner.email, "was received")
    assert not mailbox.to(owner.email, "resolved")


def test_a_challenge_is_retried_only_until_it_expires(stranger, website, clock):
    applicant = Applicant(stranger, website.origin, method="https")
    applicant.verify()
    for _ in range(130):
        clock.advance(seconds=30)
    assert 10 < sum(not path.endswith(".txt") for path in website.requested) < 20
    applicant.publish(website)
    clock.advance(minutes=10)
    assert ok(applicant.get(""))["status"] == "expired"


@pytest.mark.requirement("VER-5")
def test_staff_grant_earlier_history_after_review(owner, stranger, dns, fleet, staff, mailbox):
    world.claim_of(owner).update(ended_at=world.ago(days=10))
    theirs, nobodys = (fleet.crawl(owner.origin, world.ago(days=days)) for days in (15, 5))
    buyer = enroll(stranger, dns, owner.origin)
    ask, body = (
        f"/origins/{buyer.claim_uuid}/history-requests",
        {"since": world.ago(days=20).isoformat(), "reason": "Ours."},
    )

    def decide(**decision):
        (waiting,) = staff.list_all("/history-requests", status="pending")
        assert [claim["origin_uuid"] for claim in waiting["other_owners"]] == [owner.claim_uuid]
        return staff.post(
            f"/history-requests/{waiting['history_request_uuid']}/decision", {"message": "Seen.", **decision}
        )

    def visible():
        listed = [record["request_uuid"] for record in buyer.list_all("/requests")]
        assert listed == [
            uuid for uuid in (nobodys, theirs) if "url" in buyer.get(f"/requests/{uuid}").json()
        ]
        return listed

    ok(buyer.post(ask, body), 201)
    refused(buyer.post(ask, body), 409, "duplicate_request")
    ok(decide(grant=False))
    assert visible() == []
    mailbox.wait_for(buyer.email, "was refused")

    ok(buyer.post(ask, body), 201)
    refused(decide(grant=True), 409, "other_owners")
    ok(decide(grant=True, since=world.ago(days=9).isoformat()))
    assert visible() == [nobodys]

    ok(buyer.post(ask, body), 201)
    ok(decide(grant=True, include_other_owners=True))
    assert visible() == [nobodys, theirs]
    assert [request["status"] for request in buyer.list_all(ask)] == ["granted", "granted", "refused"]
