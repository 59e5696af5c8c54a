"""PostgreSQL's hashed search indexes, their building for days that the release stored, and their packing."""

import random
from datetime import timedelta

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from apps.records import arrivals, hashed_indexes, store, tasks
from apps.records.models import Record
from apps.records.store import days, reindexing
from tests.portal import world
from tests.support.clients import ok, record_line
from tests.support.services import ON_CITUS

pytestmark = [
    pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no partitions"),
    pytest.mark.usefixtures("paused"),
]

RELEASED_INDEXES = (
    '(site, "timestamp")',
    "(substr(site || path, 1, 400))",
    "((site || '/' || source_ip || '/'))",
)


def run(sql, *values):
    with connection.cursor() as cursor:
        cursor.execute(sql, values or None)
        return cursor.fetchall() if cursor.description else None


def list_indexes(partition):
    """Return whether each of a partition's indexes is valid."""
    return [
        valid for (valid,) in run("SELECT indisvalid FROM pg_index WHERE indrelid = %s::regclass", partition)
    ]


def search(site, **filters):
    span = store.Span(site, world.ago(days=10), timezone.now() + timedelta(days=1))
    return store.list_newest_records([span], None, 1000, **filters)


@pytest.fixture
def records(fleet):
    """Records of two days, in the only two partitions."""
    for day in days.list_partition_days(days.RECORDS):
        run(f"DROP TABLE {days.RECORDS}_{day:%Y%m%d}")
    chance = random.Random(3)
    hosts = [
        name + domain for name in ("", "www.", "a.", "b.a.") for domain in ("shop.example", "shop.co.uk")
    ]
    lines = [
        record_line(
            f"https://{chance.choice(hosts)}/" + "/".join(chance.choices("ab", k=chance.randrange(7))),
            world.ago(days=chance.choice([0, 3])),
            source_ip=chance.choice(["192.0.2.1", "192.0.2.10", "2001:db8::1"]),
        )
        for _ in range(400)
    ]
    ok(fleet.ship(*lines))
    arrivals.roll_up_and_check(lambda records: None)
    return list(Record.objects.order_by("-timestamp", "-request_uuid"))


def assert_searches_agree(records):
    for site in ("example.shop.", "example.shop./", "example.shop.a.", "uk.co.shop.", "uk.co.shop.a.b./"):
        own = [record for record in records if record.site.startswith(site)]
        assert search(site) == own != []
        assert search(site, source_ip="192.0.2.1") == [each for each in own if each.source_ip == "192.0.2.1"]
        for path in ("/a", "/a/b", "/b/a/a/b", "/a/a/b/a/b"):
            assert search(site, path_prefix=path) == [
                each for each in own if each.path.startswith(f"{path}/")
            ]
            assert search(site, path=path) == [each for each in own if each.path == f"{path}/"]
        assert search(site, path="") == [each for each in own if each.path == "/"]


@pytest.mark.skipif(ON_CITUS, reason="records are distributed only after this upgrade")
def test_searches_work_at_every_stage_of_the_upgrade_and_after_an_interruption(records, fleet, monkeypatch):
    monkeypatch.setattr(reindexing, "_has_all_indexes", False)
    for name, definition in zip(reindexing.OLD_INDEXES, RELEASED_INDEXES, strict=True):
        run(f"CREATE INDEX {name} ON {days.RECORDS} {definition}")
    for name, definition in hashed_indexes.DEFINITIONS.items():
        run(f"DROP INDEX {name}")
        run(f"CREATE INDEX {name} ON ONLY {days.RECORDS} {definition}")
    past = f"{days.RECORDS}_{world.ago(days=3):%Y%m%d}"
    # A build that fails leaves the same as one that is killed.
    with pytest.raises(IntegrityError):
        run(f"CREATE UNIQUE INDEX CONCURRENTLY {past}_by_path ON {past} (method)")
    assert reindexing.uses_old_indexes()
    assert_searches_agree(records)

    world.run_job(tasks.index_records)
    assert not reindexing.uses_old_indexes()
    assert list_indexes(past) == [True] * 8
    world.run_job(tasks.index_records)
    assert list_indexes(past) == list_indexes(days.RECORDS) == [True] * 5
    assert_searches_agree(records)


@pytest.mark.skipif(ON_CITUS, reason="the coordinator has no statistics of the shards")
def test_each_search_reads_its_own_index(records):
    def count_scans():
        names = "SELECT inhparent::regclass::text, sum(pg_stat_get_xact_numscans(inhrelid)) FROM pg_inherits"
        return dict(run(f"{names} WHERE inhparent::regclass::text LIKE 'record\\_by%' GROUP BY 1"))

    for index, site, filters in (
        ("record_by_site", "example.shop./", {}),
        ("record_by_domain", "example.shop.", {}),
        ("record_by_path", "example.shop.", {"path_prefix": "/a/b"}),
        ("record_by_address", "example.shop.", {"source_ip": "192.0.2.1"}),
    ):
        with transaction.atomic():
            run("SET LOCAL enable_seqscan = off")
            before = count_scans()
            assert search(site, **filters)
            assert count_scans()[index] > before[index]


def test_a_past_day_is_packed_once_and_still_takes_records(records, fleet):
    def list_files(moment):
        partition = f"{days.RECORDS}_{moment:%Y%m%d}"
        return set(run("SELECT indexrelid FROM pg_index WHERE indrelid = %s::regclass", partition))

    then, now = world.ago(days=3), timezone.now()
    past, today = list_files(then), list_files(now)
    world.run_job(tasks.index_records)
    packed = list_files(then)
    world.run_job(tasks.index_records)
    assert (len(packed - past), list_files(then), list_files(now)) == (5, packed, today)

    line = record_line("https://shop.example/late", then)
    ok(fleet.ship(line))
    ok(fleet.ship(line))
    assert len(search("example.shop./", path="/late")) == 1
