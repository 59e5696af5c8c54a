"""Giving up on a silent PostgreSQL must not end a statement that it is working on."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection, transaction

from apps.core.database import locks
from apps.core.database.backends.postgresql import base
from apps.core.database.backends.postgresql import connection as watching
from tests.portal import world
from tests.support.clients import ok, refused
from tests.support.services import ON_POSTGRESQL
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(not ON_POSTGRESQL, reason="SQLite cannot stop answering.")


def value_of(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 7 FROM pg_sleep(1)",
        # Silent, then more than a socket's buffer holds, while the server is being asked about it.
        "SELECT 7, pg_sleep(0.11), repeat('x', 5000000) FROM generate_series(1, 5)",
    ],
)
def test_a_long_statement_finishes(monkeypatch, sql):
    monkeypatch.setattr(watching, "SILENCE_SECONDS", 0)
    monkeypatch.setattr(base, "LONGEST_WAIT_IN_A_REQUEST", 0.1)
    ok(world.http_client().get("/healthz"))
    assert value_of(sql) == 7


def test_a_request_does_not_wait_for_ever_on_a_server_that_is_working(owner, monkeypatch):
    def hang(execute, sql, values, *rest):
        return execute("SELECT pg_sleep(20)", None, *rest)

    with monkeypatch.context() as patch, connection.execute_wrapper(hang):
        patch.setattr(base, "LONGEST_WAIT_IN_A_REQUEST", 0.3)
        refused(owner.get("/requests"), 503, "unavailable")
    ok(owner.get("/requests"))


def test_a_lock_leaves_the_sessions_limits_as_they_were():
    with locks.lock("test", wait=True, max_idle_seconds=77), locks.no_lock_timeout():
        assert (value_of("SHOW idle_session_timeout"), value_of("SHOW lock_timeout")) == ("77s", "0")
    assert (value_of("SHOW idle_session_timeout"), value_of("SHOW lock_timeout")) == ("0", "10s")


def test_the_holder_of_a_lock_can_build_an_index_while_another_waits_for_the_lock():
    def wait_for_the_lock():
        value_of("SELECT set_config('application_name', 'waiter', false)")
        with locks.lock("test", wait=True) as acquired:
            return acquired

    waiting = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'waiter' AND query ~ 'advisory'"
    with ThreadPoolExecutor(1) as pool:
        with locks.lock("test", wait=True), locks.no_lock_timeout(), connection.cursor() as cursor:
            waiter = pool.submit(world.run_in_another_thread, wait_for_the_lock)
            eventually(lambda: value_of(waiting))
            cursor.execute("REINDEX TABLE CONCURRENTLY django_migrations")
            assert not waiter.done()
        assert waiter.result()


def test_a_session_that_the_server_ended_for_idling_is_an_outage():
    def idle_in_a_transaction():
        with transaction.atomic():
            pid = value_of("SELECT pg_backend_pid()")
            value_of("SELECT set_config('idle_in_transaction_session_timeout', '1ms', true)")
            count = f"SELECT count(*) FROM pg_stat_activity WHERE pid = {pid}"
            eventually(lambda: not world.run_in_another_thread(lambda: value_of(count)))
            value_of("SELECT 1")

    with pytest.raises(OperationalError):
        world.run_in_another_thread(idle_in_a_transaction)
