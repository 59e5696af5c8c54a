"""An exclusion that ran out was not revoked by anyone."""

from apps.core.mail import outbox
from apps.exclusions import tasks
from tests.portal import world
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok


def test_one_that_ran_out_is_called_expired(owner, fleet, paused, mailbox):
    exclusion, instance = owner.exclude("/a", duration="PT1H"), fleet.instance()
    member, lead = member_of(owner), staff_member()
    world.update_policies(expires_at=world.ago(seconds=1))
    world.run_job(tasks.propagate)
    assert member.get(exclusion[1:]).all("main .tag") == ["Expiring"]
    instance.acknowledge()
    world.run_job(tasks.propagate)
    world.run_job(outbox.deliver)

    assert ok(owner.get(exclusion)).items() >= {"status": "revoked", "end_reason": "expired"}.items()
    for page in (
        member.get(exclusion[1:]),
        member.get("exclusions?ended"),
        lead.get("exclusions"),
        lead.get(exclusion[1:]),
    ):
        assert page.all("main .tag") == ["Expired"], page.path
    assert "revok" not in " ".join(member.get("settings/audit-log").all("tbody")).lower()
    assert "revok" not in mailbox.wait_for(owner.email, "has expired").get_content()


def test_one_that_was_revoked_in_time_stays_revoked(owner, paused, mailbox):
    exclusion = owner.exclude("/a", duration="PT1H")
    assert ok(owner.get(exclusion))["end_reason"] is None
    ok(owner.delete(exclusion), 202)
    world.update_policies(expires_at=world.ago())
    world.run_job(tasks.propagate)
    world.run_job(outbox.deliver)
    assert ok(owner.get(exclusion))["end_reason"] == "revoked"
    assert member_of(owner).get(exclusion[1:]).all("main .tag") == ["Revoked"]
    assert mailbox.wait_for(owner.email, "is revoked")
