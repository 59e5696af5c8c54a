"""How long a sync takes while a fleet ships its backlog, as after an outage, beside the release."""

import json
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

from benchmarks import crawl
from benchmarks.harness import percentile, seconds, sized
from benchmarks.servers import RELEASE, Deployment, deployed, released
from tests.support.services import postgresql

RECORDS = 1_000_000
# About what a full segment of the SDK's spool holds.
BATCH_RECORDS = 7000
# One more than the portal has threads for, so that it is never idle.
SHIPPERS = 4
SYNC_PAUSE_SECONDS = 0.05


def run() -> None:
    bodies = [_make_batch() for _ in range(max(SHIPPERS, sized(RECORDS) // BATCH_RECORDS))]
    print(f"\nA sync while {SHIPPERS} instances ship {len(bodies) * BATCH_RECORDS:,} records")
    with postgresql(durable=True) as create_database, released() as release:
        for database, create in (("PostgreSQL", create_database), ("SQLite", None)):
            for name, program in (("ours", ()), (RELEASE, release)):
                with deployed(create, program) as deployment:
                    time_syncs(f"{database}, {name}", deployment, bodies)


def time_syncs(title: str, deployment: Deployment, bodies: list[bytes]) -> None:
    """Ship the batches, and meanwhile sync over and over."""
    sync, times = _start_instance(deployment), []
    started = time.perf_counter()
    with ThreadPoolExecutor(SHIPPERS) as threads:
        shippers = [threads.submit(_ship, deployment, bodies[first::SHIPPERS]) for first in range(SHIPPERS)]
        while not all(shipper.done() for shipper in shippers):
            times.append(seconds(sync) * 1000)
            time.sleep(SYNC_PAUSE_SECONDS)
    rate = sum(shipper.result() for shipper in shippers) / (time.perf_counter() - started)
    print(
        f"  {title:<22}median {statistics.median(times):5.0f} ms, 99% {percentile(times, 99):5.0f}, "
        f"slowest {max(times):5.0f}; {rate:,.0f} records/s",
        flush=True,
    )


def _make_batch() -> bytes:
    return b"\n".join(crawl.ndjson(crawl.lines()) for _ in range(BATCH_RECORDS // crawl.BATCH))


def _start_instance(deployment: Deployment) -> Callable[[], bytes]:
    """Register an instance, and return a function that syncs it."""
    connection, body = deployment.connect(deployment.fleet), json.dumps({"instance": str(uuid4())}).encode()

    def sync() -> bytes:
        return connection.call("/fleet/v1/sync", body, Content_Type="application/json")

    sync()
    return sync


def _ship(deployment: Deployment, bodies: list[bytes]) -> int:
    """Send each batch until the portal has time for it, and return how many records it accepted."""
    connection, accepted = deployment.connect(deployment.fleet), 0
    for body in bodies:
        headers = {"Content_Type": "application/x-ndjson", "Idempotency_Key": str(uuid4())}
        while (reply := connection.ask("/fleet/v1/records", body, **headers))[0] == 503:
            time.sleep(1)
        accepted += json.loads(reply[1])["accepted"]
    return accepted
