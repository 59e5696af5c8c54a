import random
from collections import Counter
from datetime import timedelta
from uuid import UUID

import pytest
from django.db import connection
from django.test import override_settings
from django.utils import timezone

from apps.core.audit import SYSTEM
from apps.core.database.append_only import permit_changes
from apps.records import access, arrivals, disclosure, retention, rollups, store
from apps.records.models import JobRollup, QueuedBatch, Record, Rollup
from apps.records.store import search
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim
from tests.portal import world
from tests.support.clients import ok, record_line

SITE = "https://example.org"


@pytest.fixture
def caller(owner, paused):
    return SiteCaller(SYSTEM, None, world.claim_of(owner).get().tenant_id)


def count():
    arrivals.roll_up_and_check(lambda records: None)


def get_traffic(caller):
    return access.get_overview(caller, None, world.ago(days=29).date(), timezone.now().date()).traffic


def shown(caller):
    traffic = get_traffic(caller)
    return traffic.counts().total(), {top.path: top.requests for top in traffic.top_paths(10).paths}


def test_each_record_counts_once_through_resends_reused_ids_and_crashes(caller, fleet):
    first, second = record_line(SITE + "/a", job="j"), record_line(SITE + "/b", job="j")
    ok(fleet.ship(first, first))
    ok(fleet.ship(first, second))

    def crash(records):
        raise SystemExit

    with pytest.raises(SystemExit):
        arrivals.roll_up_and_check(crash)
    assert shown(caller) == (0, {})
    count()
    ok(fleet.ship(second, {**first, "timestamp": world.ago(hours=1).isoformat()}))
    count()
    assert shown(caller) == (3, {"/a": 2, "/b": 1})
    assert sum(JobRollup.objects.values_list("requests", flat=True)) == 3


def test_a_record_that_cannot_be_checked_holds_nothing_else_up(caller, fleet, caplog):
    checked = []

    def look(records):
        if any(record.path == "/bad/" for record in records):
            with connection.cursor() as cursor:
                cursor.execute("SELECT * FROM no_such_table")
        checked.extend(record.path for record in records)

    ok(fleet.ship(*(record_line(SITE + path) for path in ("/a", "/a", "/bad", "/a"))))
    redacted = UUID(fleet.crawl(SITE + "/jane-doe"))
    arrivals.roll_up_and_check(look)
    assert shown(caller) == (5, {"/a": 3, "/bad": 1, "/jane-doe": 1})
    assert "no_such_table" in caplog.text

    with permit_changes():
        store.redact_record(redacted)
    fleet.crawl(SITE + "/later")
    for _ in range(3):
        arrivals.roll_up_and_check(look)
    assert sorted(checked) == ["/", "/a/", "/a/", "/a/", "/later/"]

    arrivals.roll_up_and_check(checked.extend)
    assert checked[-1].path == "/bad/"
    assert shown(caller) == (6, {"/a": 3, "/bad": 1, "/later": 1})
    assert not QueuedBatch.objects.exists()


@pytest.mark.parametrize("counted_first", [True, False])
def test_a_redacted_path_and_job_leave_the_rollups(caller, fleet, counted_first):
    fleet.crawl(SITE + "/shared")
    count()
    uuids = [fleet.crawl(SITE + "/jane-doe", job="for-jane"), fleet.crawl(SITE + "/shared")]
    if counted_first:
        count()
    for record in store.list_records_by_id(uuids) * 2:
        with permit_changes():
            store.redact_record(record.request_uuid)
    count()
    assert shown(caller) == (3, {"/shared": 1})
    assert not JobRollup.objects.exists()
    assert b"jane" not in b"".join(Rollup.objects.values_list("paths", flat=True))


def test_rollups_expire_with_their_records(caller, fleet):
    fleet.crawl(SITE, world.ago(days=5), job="j")
    fleet.crawl(SITE, world.ago(days=40), job="j")
    count()
    assert Rollup.objects.count() == JobRollup.objects.count() == 1
    with override_settings(UCAP_RETENTION_DAYS=3):
        assert shown(caller) == (0, {})
        retention.delete_expired_records()
    assert Rollup.objects.count() == JobRollup.objects.count() == 0


def test_top_paths_stay_bounded_and_find_a_path_that_gets_busy_late():
    chance, summary, truth = random.Random(1), rollups.TopPaths(), Counter()
    for step in range(400):
        batch = [f"/{chance.random()}" for _ in range(30)] * 2 + ["/late"] * 3 * (step > 200)
        summary.add(batch)
        truth.update(batch)
    assert len(summary.bounds) == rollups.MAX_PATHS_PER_DAY
    assert all(least <= truth[path] <= most for path, (most, least) in summary.bounds.items())
    assert summary.bounds["/late"][1] >= truth["/late"] - truth.total() / rollups.MAX_PATHS_PER_DAY > 0


def test_counts_and_searches_agree_with_the_rule_whatever_the_ownership(caller, outsider, fleet, monkeypatch):
    """Claims begin, end and gain history at any minute, after the records were counted."""
    monkeypatch.setattr(search, "FEW_MATCHES", 8)
    monkeypatch.setattr(search, "_FEW_ORIGINS", 1)
    chance, now = random.Random(7), timezone.now()
    tenants = [caller.tenant_id, world.claim_of(outsider).get().tenant_id]

    def moment():
        return now - timedelta(days=chance.choice([0, 1, 9]), minutes=chance.randrange(1, 180))

    hosts = ["shop.example", "a.shop.example", "b.a.shop.example"]
    lines = [
        record_line(
            f"https://{chance.choice(hosts)}/{chance.choice('aab')}/{chance.randrange(2)}",
            moment(),
            source_ip=f"192.0.2.{chance.choice([1, 1, 10])}",
        )
        for _ in range(300)
    ]
    ok(fleet.ship(*lines))
    count()
    records, sizes = list(Record.objects.order_by("-timestamp", "-request_uuid")), set()
    for _ in range(12):
        Claim.objects.filter(site__startswith="example.shop.").delete()
        for site in ("example.shop.", "example.shop.a.", "example.shop.a./"):
            granted, began, ended, resumed = sorted(moment() for _ in range(4))
            Claim.objects.create(
                site=site, tenant_id=chance.choice(tenants), created_at=began, ended_at=ended
            )
            if chance.random() < 0.7:
                Claim.objects.create(
                    site=site,
                    tenant_id=chance.choice([*tenants, caller.tenant_id]),
                    created_at=resumed,
                    unowned_since=chance.choice([None, ended]),
                    history_since=chance.choice([None, granted]),
                )
        visible = [finding.record for finding in disclosure.decide(caller, records) if finding.record]
        sizes.add(len(visible))

        traffic = get_traffic(caller)
        by_day = Counter()
        for tally, requests in traffic.counts().items():
            by_day[traffic.starts[tally.column].date()] += requests
        assert by_day == Counter(record.timestamp.date() for record in visible)
        ranked = {top.origin + top.path: top.requests for top in traffic.top_paths(100).paths}
        assert ranked == Counter(record.url for record in visible)

        assert disclosure.search(caller, None, 200) == visible[:200]
        found, cursor = [], None
        while page := disclosure.search(caller, cursor, 9, path_prefix="/a", source_ip="192.0.2.1"):
            found += page
            cursor = page[-1].position
        assert found == [r for r in visible if r.path.startswith("/a/") and r.source_ip == "192.0.2.1"]
    assert len(sizes) > 6
