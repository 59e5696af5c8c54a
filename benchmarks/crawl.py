"""An invented crawl: loaded by SQL when it is large, and made into batches for the API when it is not."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from uuid import uuid4

import psycopg

from benchmarks.servers import Connection, Deployment
from tests.support.clients import record_line

DAYS = 30
BATCH = 1000
# One organisation holds this many domains, and each gets a ten-thousandth of the requests.
MANY_DOMAINS = 400
ADDRESSES = 50
JOBS_A_DAY = 20
_OTHER_INDEXES = "SELECT indexdef FROM pg_indexes WHERE tablename = 'records_record' AND indexname !~ 'pkey'"


def days() -> list[date]:
    return [datetime.now(UTC).date() - timedelta(days=ago) for ago in range(DAYS)]


def rows_of(day: date, count: int, origins: int) -> str:
    """A FROM clause. A fifth of the requests go to example.org, and the rest are spread evenly."""
    start = f"timestamptz '{day} 00:00Z'"
    return f"""
        FROM generate_series(1, {count}) n,
        LATERAL (SELECT abs(hashint8(n::bigint * {day.toordinal()})::bigint) AS chance OFFSET 0) AS drawn,
        LATERAL (SELECT
            CASE WHEN n % 5 = 0 THEN 'example' WHEN n % 25 = 1 THEN 'shop' || chance % {MANY_DOMAINS}
                ELSE 'site' || 1 + chance % {origins} END AS name,
            md5('{day}' || n)::uuid AS id,
            {start} + least(interval '1 day', now() - {start}) * ((n - 1.0) / {count}) AS at,
            CASE WHEN chance % 17 = 0 THEN '/news/' || chance % 13 ELSE '/articles/' || chance END AS path,
            CASE WHEN n % 3 = 0 THEN '?page=REDACTED' ELSE '' END AS query,
            CASE chance % 23 WHEN 0 THEN 404 WHEN 1 THEN 301 WHEN 2 THEN 503 ELSE 200 END AS status,
            '192.0.2.' || 1 + chance / 7 % {ADDRESSES} AS address
        OFFSET 0) AS made
    """


def load(deployment: Deployment, when: list[date], a_day: int, origins: int) -> None:
    """Indexes are built once a day is full, which is several times as quick. Attaching then adopts them."""

    def load_day(day: date) -> None:
        table = f"records_record_{day:%Y%m%d}"
        with deployment.database() as database:
            database.execute(
                "SET maintenance_work_mem = '256MB'; SET max_parallel_maintenance_workers = 0; SET jit = off;"
                f"CREATE TABLE {table} (LIKE records_record INCLUDING CONSTRAINTS);"
                f"INSERT INTO {table} (request_uuid, timestamp, received_at, site, target_hash, status, "
                "crawler_class, method, spelling, path, source_ip, job) "
                "SELECT id, at, at, 'org.' || name || './', uuid_send(id), status, 'search', 'GET', query, "
                f"path || '/', address, 'crawl-{day}-' || abs(hashtext(name) % {JOBS_A_DAY}) "
                f"{rows_of(day, a_day, origins)};"
                f"ALTER TABLE {table} ADD PRIMARY KEY (request_uuid, timestamp)"
            )
            for (definition,) in database.execute(_OTHER_INDEXES).fetchall():
                database.execute(f"CREATE INDEX ON {table} USING {definition.partition(' USING ')[2]}")
            database.execute(
                f"ALTER TABLE records_record ATTACH PARTITION {table} "
                f"FOR VALUES FROM ('{day} 00:00Z') TO ('{day + timedelta(days=1)} 00:00Z')"
            )

    with ThreadPoolExecutor(2) as loaders:
        list(loaders.map(load_day, when))


def settle(database: psycopg.Connection) -> None:
    """So that neither autovacuum nor a checkpoint falls into what is timed."""
    database.execute("VACUUM ANALYZE")
    database.execute("CHECKPOINT")


def lines(origin: str = "", age: timedelta = timedelta()) -> list[dict]:
    return [
        record_line(
            f"{origin or f'https://site{random.randrange(5000)}.org'}/articles/{uuid4().hex[:12]}"
            + "?page=2&ref=a" * (number % 3 == 0),
            datetime.now(UTC) - age,
            source_ip="192.0.2.40",
            status=200,
        )
        for number in range(BATCH)
    ]


def scattered_lines(hosts: int, age: timedelta = timedelta()) -> list[dict]:
    """A broad crawl by several jobs and addresses, in which each host gets only a few requests."""
    return [
        record_line(
            f"https://blog-{host}.publisher{host % 2000}.example/articles/{uuid4().hex[:12]}"
            + "?page=2&ref=a" * (host % 3 == 0),
            datetime.now(UTC) - age,
            source_ip=f"192.0.2.{1 + random.randrange(ADDRESSES)}",
            status=200,
            job=f"crawl-{host % JOBS_A_DAY}",
        )
        for host in random.choices(range(hosts), k=BATCH)
    ]


def ndjson(batch: list[dict]) -> bytes:
    return "\n".join(map(json.dumps, batch)).encode()


def ship(connection: Connection, body: bytes) -> int:
    headers = {"Content_Type": "application/x-ndjson", "Idempotency_Key": str(uuid4())}
    return json.loads(connection.call("/fleet/v1/records", body, **headers))["accepted"]
