"""Reading a large log from a file, in each family of formats."""

import json
import random
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import apachelogs

from benchmarks.harness import report, sized
from ucap.logs import LogReader

LINES = 400_000
PEER_LINES = 40_000
ROUNDS = 5
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"
COMBINED = '{ip} - - [{local} +0000] "GET {path} HTTP/1.1" 200 2048 "-" "{agent}" "{id}"'
ENVOY = (
    '[{iso}.125Z] "GET {path} HTTP/1.1" 200 - 0 2048 4 3 "{ip}" "{agent}" "{trace}" '
    '"example.org" "10.0.0.5:80"'
)


def wrap_as_docker(line: str) -> str:
    return json.dumps(
        {"log": f"{line}\n", "stream": "stdout", "time": "2026-10-09T21:59:50.125061273Z"},
        separators=(",", ":"),
    )


class Format(NamedTuple):
    line: str
    heading: str = ""
    log_format: str | None = None
    wrap: Callable[[str], str] = str


FORMATS = {
    "combined": Format(COMBINED),
    "JSON": Format(
        '{{"time":"{iso}Z","remote_addr":"{ip}","request":"GET {path} HTTP/1.1","status":200,"bytes":2048,'
        '"request_id":"{trace}","http_user_agent":"{agent}","http_crawler_request_id":"{id}"}}'
    ),
    "Docker": Format(COMBINED, wrap=wrap_as_docker),
    "W3C": Format(
        "{date}\t{clock}\t{ip}\tGET\t{path}\t-\t200\t{agent}\t{id}",
        "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query sc-status "
        "cs(User-Agent) crawler-request-id\n",
    ),
    "CSV": Format(
        '{iso}Z,{ip},GET,{path},200,"{agent}",{id}',
        "Time,IP,Method,URL,Status,User agent,Crawler-Request-ID\n",
    ),
    "Envoy": Format(ENVOY),
    "Envoy in Docker": Format(ENVOY, wrap=wrap_as_docker),
    "HAProxy": Format(
        "Oct  9 {clock} lb haproxy[812]: {ip}:50100 [{local}.125] https~ web/web1 0/0/0/4/4 200 2048 "
        '- - ---- 1/1/0/0/0 0/0 {{{agent}|{id}}} "GET {path} HTTP/1.1"'
    ),
    "AWS load balancer": Format(
        "https {iso}.125Z app/web/0123456789abcdef {ip}:50100 10.0.0.5:80 0.000 0.004 0.000 200 200 412 2048 "
        '"GET https://example.org:443{path} HTTP/1.1" "{agent}" TLS_AES_128_GCM_SHA256 TLSv1.3'
    ),
    "log_format": Format(
        "{iso}Z|{ip}|GET {path} HTTP/1.1|200|{agent}|{id}",
        log_format="$time_iso8601|$remote_addr|$request|$status|$http_user_agent|$http_crawler_request_id",
    ),
}


def run() -> None:
    """Time both readers in turns. The peer reads only the combined format, so it always gets that."""
    lines, peer_lines = sized(LINES), sized(PEER_LINES)
    with tempfile.TemporaryDirectory() as folder:
        write_log(peer_path := Path(folder) / "peer.log", FORMATS["combined"], peer_lines)
        for name, kind in FORMATS.items():
            write_log(path := Path(folder) / "access.log", kind, lines)
            ours, theirs = partial(_read, path, kind, lines), partial(_read_with_peer, peer_path, peer_lines)
            rates = [(lines / _time(ours), peer_lines / _time(theirs)) for _ in range(ROUNDS)]
            tracemalloc.start()
            ours()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            report(
                f"Read {path.stat().st_size / 1e6:.0f} MB of {name}, 5% ours, holding {peak / 1e6:.1f} MB",
                "lines",
                {
                    "ucap": statistics.median(rate for rate, _ in rates),
                    "PyPI apachelogs": statistics.median(rate for _, rate in rates),
                },
            )


def write_log(path: Path, kind: Format, lines: int) -> None:
    with path.open("w") as log:
        log.write(kind.heading)
        for number in range(lines):
            agent, request_id = ("ExampleBot/1.0", uuid4()) if number % 20 == 0 else (BROWSER, "-")
            clock = f"{number // 36_000 % 24:02}:{number // 600 % 60:02}:{number // 10 % 60:02}"
            line = kind.line.format(
                ip=f"192.0.2.{number % 250}",
                date="2026-10-09",
                clock=clock,
                iso=f"2026-10-09T{clock}",
                local=f"09/Oct/2026:{clock}",
                path=f"/articles/{random.randrange(10**6)}",
                agent=agent,
                id=request_id,
                trace=uuid4(),
            )
            log.write(f"{kind.wrap(line)}\n")


def _time(work: Callable[[], None]) -> float:
    """Return the processor time that the work takes, which other programs do not add to."""
    started = time.process_time()
    work()
    return time.process_time() - started


def _read(path: Path, kind: Format, lines: int) -> None:
    """Read as the portal reads an upload, which also looks for the crawler's name."""
    with path.open("rb") as file:
        reader = LogReader(file, user_agents=["ExampleBot"], zone=UTC, log_format=kind.log_format)
        assert sum(1 for entry in reader if entry.timestamp) == -(-lines // 20)
        assert not reader.skipped


def _read_with_peer(path: Path, lines: int) -> None:
    parser = apachelogs.LogParser(apachelogs.COMBINED + ' "%{Crawler-Request-ID}i"')
    with path.open() as text:
        entries = parser.parse_lines(text)
        assert sum(1 for entry in entries if entry.headers_in["Crawler-Request-ID"]) == -(-lines // 20)
