"""The portal cannot be used to flood a mailbox, a third party's server or the staff."""

import pytest
from django.test import override_settings

from apps.core import rate_limits
from apps.tenants import notices, quotas
from apps.tenants.actions import enrollment
from apps.tenants.events import TenantEvent
from tests.portal import world
from tests.support.clients import Applicant, Client, enroll, ok, refused

pytestmark = pytest.mark.usefixtures("clock")


def test_strangers_cannot_flood_a_mailbox_or_keep_its_owner_from_a_code(stranger, dns, mailbox):
    for number in range(12):
        spelling = f"A.dmin+{number}@example.org"
        Applicant(
            Client(world.http_client(f"192.0.2.{number}")), "https://example.org", contact_email=spelling
        )
    mailbox.deliver()
    assert len(mailbox.messages) == 5

    real = Applicant(stranger, "https://example.org", scope="domain")
    refused(real.post("/confirm", {"code": "1"}), 409, "no_code")
    real.publish(dns)
    real.verify()
    real.confirm(mailbox)
    assert ok(real.get(""))["status"] == "valid"


def test_enrollments_are_limited_by_address_and_never_by_origin(stranger, dns):
    flooder = Client(world.http_client("192.0.2.1", checked=False))
    body = {"origin": "https://example.org", "contact_email": "a@example.org"}
    assert [flooder.post("/authorizations", body).status_code for _ in range(61)] == [201] * 60 + [429]
    enroll(stranger, dns, "https://example.org")


def test_checks_of_someone_elses_server_are_limited(stranger, website, monkeypatch):
    monkeypatch.setattr(enrollment, "CHECKS_OF_A_HOST", rate_limits.Limit("checks-of-a-host", 5, 3600))
    flooder = Client(world.http_client("192.0.2.1"))
    for _ in range(4):
        applicant = Applicant(flooder, website.origin, method="https")
        for _ in range(3):
            applicant.post("/verify")
    assert len(website.requested) == 5 * 2  # Each check tries the name with and without .txt.
    assert ok(applicant.get(""))["last_error_code"] == "too_many_checks"
    real = Applicant(stranger, website.origin, method="https")
    real.publish(website)
    assert real.verify()["status"] == "valid"


@pytest.mark.requirement("ABU-4")
def test_a_storm_of_reports_is_contained_until_staff_raise_the_quota(owner, fleet, staff, mailbox, clock):
    report = {"request_uuids": [fleet.crawl(owner.origin)], "type": "other"}
    owner.http = world.http_client(checked=False)
    refused(owner.post("/abuse-reports", {**report, "type": "invalid"}), 400, "invalid")
    assert [owner.post("/abuse-reports", report).status_code for _ in range(50)] == [201] * 50
    late = owner.post("/abuse-reports", report)
    assert "50 reports for each origin" in refused(late, 429, "quota_exceeded")["detail"]
    assert 0 < int(late.headers["Retry-After"]) <= 86_401

    (tenant,) = staff.list_all("/tenants", origin=owner.origin)
    ok(staff.post(f"/tenants/{tenant['tenant_uuid']}/quota", {"factor": 2}))
    assert [owner.post("/abuse-reports", report).status_code for _ in range(5)] == [201] * 5
    mailbox.deliver()
    assert len(mailbox.to("lead@bots.example.net", "was opened")) == 50
    assert len(mailbox.to("lead@bots.example.net", "holding back")) == 1
    assert len(mailbox.to(owner.email, "holding back")) == 1


@pytest.mark.requirement("EXC-11")
@pytest.mark.parametrize("counted_by", ["tenant", "origin", "address"])
def test_exclusions_have_a_quota_by_tenant_origin_and_address(
    owner, outsider, dns, clock, monkeypatch, counted_by
):
    monkeypatch.setattr(quotas, "EXCLUSIONS", quotas.EXCLUSIONS._replace(**{f"per_{counted_by}": 3}))
    sibling = enroll(owner, dns, "https://shop.example")

    def exclude(site, number):
        return site.post(
            "/exclusions", {"origin": site.origin, "scope": {"type": "path_prefix", "path": f"/{number}"}}
        )

    replies = world.run_concurrently(6, lambda number: exclude(owner, number))
    assert sorted(reply.status_code for reply in replies) == [201] * 3 + [429] * 3
    assert exclude(sibling, 0).is_success == (counted_by == "origin")
    assert exclude(outsider, 0).is_success == (counted_by != "address")
    clock.advance(days=1)
    ok(exclude(owner, 7), 201)


def test_the_factor_scales_quotas_too(owner):
    with override_settings(UCAP_RATE_LIMIT_FACTOR=0.004):
        replies = []
        for number in range(3):
            rate_limits.get_storage().reset()
            replies.append(
                owner.post(
                    "/exclusions",
                    {"origin": owner.origin, "scope": {"type": "path_prefix", "path": f"/{number}"}},
                )
            )
    refused(replies[2], 429, "quota_exceeded")
    ok(replies[1], 201)


class RoutineEvent(TenantEvent):
    template = "database_restored"
    confidential = False


def test_routine_mail_cannot_crowd_out_news_of_ownership(owner, stranger, dns, mailbox):
    tenant = world.claim_of(owner).get().tenant
    for _ in range(60):
        notices.notify(tenant, RoutineEvent())
    challenger = Applicant(stranger, owner.origin, contact_email="buyer@buyer.example")
    challenger.publish(dns)
    challenger.verify()
    mailbox.wait_for(owner.email, "Someone else")


def test_disputes_over_one_site_are_limited(owner, stranger, dns):
    outcomes = []
    for _ in range(11):
        dns.records.clear()
        challenger = Applicant(stranger, owner.origin)
        challenger.publish(dns)
        outcomes.append(challenger.verify()["last_error_code"])
    assert outcomes == [None] * 10 + ["too_many_disputes"]


def test_a_stranger_cannot_silence_a_tenant_by_sharing_its_address(owner, stranger, dns, mailbox):
    applicant = Applicant(stranger, "https://evil.example", contact_email=owner.email)
    applicant.publish(dns)
    applicant.verify()
    theirs, ours = (world.claim_of(site).get().tenant for site in (applicant.collect(), owner))
    assert sum(notices.notify(theirs, RoutineEvent()) for _ in range(60)) < 60
    assert notices.notify(ours, RoutineEvent())


def test_spellings_of_a_domain_are_one_mailbox(stranger, mailbox):
    for number in range(8):
        Applicant(stranger, "https://example.org", contact_email=f"Admin@EX{chr(0xAD) * number}ample.org")
    mailbox.deliver()
    assert len(mailbox.messages) == len(mailbox.to("admin@example.org")) == 5
