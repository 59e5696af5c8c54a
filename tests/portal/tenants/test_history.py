"""What a decision on earlier history says, against what it gives."""

import pytest

from apps.tenants.models import HistoryRequest, Tenant
from tests.portal import world
from tests.portal.tenants.steps import challenge_by_api
from tests.portal.visitors import member_of
from tests.support.clients import ok, refused, unpublish

pytestmark = pytest.mark.usefixtures("clock")


@pytest.fixture
def decide(owner, staff):
    body = {"since": "2020-01-01T00:00:00Z", "reason": "Ours."}
    uuid = ok(owner.post(f"/origins/{owner.claim_uuid}/history-requests", body), 201)["history_request_uuid"]
    return lambda **choice: staff.post(
        f"/history-requests/{uuid}/decision", {"message": "Checked.", **choice}
    )


@pytest.mark.parametrize("loss", ["transferred", "lapsed", "removed"])
def test_history_is_not_granted_to_a_former_holder(loss, owner, decide, stranger, dns, staff, clock, mailbox):
    # Mail to an address at the lost domain would leave out the details.
    Tenant.objects.update(contact_email="admin@elsewhere.example")
    if loss == "transferred":
        challenge_by_api(stranger, dns, owner.origin)
    elif loss == "lapsed":
        unpublish(dns, owner.challenge)
    else:
        ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    clock.advance(days=2)
    clock.advance(days=8)

    assert staff.list_all("/history-requests", status="pending") == []
    refused(decide(grant=True), 409, "already_decided")
    mails = [mail.get_content() for mail in mailbox.to("admin@elsewhere.example", "Your request for")]
    assert ["ended before our staff had decided" in mail for mail in mails] == [True] * (loss != "removed")


def test_a_request_that_outlived_its_claim_can_only_be_refused(owner, decide):
    world.claim_of(owner).update(ended_at=world.ago())
    refused(decide(grant=True), 409, "claim_ended")
    ok(decide(grant=False))
    assert HistoryRequest.objects.get().status == "refused"


@pytest.mark.parametrize("since", [None, "2021-03-04"])
def test_a_grant_gives_its_period(since, owner, decide, mailbox):
    ok(decide(grant=True, **({"since": since} if since else {})))
    start, added = since or "2020-01-01", world.claim_of(owner).get().created_at
    mail = mailbox.wait_for(owner.email, "granted")
    assert f" {start[:4]}, 00:00 UTC to {added.day} {added:%b %Y, %H:%M} UTC" in mail.get_content()
    page = member_of(owner).get(f"sites/{owner.claim_uuid}/history")
    assert f" {start[:4]}" in page.all(".card dd")[1]
    assert ["in part" in text for text in (mail["Subject"], page.text)] == [bool(since)] * 2

    (row,) = owner.list_all(f"/origins/{owner.claim_uuid}/history-requests")
    assert (row["since"][:10], row["until"]) == (start, owner.claim()["owned_since"])
    assert row["requested_since"] == (since and "2020-01-01T00:00:00Z")
