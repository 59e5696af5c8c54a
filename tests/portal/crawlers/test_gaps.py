import random
from datetime import timedelta
from uuid import uuid4

from apps.crawlers import gaps
from apps.crawlers.models import FleetToken, Instance
from tests.portal import world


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
