import random
from datetime import timedelta
from uuid import uuid4

import pytest

from apps.crawlers import gaps, instances
from apps.crawlers.models import FleetToken, Instance
from tests.portal import world
from tests.support.clients import Fleet


def test_gaps_are_the_union_of_what_vanished_instances_left(fleet, paused):
    chance, start, token, missing = random.Random(1), world.ago(hours=20), FleetToken.objects.get(), set()
    assert gaps.list_gaps() == []
    for _ in range(60):
        since = chance.randrange(300)
        until = since + chance.choice([1, 2, 3, 15])
        missing |= set(range(since, until))
        times = {"last_sync_at": since, "lease_expires_at": until}
        times = {name: start + timedelta(minutes=minute) for name, minute in times.items()}
        Instance.objects.create(uuid=uuid4(), token=token, acknowledged=0, **times)
    edges = [minute for minute in range(400) if (minute in missing) != (minute - 1 in missing)]
    assert [(edge - start) / timedelta(minutes=1) for gap in gaps.list_gaps() for edge in gap] == edges


def published():
    return [tuple(gap) for gap in gaps.list_gaps()]


def move(instance, **times):
    Instance.objects.filter(uuid=instance.uuid).update(**times)


def test_a_silent_instance_opens_a_gap_long_before_its_lease_ends(fleet, paused):
    instance, last_sync = fleet.instance(), world.ago(seconds=11)
    move(instance, last_sync_at=last_sync)
    ((since, until),) = published()
    assert since == last_sync
    assert last_sync + gaps.SILENT < until < world.ago(seconds=-1)
    instance.sync()
    assert published() == []


def test_a_crawler_that_crashes_each_minute_leaves_short_gaps_and_one_recent_open_one(fleet, paused):
    start, second = world.ago(minutes=20), timedelta(seconds=1)
    for minute in range(20):
        started = start + 60 * minute * second
        last_sync = started + 58 * second
        move(
            fleet.instance(),
            created_at=started,
            unshipped_since=last_sync - second,
            last_sync_at=last_sync,
            lease_expires_at=last_sync + 290 * second,
        )
    instances.mark_expired_absent()
    *closed, (since, until) = published()
    assert [((since - start).seconds, (until - since).seconds) for since, until in closed] == [
        (60 * minute + 57, 9) for minute in range(15)
    ]
    # These still have a lease, so they may be cut off and crawling.
    assert since == start + (15 * 60 + 57) * second
    assert until > start + 19 * 60 * second


@pytest.mark.parametrize("other", ["address", "token", "earlier", "too late"])
def test_only_a_replacement_from_the_same_sender_narrows_a_gap(fleet, paused, other):
    lost, last_sync, lease_end = fleet.instance(), world.ago(minutes=10), world.ago(minutes=5)
    move(lost, created_at=world.ago(minutes=20), last_sync_at=last_sync, lease_expires_at=lease_end)
    senders = {"address": Fleet(world.http_client("127.0.0.2"), fleet.token), "token": world.add_fleet("b")}
    minutes = {"earlier": 11, "too late": 4}.get(other, 9)
    sender = senders.get(other, fleet)
    move(started := sender.instance(), created_at=world.ago(minutes=minutes))
    sender.delete(f"/instances/{started.uuid}")
    instances.mark_expired_absent()
    assert published() == [(last_sync, lease_end)]
