"""How soon an exclusion binds a fleet, and what a million policies cost it."""

import json
import random
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import msgspec

from benchmarks import crawl
from benchmarks.harness import Trial, percentile, race, repeat, seconds, sized
from benchmarks.servers import RELEASE, Deployment, deployed, released
from tests.support.services import postgresql
from ucap import Crawler
from ucap.crawler.syncer import ENFORCES
from ucap.turn_messages import FIRST_PAUSE_CURSOR
from ucap.wire import SyncRequest

EXCLUSIONS = 100
POLICIES = 1_000_000
SYNCS = 200


def run() -> None:
    with (
        postgresql(durable=True) as create_database,
        released() as release,
        deployed(create_database) as deployment,
    ):
        with deployed(create_database, release) as theirs:
            rivals = {"ucap": deployment, RELEASE: theirs}
            for name, each in rivals.items():
                print(f"\nPOST /exclusions to active, {EXCLUSIONS} times: {name}")
                time_propagation(each, sized(100), EXCLUSIONS)
                time_propagation(each, sized(300), EXCLUSIONS, turnover=5)
            for title, behind in (("no changes", 0), ("two changes", 2)):
                with ExitStack() as stack:
                    trials = {
                        name: stack.enter_context(_syncs(each, behind)) for name, each in rivals.items()
                    }
                    race(f"A sync with {title}", "syncs", trials)
        _add_policies(deployment, sized(POLICIES))
        with _syncs(deployment, 0) as trial:
            race(f"A sync with no changes, among {sized(POLICIES):,} policies", "syncs", {"ucap": trial})
        crawler = _crawler(deployment)
        took = seconds(crawler.__enter__)
        assert not crawler.allows("https://site1.org/1/page")
        crawler.__exit__(None, None, None)
        print(f"\nA new instance loads {sized(POLICIES):,} policies in {took:.1f} s")


def _crawler(deployment: Deployment) -> Crawler:
    spool = deployment.portal.log.parent / "spools" / uuid4().hex
    return Crawler(deployment.portal.url, deployment.fleet.token, spool_dir=spool)


def time_propagation(
    deployment: Deployment, instances: int, policies: int, turnover: int = 0, **fields: object
) -> None:
    """One at a time, up to `turnover` instances a second give their leases back, and as many start."""
    fleet = deque(_crawler(deployment).__enter__() for _ in range(instances))
    asked: dict[str, float] = {}
    times: list[float] = []
    done, began = threading.Event(), time.perf_counter()
    replaced_at: list[float] = []

    def until_done(step: Callable[[], None], pause: float) -> None:
        while not done.wait(pause):
            step()

    def replace_one() -> None:
        fleet.popleft().__exit__(None, None, None)
        fleet.append(_crawler(deployment).__enter__())
        replaced_at.append(time.perf_counter() - began)

    def note_active() -> None:
        # Asking the API about each would be more load than the fleet.
        active = "SELECT uuid::text FROM exclusions_policy WHERE uuid = ANY(%s::uuid[]) AND status = 'active'"
        for (uuid,) in database.execute(active, [list(asked)]):
            times.append(time.perf_counter() - asked.pop(uuid))

    with deployment.database() as database, ThreadPoolExecutor() as threads:
        steps = [(note_active, 0.03), *([(replace_one, 1 / turnover)] if turnover else [])]
        running = [threads.submit(until_done, *step) for step in steps]
        try:
            for _ in range(policies):
                time.sleep(random.random() * 0.3)
                started = time.perf_counter()
                asked[deployment.site.exclude(f"/{uuid4().hex}", **fields)[-36:]] = started
            while asked and not any(each.done() for each in running):
                time.sleep(0.1)
        finally:
            done.set()
        for each in running:
            each.result()
        list(threads.map(lambda crawler: crawler.__exit__(None, None, None), fleet))
    title = f"{instances} instances"
    if replaced_at:
        title += f", {len(replaced_at) / replaced_at[-1]:.1f} replaced a second"
    print(
        f"  {title:<48}median {statistics.median(times):.2f} s, 99% {percentile(times, 99):.2f} s, "
        f"slowest {max(times):.2f} s",
        flush=True,
    )


@contextmanager
def _syncs(deployment: Deployment, behind: int) -> Iterator[Trial]:
    """Syncs as the SDK sends them, from a cursor that is `behind` changes old."""
    connection, instance = deployment.connect(deployment.fleet), uuid4()
    with deployment.database() as database:
        newest = "SELECT cursor FROM exclusions_feedentry ORDER BY version DESC LIMIT 1 OFFSET %s"
        (cursor,) = database.execute(newest, [behind]).fetchone()
    body = msgspec.json.encode(
        SyncRequest(instance, cursor, enforces=ENFORCES, pause_cursor=FIRST_PAUSE_CURSOR)
    )

    def sync() -> bytes:
        return connection.call("/fleet/v1/sync", body, Content_Type="application/json")

    assert len(json.loads(sync())["changes"]) == behind
    yield repeat(SYNCS, sync)
    deployment.fleet.delete(f"/instances/{instance}")


def _add_policies(deployment: Deployment, count: int) -> None:
    """Copies of an active exclusion and its entry in the feed, five to a host."""
    model = deployment.site.exclude("/model")
    deployment.site.wait_for_status(model, "active")
    name = f"'site' || n % {max(2, count // 5)}"
    with deployment.database() as database:
        policy, version = database.execute(
            "SELECT id, version FROM exclusions_policy WHERE uuid = %s", [model[-36:]]
        ).fetchone()

        def copy(table: str, row: str, **changed: str) -> None:
            columns = [
                column.name for column in database.execute(f"SELECT * FROM {table} LIMIT 0").description
            ]
            values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
            database.execute(
                f"INSERT INTO {table} SELECT {values} FROM {table}, generate_series(1, {count}) n WHERE {row}"
            )

        database.execute("SET session_replication_role = replica")
        copy(
            "exclusions_policy",
            f"id = {policy}",
            id="id + n",
            uuid="md5(n::text)::uuid",
            version="version + n",
            site=f"replace(site, 'example', {name})",
            path="'/' || n",
        )
        moved = f"replace(replace(change, 'example', {name}), '/model', '/' || n)"
        change = f"""replace({moved}, '"policy":{policy}', '"policy":' || {policy} + n)"""
        copy("exclusions_feedentry", f"version = {version}", version="version + n", change=change)
        database.execute(
            f"SELECT setval(pg_get_serial_sequence('exclusions_policy', 'id'), {policy + count})"
        )
        crawl.settle(database)
    # The feed has to end with a cursor that the portal made.
    deployment.site.wait_for_status(deployment.site.exclude("/last"), "active")
