"""The operator does not disown a request whose record it refused, or has yet to get."""

from uuid import uuid4

import pytest
from django.test import override_settings

from apps.crawlers import gaps, tasks
from tests.portal import world
from tests.support.clients import ok, record_line

URL = "https://example.org/"


def may_be_missing(owner, at):
    (result,) = owner.check({"request_uuid": str(uuid4()), "timestamp": at.isoformat()})
    return result["records_may_be_missing"]


@pytest.mark.requirement("REC-2")
def test_a_rejected_record_is_published_as_a_gap(owner, fleet):
    stored, refused, before_damage = (world.ago(hours=hours) for hours in (9, 6, 3))
    lines = [record_line(URL, stored), record_line("no URL", refused), record_line(URL, before_damage), "{\0"]
    for _ in range(2):
        assert len(ok(fleet.ship(*lines))["rejected"]) == 2
    assert [may_be_missing(owner, at) for at in (stored, refused, before_damage)] == [False, True, True]
    assert len(gaps.list_gaps()) == 2


def test_a_batch_without_any_time_leaves_a_gap_at_its_arrival(owner, fleet):
    fleet.ship("{")
    assert may_be_missing(owner, world.ago(seconds=0))


def test_a_gap_lasts_only_as_long_as_its_records_would(fleet):
    fleet.ship(record_line(URL, world.ago(days=400)), record_line("no URL", world.ago(days=20)))
    assert len(gaps.list_gaps()) == 1
    with override_settings(UCAP_RETENTION_DAYS=10):
        tasks.delete_expired_periods()
    assert gaps.list_gaps() == []


@pytest.mark.requirement("REC-2")
def test_a_running_instances_backlog_is_a_gap_until_it_is_shipped(owner, fleet):
    instance, sent_at = fleet.instance(), world.ago(hours=1)
    instance.sync(unshipped_since=world.ago(seconds=0).isoformat())
    assert gaps.list_gaps() == []
    instance.sync(unshipped_since=sent_at.isoformat())
    assert (may_be_missing(owner, sent_at), may_be_missing(owner, world.ago(hours=2))) == (True, False)
    instance.sync()
    assert not may_be_missing(owner, sent_at)
