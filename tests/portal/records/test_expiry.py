import time
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

import pytest
from django.db import OperationalError, connection

from apps.accounts.actions import add_staff
from apps.accounts.authentication import StaffCaller
from apps.core.audit import SYSTEM
from apps.core.models import AuditEntry
from apps.privacy.actions.redaction import redact
from apps.records.models import Record, Tombstone
from apps.records.retention import delete_expired_records
from apps.records.store import days
from tests.portal import world
from tests.support.clients import ok, record_line

SITE = "https://example.org/"
with_partitions = pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has no partitions")


@with_partitions
def test_each_day_is_a_partition_that_expiry_drops(fleet, paused):
    def tables():
        return [table.name for table in connection.introspection.get_table_list(connection.cursor())]

    moments = [world.ago(days=2), world.ago(days=33)]
    world.run_concurrently(4, lambda _: ok(fleet.ship(*(record_line(SITE, moment) for moment in moments))))
    recent, old = (f"records_record_{moment:%Y%m%d}" for moment in moments)
    assert {recent, old} <= set(tables())
    delete_expired_records()
    assert recent in tables()
    assert old not in tables()


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        )
        return cursor.fetchone()


def expire_during(work, monkeypatch):
    """`work` starts when the day's tombstones have been written, and its partition is yet to go."""
    drop, started = days._drop_partition, []
    with ThreadPoolExecutor() as threads:

        def drop_after_starting(partition):
            if not started:
                started.append(threads.submit(world.run_in_another_thread, work))
                while not started[0].done() and not someone_waits_for_a_lock():
                    time.sleep(0.01)
            drop(partition)

        monkeypatch.setattr(days, "_drop_partition", drop_after_starting)
        monkeypatch.setattr(days, "_DROP_ATTEMPTS", 2)
        delete_expired_records()
    return started[0].result()


@with_partitions
def test_a_record_can_be_redacted_while_its_day_is_dropped(fleet, paused, monkeypatch):
    delete_expired_records()
    uuid = UUID(fleet.crawl(SITE, world.ago(days=33)))
    lead = StaffCaller(add_staff(SYSTEM, "lead@bots.example.net", "lead"), None)
    expire_during(lambda: redact(lead, uuid), monkeypatch)
    assert Tombstone.objects.get().redacted


@with_partitions
def test_a_late_record_can_arrive_while_its_day_is_dropped(fleet, paused, monkeypatch):
    delete_expired_records()
    then = world.ago(days=33)
    fleet.crawl(SITE, then)
    reply = expire_during(lambda: fleet.ship(record_line(SITE, then), record_line(SITE)), monkeypatch)
    assert ok(reply)["accepted"] == 2
    delete_expired_records()
    assert (Record.objects.count(), Tombstone.objects.count()) == (1, 2)


def test_a_dropped_day_is_audited_even_if_the_next_cannot_be_dropped(fleet, paused, monkeypatch):
    first, second = world.ago(days=35), world.ago(days=34)
    ok(fleet.ship(record_line(SITE, first), record_line(SITE, second)))
    remove = days._delete_day

    def remove_unless_second(table, day, **options):
        if day == second.date():
            raise OperationalError
        remove(table, day, **options)

    monkeypatch.setattr(days, "_delete_day", remove_unless_second)
    with pytest.raises(OperationalError):
        delete_expired_records()
    assert AuditEntry.objects.filter(event="records.expired", subject=str(first.date())).exists()
