"""The SQLite default beside PostgreSQL, each filled through the API from empty."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import crawl
from benchmarks.api import LOOKUP, one_by_one
from benchmarks.harness import race, seconds, sized
from benchmarks.servers import ORIGIN, Deployment, deployed
from tests.support.services import postgresql
from tests.support.waiting import eventually

BATCHES = 150
_SIZE = {
    "SQLite": "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name LIKE '{}%'",
    "PostgreSQL": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables WHERE relname ~ '^{}'",
}


def run() -> None:
    with (
        postgresql(durable=True) as create_database,
        deployed(None) as embedded,
        deployed(create_database) as production,
        production.database() as database,
        closing(sqlite3.connect(Path(embedded.portal.settings["UCAP_DATA_DIR"]) / "portal.sqlite3")) as file,
    ):
        own = crawl.lines(ORIGIN)
        bodies = [crawl.ndjson(own), *(crawl.ndjson(crawl.lines()) for _ in range(sized(BATCHES) - 1))]
        print(f"\nIngest of {len(bodies) * crawl.BATCH:,} records, spread over 5,000 origins")
        _fill("SQLite", embedded, bodies, lambda sql: file.execute(sql).fetchone()[0])
        _fill("PostgreSQL", production, bodies, lambda sql: database.execute(sql).fetchone()[0])

        uuids = [line["request_uuid"] for line in own]
        rivals = {
            name: one_by_one(lambda each=each: each.connect(each.site), LOOKUP, uuids)
            for name, each in (("SQLite", embedded), ("PostgreSQL", production))
        }
        race("GET /requests/{uuid}", "ids", rivals, rounds=2)


def _fill(name: str, deployment: Deployment, bodies: list[bytes], ask: Callable[[str], int]) -> None:
    connection, records = deployment.connect(deployment.fleet), len(bodies) * crawl.BATCH
    started = time.perf_counter()
    stored = seconds(lambda: [crawl.ship(connection, body) for body in bodies])
    eventually(lambda: not ask("SELECT count(*) FROM records_arrival"), 600, 0.2)
    counted = time.perf_counter() - started
    own, rollups = (
        ask(_SIZE[name].format(table)) / records for table in ("records_record", "records_rollup")
    )
    print(
        f"  {name:<12}{records / stored:>7,.0f}/s stored, {records / counted:>7,.0f}/s also counted; "
        f"{own:.0f} bytes a record with indexes, and {rollups:.0f} of rollups",
        flush=True,
    )
