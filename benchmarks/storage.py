"""Records stored, counted and checked, and their size, from an empty database, beside the release."""

import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import crawl
from benchmarks.api import LOOKUP, one_by_one
from benchmarks.harness import race, seconds, sized
from benchmarks.servers import ORIGIN, RELEASE, Deployment, deployed, released
from tests.support.services import postgresql
from tests.support.waiting import eventually

BATCHES, SCATTERED_BATCHES, SCATTERED_HOSTS = 150, 100, 20_000
_SQLITE_SIZE = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name LIKE '{}%'"
_POSTGRESQL_SIZE = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname ~ '^{}'"


class Result(NamedTuple):
    """Records a second, and bytes a record."""

    stored: float
    checked: float
    record_bytes: float
    rollup_bytes: float

    @property
    def total_bytes(self) -> float:
        return self.record_bytes + self.rollup_bytes


def run() -> None:
    own = crawl.lines(ORIGIN)
    spread = [crawl.ndjson(own), *(crawl.ndjson(crawl.lines()) for _ in range(sized(BATCHES) - 1))]
    scattered = [
        crawl.ndjson(crawl.scattered_lines(SCATTERED_HOSTS)) for _ in range(sized(SCATTERED_BATCHES))
    ]
    with postgresql(durable=True) as create_database, released() as release:

        def compare(title: str, ours: Deployment, bodies: list[bytes]) -> None:
            result = fill(ours, bodies, "records_queuedbatch")
            with deployed(create_database if _is_on_postgresql(ours) else None, release) as theirs:
                _report(f"{len(bodies) * crawl.BATCH:,} records {title}", result, fill(theirs, bodies))

        with deployed(create_database) as production:
            compare(f"over {SCATTERED_HOSTS:,} hosts, on PostgreSQL", production, scattered)
        with ExitStack() as stack:
            rivals, uuids = {}, [line["request_uuid"] for line in own]
            for name, database in (("PostgreSQL", create_database), ("SQLite", None)):
                ours = stack.enter_context(deployed(database))
                compare(f"over 5,000 origins, on {name}", ours, spread)
                rivals[name] = one_by_one(lambda ours=ours: ours.connect(ours.site), LOOKUP, uuids)
            race("GET /requests/{uuid}", "ids", rivals, rounds=2)


def fill(deployment: Deployment, bodies: list[bytes], queue_table: str = "records_arrival") -> Result:
    """Ship the batches from one client, and wait until the queue is empty."""
    deployment.site.wait_for_status(deployment.site.exclude("/private"), "active")
    connection, records = deployment.connect(deployment.fleet), len(bodies) * crawl.BATCH
    with closing(_open_database(deployment)) as database:
        started = time.perf_counter()
        stored = seconds(lambda: [crawl.ship(connection, body) for body in bodies])
        eventually(lambda: not database.execute(f"SELECT 1 FROM {queue_table} LIMIT 1").fetchall(), 600, 0.1)
        checked = time.perf_counter() - started
        size = _POSTGRESQL_SIZE if _is_on_postgresql(deployment) else _SQLITE_SIZE
        own, by_origin, by_job = (
            float(database.execute(size.format(f"records_{table}")).fetchone()[0]) / records
            for table in ("record", "rollup", "jobrollup")
        )
    return Result(records / stored, records / checked, own, by_origin + by_job)


def _is_on_postgresql(deployment: Deployment) -> bool:
    return "UCAP_DATABASE_URL" in deployment.portal.settings


def _open_database(deployment: Deployment) -> Any:
    if _is_on_postgresql(deployment):
        return deployment.database()
    return sqlite3.connect(Path(deployment.portal.settings["UCAP_DATA_DIR"]) / "portal.sqlite3")


def _report(title: str, ours: Result, theirs: Result) -> None:
    print(f"\n{title}")
    for name, result in (("ours", ours), (RELEASE, theirs)):
        print(
            f"  {name:<10}{result.stored:>7,.0f}/s stored, {result.checked:>7,.0f}/s also checked; "
            f"{result.total_bytes:.0f} bytes a record with indexes ({result.rollup_bytes:.0f} of rollups)"
        )
    rate, size = ours.checked / theirs.checked, ours.total_bytes / theirs.total_bytes
    print(f"  {rate:.2f}x the rate, {size:.2f}x the bytes", flush=True)
