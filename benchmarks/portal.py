"""The portal's API over HTTP, with authentication, rate limits, audit, redaction and the worker all on."""

import itertools
import json
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from benchmarks.harness import Trial, race, repeat
from benchmarks.servers import ORIGIN, Connection, Servers, start_servers
from tests.support.clients import record_line
from tests.support.waiting import eventually
from ucap import Crawler

STORED_RECORDS = 3_000_000
DAYS = 29
BATCH = 1000
BATCHES_A_ROUND = 10
ROUNDS = 5
CLIENTS = 4
INSTANCES = 100


def run() -> None:
    with start_servers() as servers:
        uuids = _fill(servers)
        _lookups(servers, uuids)
        _lists(servers)
        _ingest(servers)
        eventually(lambda: not servers.database.execute("SELECT 1 FROM records_arrival").fetchone(), 120, 0.5)
        _propagation(servers)


def _fill(servers: Servers) -> list[str]:
    """Stores the same records on both sides, a tenth of them for our origin. Returns some of those ids."""
    now = datetime.now(UTC)
    # Through the API, so that each day has its partition.
    servers.fleet.ship(*(record_line(ORIGIN, now - timedelta(days=day)) for day in range(DAYS + 1)))
    rows = f"""
        FROM generate_series(1, {STORED_RECORDS}) n,
        LATERAL (SELECT md5(n::text)::uuid AS id, now() - interval '{DAYS} days' * n / {STORED_RECORDS} AS at,
            CASE WHEN n % 10 = 0 THEN 'example' ELSE 'site' || n % 5000 END AS host,
            '/articles/' || n AS path) AS made
    """
    url = "'https://' || host || '.org' || path"
    servers.database.execute(
        "INSERT INTO records_record (request_uuid, timestamp, received_at, site, target_hash, status, "
        "crawler_class, method, url, path, source_ip, job) SELECT id, at, at, 'org.' || host || './', "
        f"uuid_send(id), 200, 'search', 'GET', {url}, path || '/', '192.0.2.40', '' {rows}"
    )
    servers.peer_database.execute(
        "INSERT INTO drf_peer_record (request_uuid, timestamp, origin, method, url, source_ip, status) "
        f"SELECT id, at, host || '.org', 'GET', {url}, '192.0.2.40', 200 {rows}"
    )
    for database in (servers.database, servers.peer_database):
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    size = "SELECT sum(pg_total_relation_size(relid)) FROM pg_partition_tree('records_record')"
    print(
        f"\n{servers.database.execute(size).fetchone()[0] / STORED_RECORDS:.0f} bytes a record, with indexes"
    )
    sample = "SELECT request_uuid::text FROM records_record WHERE site = 'org.example./' AND status = 200"
    return [uuid for (uuid,) in servers.database.execute(f"{sample} ORDER BY 1 LIMIT 100000")]


def _lookups(servers: Servers, uuids: list[str]) -> None:
    def one_by_one(connect: Callable[[], Connection], path: str) -> Trial:
        def client(_: int) -> int:
            connection = connect()
            return repeat(250, lambda: connection.call(f"{path}/{random.choice(uuids)}"))()

        def trial() -> int:
            with ThreadPoolExecutor(CLIENTS) as clients:
                return sum(clients.map(client, range(CLIENTS)))

        return trial

    def in_batches() -> int:
        connection = servers.as_site()
        for _ in range(BATCHES_A_ROUND):
            body = json.dumps({"requests": [{"request_uuid": uuid} for uuid in random.sample(uuids, BATCH)]})
            reply = connection.call(
                "/ucap/v1/requests/verify", body.encode(), Content_Type="application/json"
            )
            assert reply.count(b'"result":"verified"') == BATCH
        return BATCHES_A_ROUND * BATCH

    peer = {"DRF ModelViewSet, one id a call": one_by_one(servers.to_peer, "/requests")}
    stored = f"{STORED_RECORDS:,} records over {DAYS + 1} days"
    race(
        f"GET /requests/{{uuid}}, {stored}",
        "ids",
        {"ucap": one_by_one(servers.as_site, "/ucap/v1/requests"), **peer},
    )
    race(f"POST /requests/verify, {BATCH:,} ids", "ids", {"ucap": in_batches, **peer})


def _lists(servers: Servers) -> None:
    connection = servers.as_site()
    print(f"\nGET /requests, {STORED_RECORDS // 10:,} records at the origin: median of 9")
    for query in ("", "?path_prefix=/nothing-matches", "?source_ip=192.0.2.1"):
        times = [_seconds(lambda query=query: connection.call(f"/ucap/v1/requests{query}")) for _ in range(9)]
        print(f"  {query or 'the first page':<48}{statistics.median(times) * 1000:>12.1f} ms")


def _ingest(servers: Servers) -> None:
    def batches(encode: Callable[[list[dict]], object]) -> Callable[[], list]:
        """Made beforehand, so that only storing them is timed."""
        ready = iter([encode(_lines()) for _ in range((1 + ROUNDS) * BATCHES_A_ROUND)])
        return lambda: list(itertools.islice(ready, BATCHES_A_ROUND))

    ndjson = batches(lambda lines: "\n".join(map(json.dumps, lines)).encode())
    arrays = batches(lambda lines: json.dumps(lines).encode())
    rows = batches(lambda lines: [_row(line) for line in lines])

    def ours() -> int:
        connection, headers = servers.as_fleet(), {"Content_Type": "application/x-ndjson"}
        replies = [
            connection.call("/fleet/v1/records", body, Idempotency_Key=str(uuid4()), **headers)
            for body in ndjson()
        ]
        return sum(json.loads(reply)["accepted"] for reply in replies)

    def peer() -> int:
        connection = servers.to_peer()
        return sum(
            json.loads(connection.call("/requests", body, Content_Type="application/json"))["accepted"]
            for body in arrays()
        )

    def bare_copy() -> int:
        columns = (
            "request_uuid, timestamp, received_at, site, url, path, "
            "method, crawler_class, job, source_ip, target_hash"
        )
        for batch in rows():
            with servers.database.cursor().copy(f"COPY records_record ({columns}) FROM STDIN") as copy:
                for row in batch:
                    copy.write_row(row)
        return BATCHES_A_ROUND * BATCH

    rivals = {"ucap": ours, "DRF ModelSerializer and bulk_create": peer, "bare COPY, without HTTP": bare_copy}
    race(f"Ingest, batches of {BATCH:,}", "records", rivals, ROUNDS)


def _lines() -> list[dict]:
    return [
        record_line(
            f"https://site{random.randrange(5000)}.org/articles/{uuid4().hex[:12]}"
            + "?page=2&ref=a" * (number % 3 == 0),
            source_ip="192.0.2.40",
            status=200,
        )
        for number in range(BATCH)
    ]


def _row(line: dict) -> tuple:
    host, _, path = line["url"].removeprefix("https://").partition("/")
    times = (line["timestamp"], line["timestamp"])
    return (
        line["request_uuid"],
        *times,
        host,
        line["url"],
        path,
        "GET",
        "search",
        "",
        line["source_ip"],
        b"0" * 16,
    )


def _propagation(servers: Servers) -> None:
    with ExitStack() as fleet:
        spool = servers.portal.log.parent / "spool"
        for _ in range(INSTANCES):
            fleet.enter_context(Crawler(servers.portal.url, servers.fleet.token, spool_dir=spool))

        def until_active(number: int) -> None:
            servers.site.await_status(servers.site.exclude(f"/{number}"), "active")

        times = []
        for number in range(30):
            time.sleep(random.random())
            times.append(_seconds(lambda number=number: until_active(number)))
    print(f"\nPOST /exclusions to active, with {INSTANCES} crawler instances, {len(times)} times")
    print(f"  median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
