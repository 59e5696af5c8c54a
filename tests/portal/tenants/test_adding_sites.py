import pytest
from django.forms import ValidationError

from apps.core.models import AuditEntry
from apps.tenants import proofs, sites
from apps.tenants.actions import enrollment
from apps.tenants.forms.site.sites import NewSiteForm, clean_provable_address
from apps.tenants.models import Authorization, Claim, Tenant
from tests.portal.tenants.steps import add_site, membership_page, person, prove, shown_proof
from tests.portal.visitors import MARKUP, member_of
from tests.support.clients import Applicant, publish

pytestmark = pytest.mark.usefixtures("clock")


def test_a_newcomer_goes_from_signing_in_to_a_proven_domain(dns, mailbox):
    ada = person("ada@mail.example")
    page = ada.get("/portal").press("Continue", origin=" HTTP://www.Bücher.example/a/b?c=https://d.example ")
    assert page.all(".copyable code")[:2] == ["_ucap-challenge", "_ucap-challenge.xn--bcher-kva.example"]

    failed = page.press("Check now")
    assert "DNS has no name _ucap-challenge.xn--bcher-kva.example" in failed.all("#progress[data-live]")[0]
    again = ada.get("/portal").follow("bücher.example")
    assert shown_proof(again) == shown_proof(page)
    assert "You have proved bücher.example" in prove(again, dns).text

    claim = Claim.objects.get()
    assert (claim.pattern, str(claim.tenant)) == ("*.xn--bcher-kva.example", "bücher.example")
    assert "Not yet proved" not in ada.get("/portal").text
    assert (
        f"/o/{claim.tenant_id}/sites/{claim.uuid}"
        in mailbox.wait_for(ada.user.email, "enrolled").get_content()
    )
    assert not mailbox.to(ada.user.email, "Your code")


def test_addresses_are_read_as_people_type_them():
    for typed, scope, meant in [
        ("Example.org", "origin", "https://example.org"),
        ("<https://EXAMPLE.org.:443/a@b#c>", "origin", "https://example.org"),
        ("\ufeffhttp://www.example.org:80/", "origin", "https://www.example.org"),
        ("example.org:8443/login", "origin", "https://example.org:8443"),
        ("example.org?next=https://other.example", "origin", "https://example.org"),
        ("www.example.org", "domain", "*.example.org"),
        ("shop.example.org", "domain", "*.shop.example.org"),
        ("*.example.org", "origin", "*.example.org"),
        ("www.gov.uk", "domain", "*.www.gov.uk"),
    ]:
        form = NewSiteForm({"origin": typed, "scope": scope})
        assert form.is_valid(), typed
        assert sites.pattern(form.site) == meant
    for typed in [
        "ada@example.org",
        "192.0.2.1",
        "[::1]",
        "localhost",
        "ftp://a.org",
        "http://a.org:81",
        "a b",
    ]:
        with pytest.raises(ValidationError):
            clean_provable_address(typed)


def test_a_refused_address_is_kept_and_founds_nothing():
    form = person("ada@mail.example").get("/portal")
    assert form.press("Continue", origin=MARKUP).tree.forms[-1].fields["origin"] == MARKUP
    assert "public suffix" in form.press("Continue", origin="co.uk").errors[0]
    assert not Tenant.objects.exists()


def test_an_organisation_goes_by_the_site_that_it_proves_and_not_by_a_slip(dns):
    ada = person("ada@mail.example")
    ada.get("/portal").press("Continue", origin="exmaple.org").follow("cancel this").press("Cancel the")
    overview = ada.get("/portal")
    assert "You have no sites yet" in overview.text
    prove(overview.follow("Add a site").press("Continue", origin="example.org"), dns)
    assert ada.get("/portal").all(".sections strong") == ["example.org"]


def test_a_file_proves_one_address(owner, website):
    page = add_site(member_of(owner, "member"), website.origin).follow("With a file").press("Check now")
    assert "answered “Not found (404)”" in page.text
    assert "We found your file" in prove(page, website).text
    assert Claim.objects.get(site__contains="web").method == "https"


def test_a_file_never_proves_a_domain_or_passes_for_a_dns_record(owner, website, monkeypatch):
    member = member_of(owner)
    assert "only by DNS" in member.post(add_site(member, "web.example", "domain").path, method="https").text

    def passes_while_the_method_changes(method, site, value):
        Authorization.objects.filter(site=site).update(method="dns")

    monkeypatch.setattr(proofs, "check", passes_while_the_method_changes)
    add_site(member, website.origin).follow("With a file").press("Check now")
    assert Claim.objects.count() == 1


def test_the_portal_keeps_looking_and_mentions_www(owner, dns, clock):
    member = member_of(owner)
    page = add_site(member, "new.example").press("Check now")
    publish(dns, shown_proof(page))
    clock.advance(seconds=30)
    assert "does not cover www.new.example" in member.get(page.path).text


def test_an_attempt_that_ran_out_goes_on_with_its_value_for_a_week_and_no_longer(owner, dns, clock):
    member = member_of(owner)
    slow, forgotten = (add_site(member, f"{name}.example") for name in ("slow", "forgotten"))
    clock.advance(days=6, hours=23, minutes=50)
    member = member_of(owner)
    assert shown_proof(add_site(member, "slow.example")) == shown_proof(slow)
    assert "You have proved" in prove(member.get(slow.path), dns).text

    member.get(forgotten.path).press("Check now")
    publish(dns, shown_proof(forgotten))
    clock.advance(minutes=11)
    assert member.post(forgotten.path, method="dns").status == 409
    assert not Claim.objects.filter(site__contains="forgotten").exists()
    assert shown_proof(member.get(forgotten.path).follow("Start again").press("Continue")) != shown_proof(
        forgotten
    )


def test_a_tokens_attempt_is_shown_but_never_taken_over(owner):
    applicant, member = Applicant(owner, "https://new.example"), member_of(owner)
    page = member.get().follow("new.example")
    assert shown_proof(page) == applicant.challenge
    assert member.post(page.path, method="dns").status == 409


@pytest.mark.parametrize("loss", ["removed", "demoted"])
def test_an_attempt_is_withdrawn_with_its_members_right(owner, dns, clock, loss):
    boss, member = member_of(owner), member_of(owner, "member")
    page = add_site(member, "new.example").press("Check now")
    if loss == "removed":
        boss.post(f"{membership_page(member)}/remove")
    else:
        boss.post(membership_page(member), role="read_only")
    publish(dns, shown_proof(page))
    clock.advance(minutes=1)
    assert "can no longer add sites" in boss.get(page.path).text
    assert Claim.objects.count() == 1


def test_nothing_shows_that_a_site_is_enrolled_before_the_proof(owner, outsider, dns):
    dns.records.clear()
    member = member_of(outsider)

    def seen(host):
        page = add_site(member, host).press("Check now")
        return page.text.replace(shown_proof(page)["value"], "").replace(host, "")

    assert seen("example.org") == seen("example.net")


def test_adding_a_site_that_one_has_leads_to_its_page(owner):
    assert add_site(member_of(owner), "example.org").path.endswith(owner.claim_uuid)


def test_signing_up_buys_no_more_checks_than_a_stranger_has(monkeypatch):
    monkeypatch.setattr(enrollment, "CHECKS_OF_A_HOST", enrollment.Limit("checks-of-a-host", 1, 3600))
    pages = [
        person(f"{name}@mail.example")
        .get("/portal")
        .press("Continue", origin="example.org")
        .press("Check now")
        for name in ("ada", "bob")
    ]
    assert ["too many checks" in page.text for page in pages] == [False, True]


def test_a_challenger_follows_its_dispute_and_can_withdraw_unseen(owner, outsider, dns, mailbox):
    member = member_of(outsider)
    page = prove(add_site(member, "example.org"), dns)
    assert "Another organisation holds example.org" in page.text
    assert owner.email not in page.text
    assert add_site(member, "example.org").path == page.path
    page.follow("Withdraw your challenge").press("Withdraw the challenge")
    assert owner.claim()["disputes"] == []
    assert page.path in mailbox.wait_for(outsider.email, "dismissed").get_content()
    holders_log = AuditEntry.objects.filter(tenant=Claim.objects.get(pk=owner.claim_uuid).tenant_id)
    assert str(member.user.uuid) not in str(list(holders_log.values()))


def test_a_removed_members_challenge_ends_at_the_next_check(owner, outsider, dns, clock):
    member = member_of(outsider, "member")
    prove(add_site(member, "example.org"), dns)
    member_of(outsider).post(f"{membership_page(member)}/remove")
    assert owner.claim()["disputes"]
    clock.advance(hours=1, seconds=1)
    assert owner.claim()["disputes"] == []
