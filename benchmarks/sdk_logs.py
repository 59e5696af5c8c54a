"""Reading a large log from a file."""

import random
import statistics
import tempfile
import time
import tracemalloc
from itertools import islice
from pathlib import Path
from uuid import uuid4

import apachelogs

from benchmarks.harness import report
from ucap.logs import LogReader

LOG_BYTES = 200_000_000
ROUNDS = 3
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def run() -> None:
    """Time both readers. Ours reads the whole file in each round, and the much slower peer one part."""
    with tempfile.TemporaryDirectory() as folder:
        lines = write_log(path := Path(folder) / "access.log")
        expected, peer_found, peer_seconds, seconds = -(-lines // 20), 0, 0.0, []
        with path.open() as text:
            parser = apachelogs.LogParser(apachelogs.COMBINED + ' "%{Crawler-Request-ID}i"')
            for _ in range(ROUNDS):
                started = time.perf_counter()
                assert _count(path) == expected
                seconds.append((peer_started := time.perf_counter()) - started)
                entries = parser.parse_lines(islice(text, -(-lines // ROUNDS)))
                peer_found += sum(1 for entry in entries if entry.headers_in["Crawler-Request-ID"])
                peer_seconds += time.perf_counter() - peer_started
        assert peer_found == expected
        tracemalloc.start()
        _count(path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    report(
        f"Read a {LOG_BYTES // 10**6} MB combined log, 5% ours, in at most {peak / 1e6:.1f} MB of memory",
        "lines",
        {"ucap": lines / statistics.median(seconds), "PyPI apachelogs": lines / peer_seconds},
    )


def write_log(path: Path) -> int:
    lines = size = 0
    with path.open("w") as log:
        while size < LOG_BYTES:
            agent, request_id = ("ExampleBot/1.0", uuid4()) if lines % 20 == 0 else (BROWSER, "-")
            when = f"09/Oct/2026:{lines // 36_000 % 24:02}:{lines // 600 % 60:02}:{lines // 10 % 60:02} +0000"
            request = f"GET /articles/{random.randrange(10**6)} HTTP/1.1"
            size += log.write(
                f'192.0.2.{lines % 250} - - [{when}] "{request}" 200 2048 "-" "{agent}" "{request_id}"\n'
            )
            lines += 1
    return lines


def _count(path: Path) -> int:
    """Count the entries as the portal reads an upload, which also looks for the crawler's name."""
    with path.open("rb") as file:
        return sum(1 for _ in LogReader(file, user_agents=["ExampleBot"]))
