"""Shipped batches share audit entries, and each is counted in exactly one."""

from datetime import datetime
from uuid import uuid4

import pytest

from apps.core import audit
from apps.core.models import AuditEntry
from apps.records import shipments
from tests.portal import world
from tests.support.clients import Fleet, record_line


def entries():
    return list(AuditEntry.objects.filter(subject="POST /fleet/v1/records").order_by("pk"))


def ship(fleet, good=1, bad=0):
    assert fleet.ship(*(record_line("https://example.org/") for _ in range(good)), *["{"] * bad).is_success


@pytest.fixture
def new_period(clock):
    """The clock, at the start of a period."""
    clock.now = (clock.now + shipments.PERIOD * 12).replace(minute=0, second=0)
    return clock


@pytest.mark.requirement("API-4")
def test_each_token_and_address_gets_one_entry_for_a_period(new_period, fleet):
    started, elsewhere = new_period.now, Fleet(world.http_client("127.0.0.2"), fleet.token)
    ship(fleet, good=3)
    ship(elsewhere, good=5)
    ship(world.add_fleet("other"), good=7)
    new_period.advance(minutes=4)
    ship(fleet, good=1, bad=2)
    shipments.audit_past_periods()
    assert entries() == []

    new_period.advance(minutes=1)
    ship(fleet, good=9)
    shipments.audit_past_periods()
    shipments.audit_past_periods()
    by_count = {entry.detail["accepted"]: entry for entry in entries()}
    assert sorted(entry.detail["accepted"] for entry in entries()) == [4, 5, 7]
    assert by_count[4].actor == by_count[5].actor != by_count[7].actor
    assert (by_count[4].address, by_count[5].address) == ("127.0.0.1", "127.0.0.2")
    detail = by_count[4].detail
    assert (detail["batches"], detail["rejected"]) == (2, 2)
    assert [(datetime.fromisoformat(detail[end]) - started).seconds for end in ("first", "last")] == [0, 240]


def test_a_refused_or_replayed_batch_is_audited_at_once(new_period, fleet):
    key, line = str(uuid4()), record_line("https://example.org/")
    fleet.ship(line, key=key)
    fleet.ship(line, key=key)
    fleet.ship(record_line("https://example.org/"), key=key)
    assert [(entry.detail["status"], "replayed" in entry.detail) for entry in entries()] == [
        (200, True),
        (422, False),
    ]


def test_a_failure_loses_no_batch(new_period, fleet, monkeypatch):
    monkeypatch.setattr(shipments, "_ROWS_PER_STEP", 2)
    for _ in range(3):
        ship(fleet)
    new_period.advance(minutes=5)
    with monkeypatch.context() as broken:
        broken.setattr(audit, "record", lambda *arguments, **detail: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            shipments.audit_past_periods()
    shipments.audit_past_periods()
    assert [entry.detail["batches"] for entry in entries()] == [2, 1]
