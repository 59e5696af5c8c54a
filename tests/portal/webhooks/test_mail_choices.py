from apps.core import outbox
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, enroll, ok, withdraw


def told(mailbox):
    outbox.deliver.work()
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
    withdraw(dns, owner.challenge)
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
