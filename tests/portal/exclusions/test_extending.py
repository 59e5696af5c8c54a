"""An exclusion can be made longer or wider, and the feed never leaves its scope uncovered."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from apps.core.audit import SYSTEM
from apps.exclusions import actions, tasks
from apps.exclusions.models import Policy
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import enroll, enroll_domain, ok
from ucap.scopes import PolicySet, Scope
from ucap.urls import parse_target


class Follower:
    """Applies the feed one change at a time, and fails if any change uncovers `watched`."""

    def __init__(self, fleet, watched):
        self.instance, self.policies, self.watched = fleet.instance(), PolicySet(), watched

    def covers(self, url):
        return self.policies.covers(parse_target(url))

    def follow(self):
        world.run_job(tasks.propagate)
        for change in self.instance.sync()["changes"]:
            getattr(self.policies, change["op"])(change["policy"], msgspec.convert(change["scope"], Scope))
            assert self.covers(self.watched)
        self.instance.sync()
        world.run_job(tasks.propagate)


@pytest.fixture
def domain(stranger, dns, mailbox):
    return enroll_domain(stranger, dns, mailbox, "https://example.com")


def test_the_feed_has_no_gap_as_an_exclusion_grows(domain, fleet, paused):
    follower = Follower(fleet, "https://example.com/a/b")
    exclusion = domain.exclude("/a/b", duration="PT1H", crawler_class="search")
    follower.follow()
    since = Policy.objects.get().active_since

    for duration in ("P30D", "indefinite"):
        longer = ok(domain.post(f"{exclusion}/extend", {"duration": duration}))
        assert (longer["exclusion_uuid"], longer["status"]) == (exclusion[-36:], "active")
        assert (longer["duration"], longer["expires_at"] is None) == (duration, duration == "indefinite")
        follower.follow()
    assert Policy.objects.get().active_since == since

    for change, url in [
        ({"scope": {"type": "path_prefix", "path": "/a"}}, "https://example.com/a/c"),
        ({"scope": {"type": "origin"}, "crawler_class": "all"}, "https://example.com/d"),
        ({"scope": {"type": "domain"}}, "https://www.example.com/"),
    ]:
        assert not follower.covers(url)
        wider = ok(domain.post(f"{exclusion}/extend", change))
        assert wider["status"] == "pending"
        follower.follow()
        assert follower.covers(url)
        assert domain.status(exclusion) == domain.status(f"/exclusions/{wider['exclusion_uuid']}") == "active"


def test_an_expiry_that_was_already_read_spares_an_extended_exclusion(owner, paused):
    exclusion = owner.exclude(duration="PT1H")
    world.update_policies(expires_at=world.ago(seconds=1))
    due = Policy.objects.get()
    ok(owner.post(f"{exclusion}/extend", {"duration": "P1D"}))
    assert not actions.end_policy(SYSTEM, due, due_at=due.expires_at)
    assert Policy.objects.get().is_live


def test_nothing_is_made_shorter_narrower_or_revived(owner, outsider):
    exclusion = owner.exclude("/a", duration="P7D")
    for change, status in [
        ({}, 400),
        ({"duration": "P1D"}, 400),
        ({"scope": {"type": "path_prefix", "path": "/a/b"}}, 400),
        ({"scope": {"type": "origin"}, "origin": outsider.origin}, 400),
        ({"crawler_class": "search"}, 400),
        ({"scope": {"type": "domain"}}, 403),
    ]:
        ok(owner.post(f"{exclusion}/extend", change), status)
    assert Policy.objects.get().duration == "P7D"
    owner.delete(exclusion)
    assert ok(owner.post(f"{exclusion}/extend", {"duration": "P1Y"}), 409)["code"] == "exclusion_ended"


def test_a_hidden_path_can_be_neither_copied_nor_guessed(owner, fleet):
    exclusion = owner.exclude("/secret/name", duration="P1D", crawler_class="search")
    world.update_policies(path_redacted=True, requested_path="/REDACTED")
    right, wrong = (
        ok(owner.post(f"{exclusion}/extend", {"scope": {"type": "path_prefix", "path": path}}), 400)["errors"]
        for path in ("/secret", "/other")
    )
    assert right == wrong
    ok(owner.post(f"{exclusion}/extend", {"crawler_class": "all"}), 400)
    assert "secret" not in member_of(owner).get(f"{exclusion[1:]}/extend").response.text
    assert "secret" not in str(ok(owner.post(f"{exclusion}/extend", {"duration": "P1Y"})))


def test_the_page_makes_it_longer_then_wider(domain):
    page = member_of(domain).get(domain.exclude("/a/b", duration="PT1H")[1:])
    page = page.follow("Extend").press("Extend the exclusion", duration="P30D")
    assert sorted(policy.host for policy in Policy.objects.all()) == ["example.com", "www.example.com"]
    assert not Policy.objects.filter(expires_at__lt=timezone.now() + timedelta(days=29)).exists()
    assert "end sooner" in page.follow("Extend").press("Extend the", duration="P1D").errors[0]
    page = page.follow("Extend").press("Extend the", scope="example.com", duration="indefinite")
    assert Policy.objects.get(uuid=page.path[-36:], expires_at=None).scope_type == "domain"
    assert "already covers all" in page.follow("Extend").text
    assert "www.example.com/a/b" in page.follow("Revoke").text


def test_a_site_beneath_cannot_extend_the_domains_exclusion(stranger, dns, mailbox):
    shop = enroll(stranger, dns, "https://shop.example.com")
    domain = enroll_domain(stranger, dns, mailbox, "https://example.com")
    exclusion = domain.exclude(scope={"type": "domain"}, duration="P1D")
    ok(shop.post(f"{exclusion}/extend", {"duration": "P1Y"}), 403)
    assert Policy.objects.get().duration == "P1D"
