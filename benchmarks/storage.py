"""Records stored, counted and checked, and their size, from an empty database, beside the release."""

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import crawl
from benchmarks.harness import get_cpu_seconds, seconds, sized
from benchmarks.servers import RELEASE, Deployment, deployed, released
from tests.support.services import postgresql
from tests.support.waiting import eventually

BATCHES, SCATTERED_BATCHES, SCATTERED_HOSTS = 150, 100, 20_000
# The records are this old, so that their day is measured both as it was written and after it is packed.
AGE = timedelta(days=2)
# A fleet ships from many processes. SQLite has one writer, and gets one client.
POSTGRESQL_CLIENTS = 2
# A busy process ships a batch each second, so this is five minutes of it.
SHIPMENTS = 300
_SQLITE_SIZE = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name GLOB '{}'"
_POSTGRESQL_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname ~ '^{}'"
_AUDIT_SIZE = (
    "SELECT count(*), coalesce(sum(pg_column_size(entry.*)), 0) FROM core_auditentry AS entry "
    "WHERE subject = 'POST /fleet/v1/records'"
)
_MOVE_TO_PAST_PERIOD = "UPDATE records_shipment SET at = date_trunc('hour', at) - interval '1 hour'"
_COUNT_WHEN_TOLD = """
import pathlib, time
from apps.exclusions.tasks import find_breaches
pathlib.Path("{ready}").touch()
while not pathlib.Path("{start}").exists():
    time.sleep(0.01)
find_breaches.task()
"""


class Result(NamedTuple):
    """Records a second, and the CPU time and bytes of each record."""

    stored: float
    checked: float
    cpu_seconds: float
    written_bytes: float
    packed_bytes: float
    rollup_bytes: float


def run() -> None:
    spread = [crawl.ndjson(crawl.lines(age=AGE)) for _ in range(sized(BATCHES))]
    scattered = [
        crawl.ndjson(crawl.scattered_lines(SCATTERED_HOSTS, AGE)) for _ in range(sized(SCATTERED_BATCHES))
    ]
    with postgresql(durable=True) as create_database, released() as release:
        for title, database, bodies in (
            ("over 5,000 origins, on PostgreSQL", create_database, spread),
            (f"over {SCATTERED_HOSTS:,} hosts, on PostgreSQL", create_database, scattered),
            ("over 5,000 origins, on SQLite", None, spread),
        ):
            results = []
            for program, queue_table in (((), "records_queuedbatch"), (release, "records_arrival")):
                with deployed(database, program) as deployment:
                    results.append(_fill(deployment, bodies, queue_table))
            _report(f"{len(bodies) * crawl.BATCH:,} records {title}", *results)
        _compare_audit_logs_and_workers(create_database, release, spread)


def _fill(deployment: Deployment, bodies: list[bytes], queue_table: str) -> Result:
    """Ship the batches, and wait until the queue is empty."""
    deployment.site.wait_for_status(deployment.site.exclude("/private"), "active")
    records = len(bodies) * crawl.BATCH
    with closing(_open_database(deployment)) as database:

        def measure(tables: str) -> float:
            if _is_on_postgresql(deployment):
                size = _POSTGRESQL_SIZE.format(f"records_{tables.replace('*', '.*')}")
            else:
                size = _SQLITE_SIZE.format(f"records_{tables}")
            return float(database.execute(size).fetchone()[0]) / records

        started, cpu_before = time.perf_counter(), get_cpu_seconds(os.getpid(), own=False)
        stored = seconds(lambda: _ship(deployment, bodies))
        _wait_until_empty(database, queue_table)
        checked, cpu = time.perf_counter() - started, get_cpu_seconds(os.getpid(), own=False) - cpu_before
        written, rollups = measure("record*"), measure("*rollup")
        deployment.portal.command("sweep")
        packed = measure("record*")
    return Result(
        records / stored, records / checked, cpu / records, written + rollups, packed + rollups, rollups
    )


def _ship(deployment: Deployment, bodies: list[bytes]) -> None:
    clients = POSTGRESQL_CLIENTS if _is_on_postgresql(deployment) else 1

    def ship_share(number: int) -> None:
        connection = deployment.connect(deployment.fleet)
        for body in bodies[number::clients]:
            crawl.ship(connection, body)

    with ThreadPoolExecutor(clients) as threads:
        list(threads.map(ship_share, range(clients)))


def _report(title: str, ours: Result, theirs: Result) -> None:
    print(f"\n{title}")
    print(f"  {'':<44}{'ours':>10}{RELEASE:>10}")
    for label, scale, one, other in zip(
        (
            "stored, a second",
            "stored, counted and checked, a second",
            "µs of CPU a record, in all processes",
            "bytes a record, with indexes and rollups",
            "  two days later",
            "  of which rollups",
        ),
        (1, 1, 1e6, 1, 1, 1),
        ours,
        theirs,
        strict=True,
    ):
        print(f"  {label:<44}{one * scale:>10,.0f}{other * scale:>10,.0f}{one / other:>8.2f}x", flush=True)


def _compare_audit_logs_and_workers(
    create_database: Callable[[], str], release: Sequence[str], bodies: list[bytes]
) -> None:
    with deployed(create_database, release) as deployment:
        their_rows, their_bytes = _measure_audit_log(deployment, is_folded=False)
    with deployed(create_database) as deployment:
        rows, size = _measure_audit_log(deployment, is_folded=True)
        print(f"\nAudit rows for {SHIPMENTS} batches in five minutes, without their indexes")
        print(f"  {'ours':<10}{rows:>5} rows{size:>10,} bytes, 1/{their_bytes / size:.0f} of the release's")
        print(f"  {RELEASE:<10}{their_rows:>5} rows{their_bytes:>10,} bytes")

        print("\nA backlog counted and checked, on PostgreSQL")
        for workers in (1, 2):
            half = bodies[workers - 1 :: 2] or bodies
            rate = len(half) * crawl.BATCH / _time_backlog(deployment, half, workers)
            print(f"  by {workers} worker{'s' * (workers > 1):<2}{rate:>10,.0f} records/s", flush=True)


def _measure_audit_log(deployment: Deployment, *, is_folded: bool) -> tuple[int, int]:
    """Return the rows and bytes that shipping leaves in the audit log. This stops the worker."""
    deployment.worker.close()
    connection = deployment.connect(deployment.fleet)
    for line in crawl.lines()[:SHIPMENTS]:
        crawl.ship(connection, crawl.ndjson([line]))
    with deployment.database() as database:
        if is_folded:
            database.execute(_MOVE_TO_PAST_PERIOD)
            deployment.portal.command("sweep")
        return database.execute(_AUDIT_SIZE).fetchone()


def _time_backlog(deployment: Deployment, bodies: list[bytes], workers: int) -> float:
    """Ship the batches, and return the seconds that this many processes take to empty the queue."""
    folder = deployment.portal.log.parent
    with ExitStack() as stack, deployment.database() as database:
        database.execute("TRUNCATE records_rollup")
        start, ready = folder / f"start-{workers}", [folder / f"ready-{workers}-{n}" for n in range(workers)]
        for path in ready:
            program = _COUNT_WHEN_TOLD.format(ready=path, start=start)
            stack.enter_context(deployment.portal.running("shell", "--no-imports", "--command", program))
        _ship(deployment, bodies)
        eventually(lambda: all(path.exists() for path in ready), 60)
        start.touch()
        return seconds(lambda: _wait_until_empty(database, "records_queuedbatch"))


def _wait_until_empty(database: Any, table: str) -> None:
    eventually(lambda: not database.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchall(), 600, 0.05)


def _is_on_postgresql(deployment: Deployment) -> bool:
    return "UCAP_DATABASE_URL" in deployment.portal.settings


def _open_database(deployment: Deployment) -> Any:
    if _is_on_postgresql(deployment):
        return deployment.database()
    return sqlite3.connect(Path(deployment.portal.settings["UCAP_DATA_DIR"]) / "portal.sqlite3")
