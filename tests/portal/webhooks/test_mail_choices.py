import pytest

from apps.core.mail import outbox
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, enroll, ok, unpublish


def told(mailbox):
    world.run_job(outbox.deliver)
    recipients = sorted(mail["To"] for mail in mailbox.messages if "@bots." not in mail["To"])
    mailbox.messages.clear()
    return recipients


def test_each_member_chooses_and_nobody_gets_two_copies(clock, owner, fleet, dns, mailbox):
    contact = member_of(owner, email=owner.email)
    member = member_of(owner, "member", email="member@example.com")
    reader = member_of(owner, "read_only", email="reader@example.com")
    told(mailbox)
    owner.report(fleet.crawl("https://example.org/"))
    assert told(mailbox) == [owner.email, "member@example.com"]

    for visitor, topics in ((contact, []), (member, ["ownership"]), (reader, ["cases"])):
        page = visitor.get("settings/notifications").press("Save", topics=topics)
        assert [box.get("value") for box in page.tree.cssselect("[checked]")] == topics
    owner.report(fleet.crawl("https://example.org/"))
    assert told(mailbox) == ["reader@example.com"]
    unpublish(dns, owner.challenge)
    clock.advance(days=2)
    assert told(mailbox) == [owner.email, "member@example.com"]


def test_a_mailbox_that_may_have_changed_hands_gets_no_details(clock, owner, stranger, fleet, dns, mailbox):
    shop = enroll(owner, dns, "https://shop.example.net")
    member_of(owner, "member", email="safe@example.net")

    def detailed():
        told(mailbox)
        uuid = shop.report(fleet.crawl("https://shop.example.net/"))[-36:]
        assert uuid in mailbox.wait_for("safe@example.net", "").get_content()
        [mail] = mailbox.to(owner.email)
        return uuid in mail.as_string()

    assert detailed()
    challenger = Applicant(stranger, owner.origin, contact_email="buyer@example.com")
    challenger.publish(dns)
    challenger.verify()
    assert not detailed()
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    clock.advance(seconds=1)
    assert not detailed()


@pytest.mark.parametrize("trouble", ["suspended", "taken", "given up"])
def test_a_sound_www_does_not_vouch_for_a_domain_in_trouble(
    trouble, clock, owner, stranger, fleet, dns, mailbox
):
    www = enroll(owner, dns, "https://www.example.org")
    if trouble == "suspended":
        world.claim_of(owner).update(absent_since=clock.now)
    else:
        ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    if trouble == "taken":
        enroll(stranger, dns, owner.origin)
    told(mailbox)
    uuid = www.report(fleet.crawl("https://www.example.org/"))[-36:]
    assert (uuid in mailbox.wait_for(owner.email, "").as_string()) == (trouble == "given up")
