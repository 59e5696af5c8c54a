"""What is sent, and to whom."""

import re

import pytest
from django.db import transaction
from django.template.loader import get_template

from apps.cases.events import CaseChanged, CaseOpened
from apps.cases.models import Case
from apps.core.quotas import Quota
from apps.tenants import notices
from apps.tenants.events import TenantEvent
from apps.tenants.models import Membership
from apps.webhooks import tasks
from apps.webhooks.models import Delivery
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, enroll, ok, refused, unpublish
from tests.support.examples import DOCS, code_blocks

WEBHOOK_TYPES = {
    "case.opened": "cases",
    "case.changed": "cases",
    "case.replied": "cases",
    "exclusion.active": "exclusions",
    "exclusion.revoked": "exclusions",
    "exclusion.rejected": "exclusions",
    "exclusion.breached": "exclusions",
    "claim.granted": "ownership",
    "claim.failing": "ownership",
    "claim.suspended": "ownership",
    "claim.restored": "ownership",
    "claim.ended": "ownership",
    "dispute.opened": "ownership",
    "dispute.changed": "ownership",
}


def test_changes_arrive_signed_and_thin(owner, outsider, fleet, staff, receiver):
    _, secret = receiver.subscribe(owner)
    receiver.subscribe(outsider, "/other")
    report = owner.report(fleet.crawl("https://example.org/a", job="staff-only"), report_message="Our words.")
    case = report.replace("abuse-reports", "cases")
    ok(staff.post(f"{case}/notes", {"text": "staff-only"}), 201)
    ok(staff.post(f"{case}/status", {"status": "triaging", "message": "Their words."}))
    exclusion = owner.exclude("/private")

    changed = receiver.wait_for("case.changed").verified(secret)
    api = "https://verify.bots.example.net/ucap/v1"
    assert changed["data"] == {"report_uuid": report[-36:], "status": "triaging", "url": api + report}
    assert set(changed) == {"type", "timestamp", "data"}
    active = receiver.wait_for("exclusion.active").verified(secret)
    assert active["data"] == {
        "exclusion_uuid": exclusion[-36:],
        "status": "active",
        "action": "deny",
        "url": api + exclusion,
    }
    assert receiver.types() == ["case.opened", "case.changed", "exclusion.active"]
    assert Delivery.objects.count() == 3
    assert secret.removeprefix("whsec_") not in world.dump_database()
    assert "/hook" not in world.dump_database()


def test_ownership_changes_arrive_once_whatever_the_mail_quota(
    clock, owner, stranger, dns, receiver, mailbox, monkeypatch
):
    monkeypatch.setattr(Quota, "increment", lambda quota, *_: 2 if quota.name.startswith("mails") else 0)
    _, secret = receiver.subscribe(owner, topics=["Ownership"])
    second = enroll(owner, dns, "https://shop.example.net")
    ok(owner.delete(f"/origins/{second.claim_uuid}"), 204)
    challenger = Applicant(stranger, owner.origin)
    challenger.publish(dns)
    challenger.verify()
    unpublish(dns, owner.challenge)
    clock.advance(hours=2)
    clock.advance(hours=2)

    assert receiver.types() == ["claim.granted", "claim.ended", "dispute.opened", "claim.suspended"]
    assert receiver.wait_for("claim.ended").verified(secret)["data"]["origin"] == "https://shop.example.net"
    assert not mailbox.to(owner.email, "proof")
    assert challenger.uuid not in str(receiver.messages)


def test_a_webhook_hears_only_what_its_token_could_read(clock, owner, dns, fleet, receiver):
    shop = enroll(owner, dns, "https://shop.example.net")
    receiver.subscribe(owner, "/all")
    receiver.subscribe(shop, "/shop")
    reader = owner.create_child_token(permissions=["requests:read", "origins:write"])
    hook, _ = receiver.subscribe(reader, "/reader")
    assert ok(reader.get(hook))["topics"] == ["ownership"]
    refused(
        reader.post("/webhooks", {"url": receiver.origin, "topics": ["cases"]}), 403, "missing_permission"
    )

    here, there = fleet.crawl("https://example.org/"), fleet.crawl("https://shop.example.net/")
    for requests in ([here], [here, there], [there]):
        owner.report(*requests)
    assert [len(receiver.types(path)) for path in ("/all", "/shop", "/reader")] == [3, 1, 0]
    assert [len(site.list_all("/webhooks")) for site in (owner, shop, reader)] == [3, 1, 1]
    refused(shop.get(f"{hook}/deliveries"), 404, "not_found")

    ok(owner.delete(f"/origins/{shop.claim_uuid}"), 204)
    case = Case.objects.latest("created_at")
    notices.notify(case.tenant, CaseChanged(case))
    assert receiver.types("/all")[3:] == ["claim.ended"]


def test_a_case_on_a_suspended_site_is_still_announced(clock, owner, fleet, staff, receiver, mailbox):
    case = owner.report(fleet.crawl("https://example.org/"))[-36:]
    receiver.subscribe(owner)
    member_of(owner, "member", email="safe@example.net")
    world.claim_of(owner).update(absent_since=clock.now)
    ok(staff.post(f"/cases/{case}/status", {"status": "triaging", "message": "Their words."}))

    assert receiver.types() == ["case.changed"]
    assert "Their words." in mailbox.wait_for("safe@example.net", "new status").get_content()
    assert case not in mailbox.wait_for(owner.email, "There is news").as_string()
    assert not mailbox.to(owner.email, "new status")


def test_a_message_shares_the_fate_of_its_change(clock, owner, fleet, receiver, monkeypatch):
    owner.report(fleet.crawl("https://example.org/"))
    receiver.subscribe(owner)
    case = Case.objects.get()
    monkeypatch.setattr(tasks, "enqueue_sending", lambda webhook: None)

    @transaction.atomic
    def fail():
        notices.notify(case.tenant, CaseOpened(case, hours=24))
        raise InterruptedError

    with pytest.raises(InterruptedError):
        fail()
    notices.notify(case.tenant, CaseChanged(case))
    assert not receiver.messages
    tasks.send_all_due()
    assert receiver.types() == ["case.changed"]


@pytest.mark.parametrize("ending", ["revoked", "demoted", "expired"])
def test_a_webhook_follows_rotation_and_stops_with_its_token(ending, clock, owner, fleet, receiver, mailbox):
    member = Membership.objects.filter(user=member_of(owner, "member").user)
    child = owner.create_child_token(member_uuid=str(member.get().uuid))
    hook, _ = receiver.subscribe(child)
    child.token = ok(child.post(f"/tokens/{child.token_uuid}/rotate"), 201)["access_token"]
    ok(child.post(f"{hook}/test"), 202)
    if ending == "revoked":
        ok(owner.delete(f"/tokens/{child.token_uuid}"), 204)
        owner.report(fleet.crawl("https://example.org/"))
    elif ending == "demoted":
        member.update(role="read_only")
        refused(child.post("/webhooks", {"url": receiver.origin}), 403, "missing_permission")
    else:
        clock.advance(days=91)
    world.run_job(tasks.clean_up_webhooks)
    world.run_job(tasks.clean_up_webhooks)

    assert receiver.types() == ["webhook.test"]
    assert "no longer has access" in mailbox.wait_for(owner.email, "is paused").get_content()
    assert len(mailbox.to(owner.email, "is paused")) == 1


def test_the_first_token_can_remove_a_webhook_that_outlived_its_token(clock, owner, receiver):
    child, sibling = owner.create_child_token(), owner.create_child_token(permissions=["tokens:write"])
    hook, _ = receiver.subscribe(child)
    ok(owner.delete(f"/tokens/{child.token_uuid}"), 204)
    world.run_job(tasks.clean_up_webhooks)
    assert not sibling.list_all("/webhooks")
    refused(owner.post(f"{hook}/resume"), 409, "access_ended")
    ok(owner.delete(hook), 204)


def list_event_classes(base=TenantEvent):
    """Return the events that the apps declare, without the base classes that they share."""
    if not base.__subclasses__():
        return [base] if base.__module__.startswith("apps.") else []
    return [event for subclass in base.__subclasses__() for event in list_event_classes(subclass)]


def test_webhook_types_and_their_topics_stay_as_published():
    declared = [(event.webhook_type, event.topic) for event in list_event_classes() if event.webhook_type]
    assert sorted(declared) == sorted(WEBHOOK_TYPES.items())


def test_every_mail_exists_and_those_that_quote_staff_or_name_paths_are_confidential():
    mailed = [event for event in list_event_classes() if hasattr(event, "template")]
    for event in mailed:
        get_template(f"mail/{event.template}.txt")
    assert {event.template for event in mailed if event.confidential} == {
        *("case_opened", "case_changed", "case_replied", "request_decided", "request_history_decided"),
        *("exclusion_active", "exclusion_revoked", "exclusion_rejected", "exclusion_breached"),
    }


def test_the_manual_lists_every_event_and_its_receiver_works(clock, owner, receiver):
    listed = re.findall(r"`((?:case|exclusion|claim|dispute)\.\w+)`", (DOCS / "api/webhooks.md").read_text())
    assert set(listed) == set(WEBHOOK_TYPES)

    hook, secret = receiver.subscribe(owner)
    ok(owner.post(f"{hook}/test"), 202)
    exec(code_blocks("api/webhooks.md", "python")[0], example := {})
    [message] = receiver.messages
    assert example["receive"](secret, message.body, message.headers) == "webhook.test"
