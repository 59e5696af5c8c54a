import pytest
from django.db import IntegrityError
from django.test import override_settings

from apps.core.jobs import scheduling
from apps.tenants import tasks
from apps.tenants.models import Authorization, Claim
from tests.portal import world
from tests.support.clients import Applicant, Client, enroll, ok, refused
from tests.support.waiting import eventually


@pytest.mark.requirement("ENR-1", "ENR-2", "ENR-3", "API-5")
def test_one_token_comes_only_after_the_proof(stranger, dns, mailbox):
    applicant = Applicant(stranger, "https://example.org")
    assert applicant.challenge["name"] == "_ucap-challenge.example.org"
    assert applicant.verify()["status"] == "pending"
    refused(applicant.post("/token"), 409, "authorization_not_valid")

    applicant.publish(dns)
    state = applicant.verify()
    assert (state["status"], state["last_error"]) == ("valid", None)
    replies = world.run_concurrently(5, lambda _: applicant.post("/token"))
    assert sorted(reply.status_code for reply in replies) == [201, 409, 409, 409, 409]
    issued = next(reply.json() for reply in replies if reply.status_code == 201)
    assert issued["permissions"] == ["requests:read", "reports:write", "exclusions:write"]
    (claim,) = Client(stranger.http, issued["access_token"]).list_all("/origins")
    assert claim["origin"] == "https://example.org"
    mailbox.wait_for("admin@example.org", "is enrolled")


@pytest.mark.requirement("ENR-3")
def test_a_challenge_is_bound_to_its_authorization_and_host(stranger, dns):
    first, second = Applicant(stranger, "https://example.org"), Applicant(stranger, "https://example.org")
    first.publish(dns)
    assert second.verify()["last_error_code"] == "wrong_value"
    refused(Client(stranger.http, second.token, first.base).get(""), 404, "not_found")

    sibling = Applicant(stranger, "https://www.example.org")
    dns.publish("_ucap-challenge.example.org", "TXT", sibling.challenge["value"])
    assert sibling.verify()["last_error_code"] == "misplaced_record"


@pytest.mark.requirement("ENR-3")
def test_an_expired_challenge_proves_nothing(stranger, dns):
    applicant = Applicant(stranger, "https://example.org")
    applicant.publish(dns)
    Authorization.objects.update(expires_at=world.ago(), next_check_at=world.ago())
    tasks.check_authorization(applicant.uuid)
    assert ok(applicant.get(""))["status"] == "expired"
    refused(applicant.post("/verify"), 409, "authorization_expired")
    assert not Claim.objects.exists()


@pytest.mark.requirement("ENR-3")
def test_a_challenge_lasts_an_hour(stranger, dns, clock):
    applicant = Applicant(stranger, "https://example.org")
    clock.advance(minutes=59)
    assert ok(applicant.get(""))["status"] == "pending"
    clock.advance(minutes=1, seconds=1)
    applicant.publish(dns)
    refused(applicant.post("/verify"), 409, "authorization_expired")


@pytest.mark.requirement("ENR-3")
def test_challenges_for_one_origin_differ_in_at_least_128_bits(stranger, clock):
    with override_settings(UCAP_RATE_LIMIT_FACTOR=10):
        values = [Applicant(stranger, "https://example.org").challenge["value"] for _ in range(32)]
    numbers = [int(value.rpartition("=")[2], 16) for value in values]
    assert sum(len({number >> bit & 1 for number in numbers}) == 2 for bit in range(256)) >= 128


@pytest.mark.requirement("ENR-3", "ENR-6")
def test_an_origins_proof_does_not_prove_its_domain(stranger, dns, mailbox):
    enroll(stranger, dns, "https://example.org")
    wider = Applicant(stranger, "https://example.org", scope="domain", contact_email="other@example.org")
    wider.confirm(mailbox)
    state = wider.verify()
    assert (state["status"], state["last_error_code"]) == ("pending", "wrong_value")


def test_a_proof_cannot_be_saved_up(stranger, dns):
    applicant = Applicant(stranger, "https://example.org")
    applicant.publish(dns)
    applicant.verify()
    Authorization.objects.update(decided_at=world.ago(days=30))
    refused(applicant.post("/token"), 409, "authorization_expired")


def test_the_sweep_redoes_a_lost_check(stranger, dns, monkeypatch):
    applicant = Applicant(stranger, "https://example.org")
    applicant.publish(dns)
    with monkeypatch.context() as patch:
        patch.setattr(scheduling.transaction, "on_commit", lambda *arguments, **options: None)
        ok(applicant.post("/verify"), 202)
    tasks.run_due_checks()
    eventually(lambda: ok(applicant.get(""))["status"] == "valid", interval=0.1)


def test_nothing_shows_that_an_origin_is_enrolled_before_the_proof(owner, stranger):
    taken, free = Applicant(stranger, owner.origin), Applicant(stranger, "https://free.example")
    assert taken.started.keys() == free.started.keys()
    assert taken.verify()["status"] == free.verify()["status"] == "pending"


@pytest.mark.requirement("ENR-5")
def test_of_simultaneous_proofs_one_wins(stranger, dns):
    applicants = [Applicant(stranger, "https://example.org") for _ in range(6)]
    dns.publish(applicants[0].challenge["name"], "TXT", *(a.challenge["value"] for a in applicants))
    states = world.run_concurrently(6, lambda index: applicants[index].verify())
    assert sorted(state["status"] for state in states) == ["disputed"] * 5 + ["valid"]
    assert sorted(applicant.post("/token").status_code for applicant in applicants) == [201] + [409] * 5


@pytest.mark.requirement("ENR-5")
def test_the_database_allows_one_owner(owner, outsider):
    with pytest.raises(IntegrityError):
        world.claim_of(outsider).update(site=world.claim_of(owner).get().site)


@pytest.mark.requirement("ENR-6", "EXC-1", "API-2", "EXC-11")
@pytest.mark.parametrize(
    "origin", ["https://www.example.org", "https://example.org:8443", "https://other.example"]
)
def test_one_origin_gives_nothing_over_another(owner, outsider, origin):
    refused(
        owner.post("/exclusions", {"origin": origin, "scope": {"type": "origin"}}), 403, "origin_not_covered"
    )
    refused(owner.get("/requests", origin=origin), 403, "origin_not_covered")


def test_a_token_adds_an_origin_to_its_tenant(owner, dns):
    added = enroll(owner, dns, "https://shop.example", ["requests:read"])
    assert {claim["origin"] for claim in owner.list_all("/origins")} == {owner.origin, added.origin}
    assert [claim["origin"] for claim in added.list_all("/origins")] == [added.origin]
    refused(added.get("/requests", origin=owner.origin), 403, "origin_not_covered")


def test_adding_an_origin_cannot_widen_a_token(stranger, dns):
    narrow = enroll(stranger, dns, "https://example.org", ["origins:write"])
    applicant = Applicant(narrow, "https://example.org")
    applicant.publish(dns)
    applicant.verify()
    refused(applicant.post("/token", {"permissions": ["exclusions:write"]}), 403, "missing_permission")


@pytest.mark.parametrize(
    ("typed", "origin"),
    [
        (" Example.ORG ", "https://example.org"),
        ("HTTPS://example.org.:443/", "https://example.org"),
        ("https://Bücher.example:8443", "https://xn--bcher-kva.example:8443"),
    ],
)
def test_an_origin_is_taken_as_typed(stranger, typed, origin):
    body = {"origin": typed, "contact_email": " a@example.org ", "method": "DNS"}
    assert ok(stranger.post("/authorizations", body), 201)["origin"] == origin


@pytest.mark.requirement("ENR-1")
@pytest.mark.parametrize(
    "change",
    [
        {"origin": "http://example.org"},
        {"origin": "https://example.org/page"},
        {"origin": "https://example.org@other.example"},
        {"origin": "https://192.0.2.1"},
        {"origin": "https://[::1]"},
        {"origin": "https://localhost"},
        {"origin": "https://*.example.org"},
        {"origin": "https://a..example"},
        {"origin": "https://" + "a." * 120 + "org"},
        {"contact_email": "a@example.org\nBcc: b@example.org"},
        {"origin": "foo.1.."},
        {"contact_email": None},
        {"contact_email": '"admin"@example.org'},
        {"contact_email": "root@localhost"},
        {"contact_email": "a@[10.0.0.1]"},
        {"contact_email": "=?utf-8?q?admin?=@example.org"},
    ],
)
def test_what_cannot_be_enrolled_is_refused(stranger, change):
    body = {"origin": "https://example.org", "contact_email": "a@example.org", "method": "dns", **change}
    problem = refused(stranger.post("/authorizations", body), 400, "invalid")
    assert [error["pointer"] for error in problem["errors"]] == [f"#/{name}" for name in change]


def test_the_sweep_command_rechecks_every_proof_now(owner, dns):
    dns.records.clear()
    world.run_command("sweep")
    eventually(lambda: owner.claim()["health"] == "suspended")
