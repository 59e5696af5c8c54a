"""To its owner, a site is one with or without `www`: forms cover both, and results say what is left out."""

import pytest

from apps.exclusions.models import Policy
from apps.tenants.models import Authorization
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, enroll, enroll_domain


@pytest.fixture
def domain(stranger, dns, mailbox):
    return enroll_domain(stranger, dns, mailbox, "https://example.com")


def live_scopes():
    return sorted(policy.scope.key for policy in Policy.objects.all() if policy.is_live)


def when_active(site, page):
    for policy in Policy.objects.all():
        site.wait_for_status(f"/exclusions/{policy.uuid}", "active")
    return page.visitor.get(page.path)


@pytest.mark.parametrize("query", ["", "?url=example.com", "?url=https://www.example.com/"])
def test_the_form_defaults_to_the_whole_domain_that_was_proved(domain, query):
    page = member_of(domain).get(f"exclusions/new{query}").press("Add the exclusion")
    assert live_scopes() == ["example.com"]
    assert "Crawling has stopped" in when_active(domain, page).text


def test_two_proved_names_are_excluded_and_revoked_together(owner, dns):
    applicant = Applicant(owner, "https://www.example.org")
    applicant.publish(dns)
    applicant.verify()
    page = when_active(owner, member_of(owner).get("exclusions/new").press("Add the exclusion"))
    assert live_scopes() == ["https://example.org", "https://www.example.org"]
    assert "Crawling has stopped" in page.text
    page.follow("Revoke").press("Revoke the exclusion")
    assert live_scopes() == []


def test_a_name_that_is_left_out_is_never_called_stopped(domain, mailbox):
    form = member_of(domain).get("exclusions/new?url=example.com/a")
    page = when_active(domain, form.press("Add the exclusion", with_www=""))
    assert "www.example.com can still be crawled" in page.text
    assert "has stopped" not in page.text
    assert mailbox.wait_for(domain.email, "example.com is active, but leaves out www.example.com")
    page = when_active(domain, page.follow("Cover www.example.com too").press("Extend the exclusion"))
    assert live_scopes() == ["https://example.com/a", "https://www.example.com/a"]
    assert "Crawling has stopped" in page.text


def test_another_owners_www_is_neither_excluded_nor_shown(owner, stranger, dns):
    theirs = enroll(stranger, dns, "https://www.example.org").exclude("/b")
    page = member_of(owner).get("exclusions/new?url=example.org/b").press("Add the exclusion")
    assert Policy.objects.count() == 2
    assert "www.example.org , which you have not proved" in page.text
    assert theirs[-36:] not in page.response.text


@pytest.mark.parametrize(
    ("values", "path"),
    [
        ({"path": " <https://WWW.example.com/a/b?utm=1#top> "}, "/a/b"),
        ({"path": "www.example.com/a/b"}, "/a/b"),
        ({"path": "https://example.com/a/b", "site": ""}, "/a/b"),
        ({"site": "https://example.com/a/b"}, "/a/b"),
        ({"site": "https://example.com/page", "path": "/a/b"}, "/a/b"),
        ({"path": "/web/https://example.com/x"}, "/web/https:/example.com/x"),
        ({"site": "https://example.com/page?x=1", "scope": "origin"}, ""),
    ],
)
def test_a_pasted_link_serves_as_a_site_or_a_path(domain, values, path):
    member_of(domain).get("exclusions/new").press("Add the exclusion", **{"scope": "path_prefix", **values})
    assert live_scopes() == [f"https://example.com{path}", f"https://www.example.com{path}"]


def test_a_link_with_only_a_query_does_not_exclude_the_site(domain):
    form = member_of(domain).get("exclusions/new")
    assert form.press("Add the exclusion", scope="path_prefix", path="https://example.com/?utm=1").errors
    form.press("Add the exclusion", scope="path_prefix", path="https://example.com/?p=1")
    assert [policy.pattern for policy in Policy.objects.all()] == ["/?p=1$"] * 2


def test_a_redacted_path_is_hidden_on_both_names(domain, fleet, staff):
    request = fleet.crawl("https://example.com/people/ada")
    member_of(domain).get("exclusions/new?url=example.com/people/ada").press("Add the exclusion")
    assert staff.post("/redactions", {"request_uuid": request}).is_success
    assert [each["scope"]["path"] for each in domain.list_all("/exclusions")] == ["/REDACTED"] * 2


def test_the_stop_button_names_both_names_if_it_stops_both(owner, dns):
    member, proof = member_of(owner), f"sites/attempts/{Authorization.objects.get().uuid}"
    assert "away from example.org, until" in member.get(proof).text
    enroll(owner, dns, "https://www.example.org")
    page = member.get(proof)
    assert "away from example.org, with and without www, until" in page.text
    page.press("Stop")
    assert live_scopes() == ["https://example.org", "https://www.example.org"]
