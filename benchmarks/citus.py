"""How work divides between a Citus coordinator and its worker nodes, as a deployment gains three of them.

The nodes share this machine's cores, so it reports each one's CPU time, and no rate.
"""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks import crawl
from benchmarks.harness import get_cpu_seconds, seconds, sized
from benchmarks.servers import ORIGIN, Deployment, deployed
from tests.support import citus
from tests.support.clients import record_line
from tests.support.waiting import eventually

MOST_WORKER_NODES = 3
BATCHES, LOOKUPS, SEARCHES = 40, 500, 40
_ROWS_BY_PORT = """
SELECT nodeport, sum(result::bigint)::bigint
FROM run_command_on_shards('records_record', 'SELECT count(*) FROM %s')
JOIN pg_dist_shard_placement USING (shardid) GROUP BY 1
"""


class Stage(NamedTuple):
    """What was measured with one number of worker nodes. CPU times are in µs, by process."""

    record: dict[str, float]
    lookup: dict[str, float]
    search: dict[str, float]
    row_shares: dict[str, float]


def run() -> None:
    if not citus.is_installed():
        print(f"\nSkipped: {citus.NOT_INSTALLED}")
        return
    with ExitStack() as stack:
        cluster = citus.Cluster(stack, durable=True)
        deployment = stack.enter_context(deployed(lambda: cluster.url))
        deployment.site.wait_for_status(deployment.site.exclude("/private"), "active")
        stages = [_measure(deployment, cluster)]
        cluster.create_extension()
        print("\nucap-portal records distribute, while small batches arrive")
        for _ in range(MOST_WORKER_NODES):
            cluster.add_worker()
            _distribute(deployment, cluster)
            stages.append(_measure(deployment, cluster))
    _report("CPU µs for a record stored, counted and checked", [stage.record for stage in stages])
    _report("Percent of the stored rows", [stage.row_shares for stage in stages])
    _report("CPU µs for GET /requests/{uuid}", [stage.lookup for stage in stages])
    _report("CPU µs for a page of GET /requests", [stage.search for stage in stages])


def _distribute(deployment: Deployment, cluster: citus.Cluster) -> None:
    [(records,)] = cluster.run("SELECT count(*) FROM records_record")

    def ship() -> None:
        lines = [record_line("https://other.example/") for _ in range(50)]
        eventually(lambda: deployment.fleet.ship(*lines).is_success, 600, 0.1)

    waits = []
    with ThreadPoolExecutor() as threads:
        moving = threads.submit(seconds, lambda: deployment.portal.command("records", "distribute"))
        while not moving.done():
            waits.append(seconds(ship))
            time.sleep(0.2)
    print(
        f"  {records:>9,} records, with worker node {len(cluster.workers)} added: {moving.result():.0f} s; "
        f"the slowest batch took {max(waits):.1f} s",
        flush=True,
    )


def _measure(deployment: Deployment, cluster: citus.Cluster) -> Stage:
    fleet, site = deployment.connect(deployment.fleet), deployment.connect(deployment.site)
    nodes = {f"worker node {number}": node for number, node in enumerate(cluster.workers, start=1)}
    processes = {
        "the portal's server": _find_child("serve"),
        "the portal's worker": _find_child("worker"),
        "coordinator": cluster.coordinator.process.pid,
        **{name: node.process.pid for name, node in nodes.items()},
    }

    def cost(units: int, work: Callable[[], object]) -> dict[str, float]:
        before = {name: get_cpu_seconds(pid) for name, pid in processes.items()}
        work()
        return {name: (get_cpu_seconds(pid) - before[name]) * 1e6 / units for name, pid in processes.items()}

    def store(bodies: list[bytes]) -> None:
        for body in bodies:
            crawl.ship(fleet, body)
        with deployment.database() as database:
            waiting = "SELECT 1 FROM records_queuedbatch LIMIT 1"
            eventually(lambda: not database.execute(waiting).fetchall(), 600, 0.2)

    def look_up() -> None:
        for line in own[:LOOKUPS]:
            site.call(f"/ucap/v1/requests/{line['request_uuid']}")

    def search() -> None:
        for _ in range(SEARCHES):
            site.call("/ucap/v1/requests")

    # This also opens the connections between the nodes.
    own = crawl.lines(ORIGIN)
    store([crawl.ndjson(own), *(crawl.ndjson(crawl.lines()) for _ in range(3))])
    bodies = [crawl.ndjson(crawl.lines()) for _ in range(sized(BATCHES))]
    record = cost(len(bodies) * crawl.BATCH, lambda: store(bodies))
    rows = Counter(dict(cluster.run(_ROWS_BY_PORT)) if nodes else {})
    shares = {name: 100 * rows[node.port] / rows.total() for name, node in nodes.items()}

    # Its periodic jobs would be counted into the cost of the reads.
    deployment.worker.close()
    del processes["the portal's worker"]
    stage = Stage(record, cost(LOOKUPS, look_up), cost(SEARCHES, search), shares or {"coordinator": 100})
    deployment.worker.enter_context(deployment.portal.running("worker"))
    return stage


def _find_child(argument: str) -> int:
    """Return the process that this one started with the argument."""
    files = Path("/proc/self/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return next(pid for pid in children if argument in Path(f"/proc/{pid}/cmdline").read_text().split("\0"))


def _report(title: str, stages: list[dict[str, float]]) -> None:
    print(f"\n{title}")
    print(f"  {'worker nodes':<24}" + "".join(f"{count:>10}" for count in ["none", *range(1, len(stages))]))
    for name in dict.fromkeys(name for stage in stages for name in stage):
        print(
            f"  {name:<24}"
            + "".join(f"{stage[name]:>10,.1f}" if name in stage else " " * 10 for stage in stages)
        )
