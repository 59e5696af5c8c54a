"""SQLite has one write lock, and the garbage collector may run in the thread that holds it."""

import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import OperationalError, connection, transaction

from apps.core.database import prepared
from apps.core.models import AuditEntry, Tally
from tests.support.services import ON_POSTGRESQL

pytestmark = pytest.mark.skipif(ON_POSTGRESQL, reason="PostgreSQL has no single write lock.")

WRITES = {
    "prepared": lambda: prepared.insert(AuditEntry(event="test")),
    "many": lambda: prepared.execute_many("DELETE FROM core_tally WHERE used = %s", [[1]]),
    "begin": transaction.atomic(lambda: None),
    "orm": lambda: Tally.objects.update(used=1),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_collecting_a_failed_write_does_not_wait_for_its_connection(paused, write):
    errors, failed = [], threading.Event()

    def fail_then_wait():
        try:
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA busy_timeout = 0")
                try:
                    write()
                except OperationalError as error:
                    errors.append(error)
                cursor.execute("PRAGMA busy_timeout = 20000")
                failed.set()
                cursor.execute("DELETE FROM core_tally")
        finally:
            connection.close()

    with ThreadPoolExecutor() as threads:
        with transaction.atomic():
            other = threads.submit(fail_then_wait)
            assert failed.wait(60)
            # Lets the other thread begin its wait. If it has not, the test still passes.
            time.sleep(0.2)
            assert "locked" in str(errors.pop())
            gc.collect()
        other.result()
