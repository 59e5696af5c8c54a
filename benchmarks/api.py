"""The portal's API over HTTP, with authentication, rate limits, audit, redaction and the worker all on."""

import itertools
import json
import random
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg

from benchmarks import crawl
from benchmarks.crawl import BATCH
from benchmarks.harness import Trial, percentile, race, repeat, seconds, sized
from benchmarks.servers import Connection, Deployment, deployed, peer_beside
from tests.support.services import postgresql
from tests.support.waiting import eventually

STORED_RECORDS = 3_000_000
EXPIRING_RECORDS = 333_000
ORIGINS = 5000
BATCHES_A_ROUND = 10
ROUNDS = 5
CLIENTS = 4
LOOKUP = "/ucap/v1/requests"

Connect = Callable[[], Connection]


def run() -> None:
    with (
        postgresql(durable=True) as create_database,
        deployed(create_database) as ours,
        peer_beside(ours.portal, theirs := create_database()) as to_peer,
    ):
        uuids = _fill(ours, theirs)
        _lookups(ours, to_peer, uuids)
        _expiry(ours, uuids)
        _ingest(ours, to_peer)


def one_by_one(connect: Connect, path: str, uuids: list[str], clients: int = CLIENTS) -> Trial:
    def client(_: int) -> int:
        connection = connect()
        return repeat(250, lambda: connection.call(f"{path}/{random.choice(uuids)}"))()

    def trial() -> int:
        with ThreadPoolExecutor(clients) as threads:
            return sum(threads.map(client, range(clients)))

    return trial


def _fill(ours: Deployment, peer_url: str) -> list[str]:
    """Stores the same records on both sides. Returns some of the ids of our origin."""
    a_day = sized(STORED_RECORDS) // crawl.DAYS

    def fill_peer() -> None:
        with psycopg.connect(peer_url, autocommit=True) as database:
            for day in crawl.days():
                database.execute(
                    "INSERT INTO drf_peer_record "
                    "(request_uuid, timestamp, origin, method, url, source_ip, status) "
                    "SELECT id, at, name || '.org', 'GET', 'https://' || name || '.org' || path || query, "
                    f"address::inet, status {crawl.rows_of(day, a_day, ORIGINS)}"
                )
            crawl.settle(database)

    with ThreadPoolExecutor() as threads:
        peer_filled = threads.submit(fill_peer)
        crawl.load(ours, crawl.days(), a_day, ORIGINS)
        peer_filled.result()
    with ours.database() as database:
        crawl.settle(database)
        sample = "SELECT request_uuid::text FROM records_record WHERE site = 'org.example./'"
        return [uuid for (uuid,) in database.execute(f"{sample} ORDER BY 1 LIMIT 100000")]


def _lookups(ours: Deployment, to_peer: Connect, uuids: list[str]) -> None:
    def in_batches() -> int:
        connection = ours.connect(ours.site)
        for _ in range(BATCHES_A_ROUND):
            body = json.dumps({"requests": [{"request_uuid": uuid} for uuid in random.sample(uuids, BATCH)]})
            reply = connection.call(f"{LOOKUP}/verify", body.encode(), Content_Type="application/json")
            assert reply.count(b'"result":"verified"') == BATCH
        return BATCHES_A_ROUND * BATCH

    stored = f"{sized(STORED_RECORDS):,} records over {crawl.DAYS} days"
    for clients in (1, CLIENTS):
        portal = one_by_one(lambda: ours.connect(ours.site), LOOKUP, uuids, clients)
        peer = {"DRF ModelViewSet, one id a call": one_by_one(to_peer, "/requests", uuids, clients)}
        race(f"GET /requests/{{uuid}}, {clients} at a time, {stored}", "ids", {"ucap": portal, **peer})
    race(f"POST /requests/verify, {BATCH:,} ids", "ids", {"ucap": in_batches, **peer}, rounds=3)


def _ingest(ours: Deployment, to_peer: Connect) -> None:
    def batches(encode: Callable[[list[dict]], object]) -> Callable[[], list]:
        """Made beforehand, so that only storing them is timed."""
        ready = iter([encode(crawl.lines()) for _ in range((1 + ROUNDS) * BATCHES_A_ROUND)])
        return lambda: list(itertools.islice(ready, BATCHES_A_ROUND))

    bodies = batches(crawl.ndjson)
    arrays = batches(lambda lines: json.dumps(lines).encode())
    rows = batches(lambda lines: [_row(line) for line in lines])

    def portal() -> int:
        connection = ours.connect(ours.fleet)
        return sum(crawl.ship(connection, body) for body in bodies())

    def peer() -> int:
        connection = to_peer()
        return sum(
            json.loads(connection.call("/requests", body, Content_Type="application/json"))["accepted"]
            for body in arrays()
        )

    def bare_copy() -> int:
        columns = (
            "request_uuid, timestamp, received_at, site, spelling, path, "
            "method, crawler_class, job, source_ip, target_hash"
        )
        for batch in rows():
            with database.cursor().copy(f"COPY records_record ({columns}) FROM STDIN") as copy:
                for row in batch:
                    copy.write_row(row)
        return BATCHES_A_ROUND * BATCH

    rivals = {
        "ucap": portal,
        "DRF ModelSerializer and bulk_create": peer,
        "bare COPY, without HTTP": bare_copy,
    }
    with ours.database() as database:
        race(f"Ingest, batches of {BATCH:,}", "records", rivals, ROUNDS)


def _row(line: dict) -> tuple:
    name, _, target = line["url"].removeprefix("https://").partition(".org")
    path, mark, query = target.partition("?")
    times = (line["timestamp"], line["timestamp"])
    place = (f"org.{name}./", mark + query, f"{path}/")
    return (line["request_uuid"], *times, *place, "GET", "search", "", line["source_ip"], b"0" * 16)


def _expiry(ours: Deployment, uuids: list[str]) -> None:
    """The slowest answers, with and without a day expiring, under about 2,500 records a second."""
    site, fleet = ours.connect(ours.site), ours.connect(ours.fleet)

    def keep_calling(call: Callable[[], float], pause: float, stop: threading.Event) -> list[float]:
        times = []
        while not stop.wait(pause):
            times.append(call() * 1000)
        return times

    def look_up() -> float:
        return seconds(lambda: site.call(f"{LOOKUP}/{random.choice(uuids)}"))

    def ship() -> float:
        body = crawl.ndjson(crawl.lines())
        return seconds(lambda: crawl.ship(fleet, body))

    def under_load(title: str, meanwhile: Callable[[], object]) -> None:
        stop = threading.Event()
        with ThreadPoolExecutor() as threads:
            calls = {"lookups": (look_up, 0.01), "batches": (ship, 0.35)}
            running = {name: threads.submit(keep_calling, *call, stop) for name, call in calls.items()}
            try:
                took = seconds(meanwhile)
            finally:
                stop.set()
        for name, future in running.items():
            times = future.result()
            label = f"{title} ({took:.0f} s), {len(times)} {name}"
            print(
                f"  {label:<48}median {statistics.median(times):6.1f} ms, "
                f"99% {percentile(times, 99):6.1f}, slowest {max(times):6.1f}"
            )

    print(f"\nExpiring a day of {sized(EXPIRING_RECORDS):,} records")
    under_load("before", lambda: time.sleep(8))
    crawl.load(ours, [day := crawl.days()[-1] - timedelta(days=2)], sized(EXPIRING_RECORDS), ORIGINS)
    under_load("while it expires", lambda: ours.portal.command("sweep"))
    with ours.database() as database:
        assert database.execute(f"SELECT to_regclass('records_record_{day:%Y%m%d}')").fetchone() == (None,)
        eventually(lambda: not database.execute("SELECT 1 FROM records_arrival").fetchone(), 120, 0.5)
