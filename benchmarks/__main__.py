"""Runs the benchmarks, or those that are named."""

import argparse
import importlib
import os
import platform

from benchmarks.harness import seconds

PARTS = {
    "sdk": "signing, verifying, matching and reading logs",
    "proxy": "the signing proxy beside mitmproxy, with many connections, a large download and a browser",
    "api": "lookups and ingest beside a plain DRF project, and expiry under load",
    "fleet": "exclusions reaching many instances, and a million policies",
    "backlog": "a sync while a million records land, beside the release",
    "pace": "the fleet's pace as a site sees it, and what sharing it costs a broad crawl",
    "storage": "records stored, counted and checked, their bytes and their audit rows, beside the release",
    "citus": "how work divides between a Citus coordinator and up to three worker nodes",
    "hosts": "lists, Traffic and log checks for a domain with 50,000 hosts, beside the release",
    "pages": "every page and list, on much data and on a tenth of it",
}

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help="; ".join(f"{name}: {what}" for name, what in PARTS.items())
)
parser.add_argument("--fraction", type=float, default=1, help="of the portal's data, for a quick look")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(PARTS):
    parser.error(f"there is no {unknown.pop()}: choose from {', '.join(PARTS)}")
os.environ["BENCH_FRACTION"] = str(arguments.fraction)

print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
for name in arguments.names or PARTS:
    took = seconds(importlib.import_module(f"benchmarks.{name}").run)
    print(f"\n({name} took {took:.0f} s)", flush=True)
