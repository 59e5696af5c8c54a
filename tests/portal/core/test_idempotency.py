from uuid import uuid4

import pytest

from apps.cases.models import Case
from apps.core.api import idempotency
from apps.core.models import AuditEntry, IdempotencyKey, Mail
from apps.tenants.models import Authorization
from tests.portal import world
from tests.support.clients import Applicant, ok, refused


@pytest.fixture
def report(owner, fleet):
    return {"request_uuids": [fleet.crawl("https://example.org/")], "type": "other"}


@pytest.mark.requirement("API-5", "API-6")
def test_twenty_concurrent_calls_with_one_key_make_one_case(owner, report):
    replies = world.run_concurrently(20, lambda _: owner.post("/abuse-reports", report, key="k"))
    assert {(reply.status_code, reply.content, reply.headers["Location"]) for reply in replies} == {
        (201, replies[0].content, replies[0].headers["Location"])
    }
    assert Case.objects.count() == 1
    assert sum("Idempotent-Replayed" in reply.headers for reply in replies) == 19


def test_a_key_may_be_quoted(owner, report):
    first = ok(owner.post("/abuse-reports", report, key="k"), 201)
    assert ok(owner.post("/abuse-reports", report, key='"k"'), 201) == first


@pytest.mark.requirement("API-6")
def test_a_key_is_bound_to_its_path_and_body(owner, report):
    ok(owner.post("/abuse-reports", report, key="k"), 201)
    refused(
        owner.post("/abuse-reports", {**report, "type": "impersonation"}, key="k"),
        422,
        "idempotency_key_reused",
    )
    refused(owner.post("/exclusions", report, key="k"), 422, "idempotency_key_reused")
    refused(owner.post("/requests/verify", {"requests": []}, key="k"), 422, "idempotency_key_reused")


def test_a_key_is_scoped_to_its_token(owner, outsider, report):
    ok(owner.post("/abuse-reports", report, key="k"), 201)
    refused(outsider.post("/abuse-reports", report, key="k"), 404, "not_found")


def test_a_failure_takes_back_the_write_and_the_key(owner, report, monkeypatch, paused):
    mails = Mail.objects.count()
    with monkeypatch.context() as patch:
        patch.setattr(idempotency.Key, "store", lambda *arguments: 1 / 0)
        refused(owner.post("/abuse-reports", report, key="k"), 500, "internal_error")
    assert not Case.objects.exists()
    assert not AuditEntry.objects.filter(event="case.opened").exists()
    assert Mail.objects.count() == mails
    ok(owner.post("/abuse-reports", report, key="k"), 201)


@pytest.mark.requirement("API-6")
def test_a_key_replays_for_24_hours(owner, report):
    first = ok(owner.post("/abuse-reports", report, key="k"), 201)
    IdempotencyKey.objects.update(created_at=world.ago(hours=23, minutes=59))
    idempotency.delete_expired_keys()
    assert ok(owner.post("/abuse-reports", report, key="k"), 201) == first
    IdempotencyKey.objects.update(created_at=world.ago(hours=24, minutes=1))
    assert ok(owner.post("/abuse-reports", report, key="k"), 201) != first
    idempotency.delete_expired_keys()
    assert IdempotencyKey.objects.count() == 1


@pytest.mark.requirement("API-2")
def test_a_replay_checks_current_ownership(owner, report):
    exclusion = {"origin": owner.origin, "scope": {"type": "origin"}}
    ok(owner.post("/abuse-reports", report, key="a"), 201)
    ok(owner.post("/exclusions", exclusion, key="b"), 201)
    world.claim_of(owner).update(ended_at=world.ago())
    refused(owner.post("/abuse-reports", report, key="a"), 403, "origin_not_covered")
    refused(owner.post("/exclusions", exclusion, key="b"), 403, "origin_not_covered")


def test_without_a_token_the_key_must_be_a_uuid(stranger):
    body = {"origin": "https://example.org", "contact_email": "a@example.org", "method": "dns"}
    refused(stranger.post("/authorizations", body, key="1"), 400, "invalid_idempotency_key")
    key = str(uuid4())
    first, second = (ok(stranger.post("/authorizations", body, key=key), 201) for _ in range(2))
    assert first == second
    assert Authorization.objects.count() == 1
    assert first["enrollment_secret"] not in world.dump_database()
    assert key not in world.dump_database()


@pytest.mark.requirement("ENR-7")
def test_a_token_replays_but_is_never_stored_in_clear(stranger, dns):
    applicant = Applicant(stranger, "https://example.org")
    applicant.publish(dns)
    applicant.verify()
    first, second = (ok(applicant.post("/token", key="k"), 201) for _ in range(2))
    assert first == second
    stored = world.dump_database()
    assert first["token_uuid"].replace("-", "") in stored.replace("-", "")
    assert first["access_token"] not in stored
