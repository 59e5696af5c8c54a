"""What the heartbeat and the status page say when work has stopped, though nothing is overdue yet."""

import time
from datetime import timedelta

import pytest
from django.core.management import CommandError
from django.test import override_settings

from apps.core.database import checks, locks
from apps.core.jobs import heartbeats
from apps.core.mail import outbox
from apps.core.management.commands import heartbeat
from apps.exclusions.tasks import propagate
from apps.public import status
from tests.portal import world
from tests.portal.visitors import Visitor
from tests.support.clients import ok, refused
from tests.support.services import ON_POSTGRESQL
from tests.support.waiting import eventually


@pytest.fixture
def stuck_since():
    """Only `propagate` is stuck: another job has finished since."""
    eventually(lambda: propagate.name in heartbeats.last_finished(), timeout=60)
    with locks.lock(propagate.name, wait=True):
        since = time.time()
        outbox.deliver.enqueue()
        eventually(lambda: heartbeats.last_finished().get(outbox.deliver.name, 0) > since, timeout=60)
        yield since


@pytest.mark.skipif(not ON_POSTGRESQL, reason="The command is for separate workers.")
def test_the_heartbeat_fails_while_only_propagation_is_stuck(stuck_since, monkeypatch):
    world.run_command("heartbeat")
    monkeypatch.setattr(heartbeat, "MAX_HEARTBEAT_AGE_SECONDS", time.time() - stuck_since)
    with pytest.raises(CommandError, match="No worker"):
        world.run_command("heartbeat")


def test_the_status_page_says_that_exclusions_are_late_before_one_is_asked_for(stuck_since, monkeypatch):
    assert "Nothing is running late" in Visitor().get("/status").text
    monkeypatch.setattr(status, "CONFIRMATION_ALLOWANCE", timedelta(seconds=time.time() - stuck_since))
    with override_settings(UCAP_LEASE_SECONDS=0):
        assert "New exclusions are being confirmed late" in Visitor().get("/status").text


@pytest.mark.skipif(ON_POSTGRESQL, reason="The portal cannot see PostgreSQL's disk.")
def test_a_disk_with_room_for_only_a_small_write_is_full(monkeypatch):
    monkeypatch.setattr(checks, "CACHE_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(checks, "MIN_FREE_BYTES", 2**70)
        refused(world.http_client().get("/readyz"), 503, "unavailable")
        assert Visitor().get("/status").all("dd .tag") == ["Unavailable"] * 3
    ok(world.http_client().get("/readyz"))
