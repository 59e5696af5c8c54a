"""A fleet's backlog must leave room for syncs, and on SQLite keep the write-ahead log small."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import connection, transaction

from apps.core.database import bulk_writes
from apps.crawlers.models import Instance
from apps.records import arrivals, ingest
from tests.portal import world
from tests.support.clients import ok, record_line, refused
from tests.support.services import ON_POSTGRESQL
from tests.support.waiting import eventually

on_sqlite = pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL has no single write lock.")


def ship(fleet, count=1):
    return fleet.ship(*(record_line(f"https://example.org/{number}") for number in range(count)))


def while_parsing(monkeypatch, work):
    """Runs `work` on another connection, in the middle of the next batch's parsing."""
    parse_target = ingest.parse_target

    def interrupted(url):
        monkeypatch.setattr(ingest, "parse_target", parse_target)
        results.append(world.run_in_another_thread(work))
        return parse_target(url)

    results = []
    monkeypatch.setattr(ingest, "parse_target", interrupted)
    return results


def test_a_sync_is_answered_while_a_batch_is_parsed(fleet, monkeypatch):
    replies = while_parsing(monkeypatch, fleet.instance().sync)
    assert ok(ship(fleet))["accepted"] == 1
    assert replies[0]["lease_seconds"] > 0


@on_sqlite
def test_a_batch_that_waits_too_long_for_another_is_told_to_come_back(fleet, paused, monkeypatch):
    monkeypatch.setattr(bulk_writes, "MAX_WAIT_SECONDS", 0)
    replies = while_parsing(monkeypatch, lambda: ship(fleet))
    ok(ship(fleet))
    refused(replies[0], 503, "busy")
    assert ok(ship(fleet, 601))["accepted"] == 601


@on_sqlite
def test_no_batch_is_parsed_while_the_sweep_holds_the_write_lock(fleet, paused, monkeypatch):
    ok(ship(fleet))
    monkeypatch.setattr(bulk_writes, "MAX_WAIT_SECONDS", 0)
    replies = []
    arrivals.roll_up_and_check(
        lambda records: replies.append(world.run_in_another_thread(lambda: ship(fleet)))
    )
    refused(replies[0], 503, "busy")


@pytest.fixture
def clock(monkeypatch):
    """The clock of bulk writes, which moves only when they sleep or a test moves it."""
    clock = SimpleNamespace(now=time.monotonic() + 60)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(bulk_writes, "time", clock)
    for name in ("_last_wait_ended_at", "_last_gap_at", "_longest_gap_ends_at"):
        monkeypatch.setattr(bulk_writes, name, 0.0)
    return clock


def gap_before_write(clock, seconds):
    asked_at = clock.now
    with bulk_writes.bulk_write():
        gap = clock.now - asked_at
        clock.sleep(seconds)
    return gap


@on_sqlite
def test_with_no_writer_waiting_the_only_gaps_are_the_few_for_other_processes(paused, clock):
    gaps = [gap_before_write(clock, 0.5) for _ in range(11)]
    assert [number for number, gap in enumerate(gaps) if gap] == [5, 10]
    assert gaps[5] > 0.1


@on_sqlite
def test_endless_writers_do_not_stop_bulk_writes(paused, clock):
    gap_before_write(clock, 0.6)
    with bulk_writes.waiting_to_write():
        assert gap_before_write(clock, 0) == pytest.approx(0.32, abs=0.01)


@on_sqlite
def test_a_sync_that_waited_for_one_bulk_write_goes_before_the_next(fleet, paused, monkeypatch):
    instance = fleet.instance()
    monkeypatch.setattr(bulk_writes, "WAKING_SECONDS", 10)
    monkeypatch.setattr(bulk_writes, "MAX_GAP_SECONDS", 10)
    monkeypatch.setattr(bulk_writes, "MAX_SECONDS_WITHOUT_GAP", float("inf"))
    monkeypatch.setattr(bulk_writes, "_longest_gap_ends_at", 0.0)
    before = Instance.objects.get().last_sync_at
    with ThreadPoolExecutor() as threads:
        with bulk_writes.bulk_write(), transaction.atomic():
            threads.submit(world.run_in_another_thread, instance.sync)
            eventually(lambda: bulk_writes._waiting_threads)
        with bulk_writes.bulk_write(), transaction.atomic():
            assert Instance.objects.get().last_sync_at > before


@on_sqlite
def test_a_log_that_grew_behind_a_reader_shrinks_again(fleet, paused, monkeypatch):
    monkeypatch.setattr(bulk_writes, "MAX_WAL_BYTES", limit := 100_000)
    name = connection.settings_dict["NAME"]
    with closing(sqlite3.connect(name)) as reader:
        reader.execute("BEGIN").execute("SELECT count(*) FROM records_record")
        ok(ship(fleet, 1000))
        assert Path(f"{name}-wal").stat().st_size > limit
    ok(ship(fleet))
    assert Path(f"{name}-wal").stat().st_size <= limit
