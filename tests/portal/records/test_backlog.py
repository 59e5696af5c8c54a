"""A fleet's backlog must leave room for syncs, and on SQLite keep the write-ahead log small."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db import connection

from apps.core.database import bulk_writes
from apps.records import arrivals, ingest
from tests.portal import world
from tests.support.clients import ok, record_line, refused
from tests.support.services import ON_POSTGRESQL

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


@on_sqlite
def test_a_long_batch_is_followed_by_a_gap_that_a_sleeping_writer_cannot_miss(fleet, paused, monkeypatch):
    clock = SimpleNamespace(now=time.monotonic() + 60, sleep=(pauses := []).append)
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(bulk_writes, "time", clock)
    monkeypatch.setattr(bulk_writes, "_next_start", 0.0)
    while_parsing(monkeypatch, lambda: setattr(clock, "now", clock.now + 1))
    for _ in range(2):
        ok(ship(fleet))
    assert pauses[0] == 0
    assert pauses[1] > 0.1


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
