"""Every page and list endpoint over HTTP, on much data and on a tenth of it. The two take turns."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from benchmarks import crawl
from benchmarks.harness import percentile, seconds, sized
from benchmarks.pages import originals
from benchmarks.pages.tour import Tour, Visit
from benchmarks.servers import deployed
from tests.support.services import postgresql

RECORDS = 10_000_000
TENANTS = 10_000
MAX_MILLISECONDS, MAX_GROWTH = 100, 2
CALLS = 20
# A page that is far from both limits after this many calls is not called again.
FIRST_CALLS = 5


def run() -> None:
    with (
        postgresql(durable=True) as create_database,
        _filled(create_database, sized(RECORDS) // 10, sized(TENANTS) // 10) as tenth,
        _filled(create_database, sized(RECORDS), sized(TENANTS)) as whole,
    ):
        print(f"\n{'milliseconds':<84}{'95%':>7}{'median':>8}{'a tenth':>8}{'growth':>8}")
        small, large, short = tenth.visits(), whole.visits(), 0
        for name in sorted(large.keys() & small.keys()):
            short += not _compare(name, large[name], small[name])
        print(
            f"\n{short} of {len(large.keys() & small.keys())} are over {MAX_MILLISECONDS} ms or {MAX_GROWTH}x"
        )
        for route, status in sorted(whole.missed.items()):
            print(f"  not timed: /{route} ({status})")


@contextmanager
def _filled(create_database: Callable[[], str], records: int, tenants: int) -> Iterator[Tour]:
    with deployed(create_database) as deployment:
        crawl.load(deployment, crawl.days(), records // crawl.DAYS, tenants)
        made = originals.make(deployment)
        populate = [sys.executable, "-m", "benchmarks.pages.populate", str(tenants)]
        environment = deployment.portal.environment | {"DJANGO_SETTINGS_MODULE": "ucap_portal.settings"}
        facts = json.loads(
            subprocess.run(populate, env=environment, check=True, stdout=subprocess.PIPE).stdout
        )
        with deployment.database() as database:
            crawl.settle(database)
        print(", ".join(f"{count:,} {name}" for name, count in {"records": records, **facts["rows"]}.items()))
        yield Tour(deployment.portal.url, made, facts)


def _compare(name: str, large: Visit, small: Visit) -> bool:
    times: tuple[list[float], list[float]] = ([], [])
    for call in range(1, CALLS + 1):
        for visit, measured in zip((large, small), times, strict=True):
            measured.append(seconds(partial(visit.connection.call, visit.path)) * 1000)
        slow, (median, of_a_tenth) = percentile(times[0], 95), map(statistics.median, times)
        clearly_fast = slow < MAX_MILLISECONDS / 3 and median < 0.7 * MAX_GROWTH * of_a_tenth
        if call >= FIRST_CALLS and (clearly_fast or median > 5 * MAX_MILLISECONDS):
            break
    holds = slow <= MAX_MILLISECONDS and median <= MAX_GROWTH * of_a_tenth
    figures = f"{slow:7.1f}{median:8.1f}{of_a_tenth:8.1f}{median / of_a_tenth:7.1f}x"
    print(f"  {name[:81]:<82}{figures}{'' if holds else '  short'}", flush=True)
    return holds
