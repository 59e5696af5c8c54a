"""Workers share the queue of new records, and each record is counted once."""

from collections import Counter
from contextlib import suppress
from uuid import UUID

import pytest
from django.db import DatabaseError, InterfaceError, connection

from apps.core.database.append_only import permit_changes
from apps.core.hashing import keyed_hash
from apps.records import arrivals, queue, rollups, store
from apps.records.models import Arrival, JobRollup, QueuedBatch, Record, Rollup
from apps.records.targets import has_target
from apps.records.traffic import Traffic
from apps.transparency.models import DailyTotal
from tests.portal import world
from tests.support.clients import ok, record_line
from ucap.urls import parse_target

on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer")
pytestmark = pytest.mark.usefixtures("paused")


def ship(fleet, count, sites=40):
    ok(fleet.ship(*(record_line(f"https://site{n % sites}.example/{n}", job="j") for n in range(count))))


def get_totals():
    """Return the requests in the origins' rollups, the jobs' rollups and the operator's totals."""
    counts = map(rollups.decode_counts, Rollup.objects.values_list("counts", flat=True))
    return (
        sum(sum(hours) for each in counts for hours in each.values()),
        sum(JobRollup.objects.values_list("requests", flat=True)),
        sum(DailyTotal.objects.values_list("count", flat=True)),
    )


def put_in_released_queue(*, counted):
    """Replace what is queued with the row that version 0.1.0 would have left."""
    received_at = QueuedBatch.objects.values_list("received_at", flat=True).distinct().get()
    QueuedBatch.objects.all().delete()
    records = list(Record.objects.filter(received_at=received_at))
    Arrival.objects.create(
        request_uuids=b"".join(record.request_uuid.bytes for record in records),
        received_at=received_at,
        first_day=min(record.timestamp for record in records).date(),
        counted=counted,
    )


@on_postgresql
def test_a_worker_that_is_stuck_in_one_shard_holds_up_no_other(fleet, monkeypatch):
    monkeypatch.setitem(arrivals._RECORDS_PER_STEP, "postgresql", 1)
    ship(fleet, 200)
    stuck, by_other = [], []

    def let_another_worker_finish(records):
        stuck.extend(records)
        world.run_in_another_thread(lambda: arrivals.roll_up_and_check(by_other.extend))

    arrivals.roll_up_and_check(let_another_worker_finish)
    assert 0 < len(stuck) < 50
    assert len(by_other) == 200 - len(stuck)
    assert get_totals() == (200, 200, 200)


def test_each_record_counts_once_while_workers_die_and_batches_arrive(fleet, monkeypatch):
    monkeypatch.setitem(arrivals._RECORDS_PER_STEP, connection.vendor, 60)

    def work(number):
        steps = []

        def die_at_second_step(records):
            steps.append(records)
            if len(steps) == 2:
                connection.connection.close()
                raise SystemExit

        for _ in range(3):
            ship(fleet, 50)
            with suppress(SystemExit, DatabaseError, InterfaceError):
                arrivals.roll_up_and_check(die_at_second_step)
            connection.close()
        return len(steps)

    assert max(world.run_concurrently(3, work)) >= 2
    arrivals.roll_up_and_check(lambda records: None)
    assert get_totals() == (450, 450, 450)
    assert queue.count_batches() == 0


def test_what_the_release_left_queued_is_counted_and_checked_once(fleet):
    ship(fleet, 7)
    put_in_released_queue(counted=True)
    ship(fleet, 30)
    put_in_released_queue(counted=False)
    redacted = fleet.crawl("https://a.shop.example/jane-doe", job="for-jane")
    put_in_released_queue(counted=False)
    assert queue.list_uncounted_sites(["example.shop."]) == {"example.shop.a./"}
    with permit_changes():
        store.redact_record(UUID(redacted))

    checked = []
    arrivals.roll_up_and_check(checked.extend)
    assert Counter(record.request_uuid for record in checked) == Counter(
        Record.objects.values_list("request_uuid", flat=True)
    )
    assert get_totals() == (31, 30, 31)
    assert queue.count_batches() == 0


def test_redaction_reaches_the_queues_copy(fleet):
    uuid = fleet.crawl("https://example.org/jane-doe", job="for-jane")
    with permit_changes():
        store.redact_record(UUID(uuid))
    assert b"jane" not in bytes(QueuedBatch.objects.get().records)


def test_paths_from_before_a_site_was_claimed_are_ranked_from_its_records(fleet):
    then = world.ago(days=2)
    ok(fleet.ship(*(record_line(f"https://late.example/{name}", then) for name in ("busy", "busy", "quiet"))))
    arrivals.roll_up_and_check(lambda records: None)
    assert b"busy" not in bytes(Rollup.objects.get().paths)

    day, site = store.midnight(then.date()), "example.late./"
    ranking = Traffic([store.Span(site, day, day + store.DAY)], day, store.DAY, 1).top_paths(5)
    assert ([(top.path, top.requests) for top in ranking.paths], ranking.exact) == (
        [("/busy", 2), ("/quiet", 1)],
        True,
    )


def test_a_target_matches_the_longer_hash_that_the_release_stored(fleet):
    line = record_line("https://example.org/page?q=1")
    ok(fleet.ship(line))
    uuid, target = UUID(line["request_uuid"]), parse_target(line["url"])
    released_hash = keyed_hash("target", f"{uuid.hex}/page?q=1".encode())
    with permit_changes():
        Record.objects.update(target_hash=released_hash)
    assert has_target(uuid, released_hash, target)
    assert not has_target(uuid, released_hash, parse_target("https://example.org/page?q=2"))
    assert ok(fleet.ship(line))["rejected"] == []
