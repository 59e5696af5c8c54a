"""Mailbox confirmation, and claims on a whole domain."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.actions import get_or_create_user
from apps.accounts.models import User
from apps.tenants.models import Claim, Membership, Tenant
from tests.portal import world
from tests.support.clients import Applicant, enroll, enroll_domain, ok, refused

pytestmark = pytest.mark.usefixtures("clock")


@pytest.mark.requirement("ENR-4", "ENR-6", "ENR-10")
@pytest.mark.parametrize("first", ["mailbox", "record"])
def test_a_domain_needs_both_the_record_and_the_mailbox(stranger, dns, mailbox, first):
    applicant = Applicant(stranger, "https://example.org", scope="domain")
    if first == "mailbox":
        assert applicant.confirm(mailbox)["mailbox_confirmed"]
    else:
        applicant.publish(dns)
    assert (
        applicant.verify()["last_error_code"]
        == {"mailbox": "no_such_name", "record": "mailbox_unconfirmed"}[first]
    )
    refused(applicant.post("/token"), 409, "authorization_not_valid")

    if first == "mailbox":
        applicant.publish(dns)
        applicant.verify()
    else:
        applicant.confirm(mailbox)
    site = applicant.collect()
    assert site.claim()["scope"] == "domain"
    assert [(member["email"], member["role"]) for member in site.list_all("/members")] == [
        (site.email, "owner")
    ]


@pytest.mark.requirement("API-5")
def test_a_code_works_once_however_it_is_typed(stranger, mailbox):
    applicant = Applicant(stranger, "https://example.org")
    code = applicant.code(mailbox)
    assert code not in world.dump_database()
    ok(applicant.post("/confirm", {"code": f"Code: {code[:4]} {code[4:]} "}))
    refused(applicant.post("/confirm", {"code": code}), 409, "already_confirmed")


def test_a_code_has_five_tries_even_at_once(stranger, mailbox):
    applicant = Applicant(stranger, "https://example.org")
    code = applicant.code(mailbox)
    replies = world.run_concurrently(8, lambda index: applicant.post("/confirm", {"code": str(index)}))
    assert sorted(reply.json()["code"] for reply in replies) == ["too_many_attempts"] * 3 + ["wrong_code"] * 5
    refused(applicant.post("/confirm", {"code": code}), 409, "too_many_attempts")


@pytest.mark.requirement("ENR-2")
def test_a_code_expires_and_serves_only_its_authorization(stranger, mailbox, clock):
    first = Applicant(stranger, "https://example.org")
    code = first.code(mailbox)
    refused(Applicant(stranger, "https://example.org").post("/confirm", {"code": code}), 400, "wrong_code")
    clock.advance(hours=2)
    refused(first.post("/confirm", {"code": code}), 409, "authorization_expired")


def test_one_mailbox_never_merges_tenants(stranger, dns, mailbox):
    sites = []
    for origin in ("https://one.example", "https://two.example"):
        applicant = Applicant(stranger, origin, contact_email="Admin@agency.example")
        applicant.publish(dns)
        applicant.verify()
        applicant.confirm(mailbox)
        sites.append(applicant.collect())
    assert Tenant.objects.count() == 2
    assert Membership.objects.values("user").distinct().count() == 1
    refused(sites[0].get("/requests", origin=sites[1].origin), 403, "origin_not_covered")


@pytest.mark.requirement("ENR-6")
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"origin": "co.uk"}, "is a public suffix"),
        ({"origin": "github.io"}, "is a public suffix"),
        ({"origin": "anything.ck"}, "is a public suffix"),
        ({"origin": "公司.cn"}, "is a public suffix"),
        ({"origin": "amazonaws.com"}, "beneath it"),
        ({"origin": "kawasaki.jp"}, "public suffix"),
        ({"method": "https"}, "only by DNS"),
    ],
)
def test_what_cannot_be_claimed_as_a_domain(stranger, change, cause):
    body = {"origin": "example.org", "contact_email": "a@example.org", "scope": "domain", **change}
    assert cause in refused(stranger.post("/authorizations", body), 400, "invalid")["detail"]
    ok(stranger.post("/authorizations", {**body, "origin": "someone.github.io", "method": "dns"}), 201)


@pytest.mark.requirement("EXC-5", "ENR-6", "API-12")
def test_a_domain_above_another_tenant_binds_it_but_leaves_it_its_origin(stranger, dns, mailbox, fleet):
    blog = enroll(stranger, dns, "https://blog.example.org")
    domain = enroll_domain(stranger, dns, mailbox, "https://example.org")
    theirs = fleet.crawl("https://blog.example.org/", world.ago())
    ours = fleet.crawl("http://a.b.example.org:8080/", world.ago())
    fleet.crawl("https://notexample.org/", world.ago())
    assert [record["request_uuid"] for record in domain.list_all("/requests")] == [ours]
    assert [record["request_uuid"] for record in blog.list_all("/requests")] == [theirs]
    own = blog.exclude("/drafts")
    refused(domain.get(own), 404, "not_found")

    wide = domain.exclude(scope={"type": "domain"}, reason="private reasons")
    assert ok(blog.get(wide))["reason"] is None
    refused(blog.delete(wide), 403, "origin_not_covered")
    assert len(blog.list_all("/exclusions")) == 2
    ok(domain.delete(wide), 202)
    assert len(blog.list_all("/exclusions")) == 1


def test_a_publisher_enrolls_400_domains_with_one_confirmation_and_one_token(stranger, dns, mailbox, fleet):
    publisher = enroll_domain(stranger, dns, mailbox, "https://publisher.example")
    publisher.http = world.http_client(checked=False)
    for number in range(400):
        applicant = Applicant(publisher, f"https://title{number}.example", scope="domain")
        applicant.publish(dns)
        ok(applicant.post("/verify"), 202)
    request = fleet.crawl("https://www.title399.example/", world.ago())

    claims = publisher.list_all("/origins", limit=1000)
    assert [claim["health"] for claim in claims] == ["ok"] * 401
    assert [record["request_uuid"] for record in publisher.list_all("/requests")] == [request]
    publisher.exclude(origin="https://title7.example", scope={"type": "domain"})
    mailbox.deliver()
    assert len(mailbox.messages) == 2


def test_a_look_alike_address_is_another_person():
    look_alike = get_or_create_user("lead@g\u0131thub.example")
    world.run_command("staff", "add", "Lead@github.example")
    assert User.objects.get(staff_role="administrator") != look_alike


def test_listing_grows_no_faster_than_the_claims_under_a_domain(stranger, dns, mailbox, fleet):
    domain = enroll_domain(stranger, dns, mailbox, "https://example.org")
    tenant, sizes = Tenant.objects.get(), []
    for numbers in (range(50), range(50, 200)):
        for number in numbers:
            Claim.objects.create(tenant=tenant, site=f"org.example.s{number}./")
        request = fleet.crawl(f"https://s{numbers[-1]}.example.org/", world.ago())
        with CaptureQueriesContext(connection) as queries:
            assert domain.list_all("/requests")[0]["request_uuid"] == request
            sizes.append(max(len(query["sql"]) for query in queries))
    assert sizes[1] < 5 * sizes[0]
