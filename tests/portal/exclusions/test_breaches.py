"""What a site is told of a breach."""

import pytest

from apps.exclusions import tasks
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import enroll, enroll_domain, ok


def activate_all():
    world.update_policies(status="active", active_since=world.ago(days=1))


def breach(fleet, origin):
    fleet.crawl(origin, world.ago(minutes=1))
    world.run_job(tasks.find_breaches)


def count_mails(mailbox, address, subject):
    return sum(mail["To"] == address and subject in mail["Subject"] for mail in mailbox.messages)


def test_a_continuing_breach_is_mailed_daily(owner, fleet, staff, clock, mailbox):
    owner.exclude()
    activate_all()
    counts = []
    for _ in range(6):
        breach(fleet, owner.origin)
        clock.advance(hours=13)
        counts.append(count_mails(mailbox, owner.email, "We broke"))
    assert counts == [1, 1, 2, 2, 3, 3]
    assert count_mails(mailbox, "lead@bots.example.net", "Breach of") == 3


def test_one_sites_mail_does_not_stand_for_anothers(stranger, dns, mailbox, fleet, request):
    shop = world.backdate_claim(enroll(stranger, dns, "https://shop.example.com"), days=2)
    domain = world.backdate_claim(enroll_domain(stranger, dns, mailbox, "https://example.com"), days=2)
    clock = request.getfixturevalue("clock")
    domain.exclude(scope={"type": "domain"})
    activate_all()
    for site in (domain, shop, domain, shop):
        breach(fleet, site.origin)
    clock.advance(seconds=1)
    assert [count_mails(mailbox, site.email, "We broke") for site in (domain, shop)] == [1, 1]


@pytest.mark.parametrize("breached", [True, False])
def test_without_a_proof_nothing_says_that_the_crawlers_have_stopped(owner, fleet, clock, breached):
    exclusion, member = owner.exclude(), member_of(owner)
    activate_all()
    if breached:
        breach(fleet, owner.origin)
    assert not ok(owner.get(exclusion))["breaches_hidden"]
    assert "cannot show" not in member.get("exclusions").text

    world.claim_of(owner).update(absent_since=world.ago())
    page = member.get(exclusion[1:])
    assert "have stopped" not in page.text
    assert "cannot show whether" in page.text
    assert "cannot show whether" in member.get("exclusions").text
    assert ok(owner.get(exclusion)).items() >= {"breaches": [], "breaches_hidden": True}.items()
