"""The portal's rules that make `active` a guarantee. The crawler's are in tests/sdk."""

import threading
from datetime import timedelta
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.db.models import F
from django.test import override_settings
from django.utils import timezone

from apps.core.database.append_only import permit_changes
from apps.core.mail import outbox
from apps.core.models import AuditEntry
from apps.crawlers.models import FleetToken, Instance
from apps.exclusions import feed, propagation, tasks
from apps.exclusions.models import FeedEntry, Policy, Restore
from tests.portal import world
from tests.support import clients
from tests.support.clients import ok, refused

pytestmark = pytest.mark.usefixtures("paused")


def settled(site, exclusion):
    world.run_job(tasks.propagate)
    return site.status(exclusion)


def pass_time(seconds):
    shift = timedelta(seconds=seconds)
    Instance.objects.update(
        lease_expires_at=F("lease_expires_at") - shift, last_sync_at=F("last_sync_at") - shift
    )
    world.update_policies(settles_by=F("settles_by") - shift)
    Restore.objects.update(leases_end_at=F("leases_end_at") - shift)


@pytest.fixture
def paused(owner):
    with world.jobs_paused():
        yield


@pytest.mark.requirement("EXC-3")
def test_a_policy_waits_for_every_instance_and_so_does_its_revocation(owner, fleet):
    first, second = fleet.instance(), fleet.instance()
    exclusion = owner.exclude()
    for waiting, done in (("pending", "active"), ("revoking", "revoked")):
        first.acknowledge()
        assert len(second.sync()["changes"]) == 1
        assert settled(owner, exclusion) == waiting
        second.sync()
        assert settled(owner, exclusion) == done
        ok(owner.delete(exclusion), 202)


@pytest.mark.requirement("EXC-3")
def test_a_silent_instance_holds_a_policy_until_its_lease_ends(owner, fleet):
    fleet.instance()
    exclusion = owner.exclude()
    pass_time(290)
    assert settled(owner, exclusion) == "pending"
    pass_time(11)
    assert settled(owner, exclusion) == "active"


def test_an_instance_that_syncs_but_never_acknowledges_holds_it_for_one_lease(owner, fleet):
    stuck = fleet.instance()
    exclusion = owner.exclude()
    assert settled(owner, exclusion) == "pending"
    for seconds, status in ((290, "pending"), (11, "active")):
        pass_time(seconds)
        assert stuck.peek()["changes"]
        assert settled(owner, exclusion) == status


def test_a_policy_does_not_wait_for_an_instance_that_started_with_it(owner, fleet):
    running = fleet.instance()
    earlier = owner.exclude("/earlier")
    first_reply = clients.Instance(fleet).sync()
    assert [change["scope"]["path"] for change in first_reply["changes"]] == ["/earlier"]
    later = owner.exclude("/later")
    running.acknowledge()
    assert (settled(owner, earlier), settled(owner, later)) == ("active", "pending")


def test_a_forgotten_instance_that_comes_back_with_a_cursor_is_waited_for(owner, fleet):
    instance = fleet.instance()
    Instance.objects.all().delete()
    exclusion = owner.exclude()
    instance.sync()
    assert settled(owner, exclusion) == "pending"


@pytest.mark.requirement("EXC-3", "EXC-5")
def test_only_the_classes_concerned_count(owner, fleet):
    archive, agent = world.add_fleet("archive").instance(), world.add_fleet("agent", covered=False).instance()
    search = fleet.instance()
    one, every = owner.exclude(crawler_class="Search"), owner.exclude("/private")
    search.acknowledge()
    assert (settled(owner, one), settled(owner, every)) == ("active", "pending")
    assert [change["scope"]["path"] for change in archive.sync()["changes"]] == ["/private"]
    archive.sync()
    assert settled(owner, every) == "active"
    assert agent.sync()["changes"] == []


def test_a_lease_given_back_holds_nothing_and_cannot_be_taken_up_again(owner, fleet):
    instance = fleet.instance()
    exclusion = owner.exclude()
    refused(world.add_fleet("archive").delete(f"/instances/{instance.uuid}"), 404, "not_found")
    assert settled(owner, exclusion) == "pending"
    for _ in range(2):
        ok(fleet.delete(f"/instances/{instance.uuid}"), 204)
    assert settled(owner, exclusion) == "active"
    refused(fleet.post("/sync", {"instance": instance.uuid, "cursor": None}), 409, "instance_released")


def test_a_lease_outlives_the_revocation_of_its_token(owner, fleet):
    fleet.instance()
    world.run_command("crawler", "revoke", str(FleetToken.objects.get().uuid))
    assert settled(owner, owner.exclude()) == "pending"


def test_an_expiry_never_moves_earlier(owner, fleet):
    instance = fleet.instance()
    with override_settings(UCAP_LEASE_SECONDS=5):
        assert instance.sync()["lease_seconds"] == 5
        exclusion = owner.exclude()
        pass_time(60)
        assert settled(owner, exclusion) == "pending"


@pytest.mark.parametrize("hours", [-1, 1])
def test_leases_use_the_databases_clock(owner, fleet, monkeypatch, hours):
    instance, real_now = fleet.instance(), timezone.now
    exclusion = owner.exclude()
    pass_time(301)
    # A web node that is behind would grant too early an expiry; a worker that is ahead would pass it early.
    with monkeypatch.context() as patch:
        patch.setattr(timezone, "now", lambda: real_now() + timedelta(hours=hours, minutes=55))
        instance.peek()
        world.run_job(tasks.propagate)
        world.run_job(tasks.propagate)
    assert settled(owner, exclusion) == "pending"


@pytest.mark.requirement("EXC-3")
@pytest.mark.parametrize("key", [None, "with-a-key"])
def test_the_lease_is_committed_before_the_changes_are_read(owner, fleet, monkeypatch, key):
    read, outcome = feed.read, []

    def read_then_lose_the_race(*arguments, **options):
        page = read(*arguments, **options)
        assert not connection.in_atomic_block
        outcome.append(world.run_in_another_thread(lambda: settled(owner, owner.exclude())))
        return page

    monkeypatch.setattr(feed, "read", read_then_lose_the_race)
    reply = ok(fleet.post("/sync", {"instance": str(uuid4()), "cursor": None}, key=key))
    assert (reply["changes"], reply["lease_seconds"], outcome) == ([], 300, ["pending"])


def test_a_sync_is_never_replayed(owner, fleet):
    body = {"instance": str(uuid4()), "cursor": None}
    ok(fleet.post("/sync", body, key="k"))
    owner.exclude()
    assert ok(fleet.post("/sync", body, key="k"))["changes"]


def test_settlement_reads_policies_before_leases(owner, fleet, monkeypatch):
    owner.exclude("/earlier")
    read_leases, late = propagation._list_live_leases, []

    def read_then_lose_the_race():
        leases = read_leases()
        fleet.instance()
        late.append(owner.exclude())
        return leases

    monkeypatch.setattr(propagation, "_list_live_leases", read_then_lose_the_race)
    world.run_job(tasks.propagate)
    assert owner.status(late[0]) == "pending"


def test_only_a_pending_policy_turns_active(owner, fleet, monkeypatch):
    instance, exclusion = fleet.instance(), owner.exclude()
    instance.acknowledge()
    read_leases = propagation._list_live_leases

    def revoke_meanwhile():
        ok(owner.delete(exclusion), 202)
        return read_leases()

    monkeypatch.setattr(propagation, "_list_live_leases", revoke_meanwhile)
    assert settled(owner, exclusion) == "revoking"


def test_versions_become_visible_in_order(owner, fleet):
    owner.exclude()
    policy, instance = Policy.objects.get(), fleet.instance()
    overtaker = threading.Thread(target=lambda: world.run_in_another_thread(lambda: owner.exclude("/later")))
    with transaction.atomic():
        feed.append("remove", policy)
        overtaker.start()
        overtaker.join(0.5)
        assert world.run_in_another_thread(FeedEntry.objects.count) == 1
    overtaker.join()
    assert [change["op"] for change in instance.sync()["changes"]] == ["remove", "add"]


def test_a_follower_misses_none_of_many_concurrent_changes(owner, fleet):
    follower, seen = fleet.instance(), []

    def work(index):
        for number in range(5):
            seen.extend(follower.sync()["changes"]) if index == 0 else owner.exclude(f"/{index}/{number}")

    world.run_concurrently(5, work)
    seen += follower.sync()["changes"]
    assert len({change["policy"] for change in seen}) == len(seen) == 20


def test_a_reply_with_more_grants_no_lease(owner, fleet, monkeypatch):
    monkeypatch.setattr(feed, "PAGE_SIZE", 2)
    for number in range(3):
        owner.exclude(f"/{number}")
    instance = clients.Instance(fleet)
    first, second = instance.sync(), instance.sync()
    assert (first["more"], first["lease_seconds"], first["identity"]) == (True, 0, None)
    assert (second["more"], second["lease_seconds"]) == (False, 300)
    assert [change["scope"]["path"] for change in first["changes"] + second["changes"]] == ["/0", "/1", "/2"]


def test_a_timed_policy_ends_by_a_change_in_the_feed(owner, fleet):
    instance, exclusion = fleet.instance(), owner.exclude(duration="PT1H")
    (added,) = instance.sync()["changes"]
    assert added.keys() == {"op", "policy", "scope"}
    instance.sync()
    assert settled(owner, exclusion) == "active"
    world.update_policies(expires_at=world.ago(seconds=1))
    assert settled(owner, exclusion) == "revoking"
    assert instance.sync()["changes"] == [{**added, "op": "remove"}]


@pytest.mark.parametrize("cursor", ["7", "1-2-3-4", "", "é"])
def test_an_unknown_cursor_gets_a_reset_and_acknowledges_nothing(owner, fleet, cursor):
    instance, exclusion = fleet.instance(), owner.exclude()
    instance.cursor = cursor
    reply = instance.sync()
    assert (reply["reset"], len(reply["changes"])) == (True, 1)
    assert settled(owner, exclusion) == "pending"
    assert not Restore.objects.exists()


def test_a_cursor_from_before_a_restore_is_not_taken_for_its_successor(owner, fleet):
    instances = [fleet.instance(), fleet.instance()]
    kept, lost = owner.exclude("/kept"), owner.exclude("/lost")
    for instance in instances:
        instance.acknowledge()
    assert settled(owner, kept) == "active"
    with permit_changes():
        FeedEntry.objects.filter(version=2).delete()
        Policy.objects.filter(uuid=lost[-36:]).delete()
    owner.exclude("/same-version")

    for instance in instances:
        reply = instance.sync()
        assert reply["reset"]
        assert [change["scope"]["path"] for change in reply["changes"]] == ["/kept", "/same-version"]
    assert Restore.objects.count() == 1
    assert settled(owner, kept) == "pending"


def test_after_a_restore_every_policy_is_pending_for_one_longest_lease(owner, fleet, mailbox):
    fleet.instance()
    old = owner.exclude()
    pass_time(301)
    assert settled(owner, old) == "active"
    with override_settings(UCAP_LEASE_SECONDS=5):
        world.run_command("restored")
    new = owner.exclude("/new")
    pass_time(290)
    assert (settled(owner, old), settled(owner, new)) == ("pending", "pending")
    pass_time(11)
    assert (settled(owner, old), settled(owner, new)) == ("active", "active")
    world.run_job(outbox.deliver)
    assert mailbox.to(owner.email, "check your exclusions")


def test_empty_syncs_are_not_audit_logged(owner, fleet):
    instance = fleet.instance()
    calls = AuditEntry.objects.filter(subject="POST /fleet/v1/sync")
    instance.acknowledge()
    assert calls.count() == 0
    owner.exclude()
    instance.acknowledge()
    assert calls.count() == 1
