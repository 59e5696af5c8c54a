"""Times rivals in turns, so that whatever else the machine is doing falls on all of them."""

import math
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

Trial = Callable[[], int]
"""Does some work, and returns how many units of it."""


def sized(full: int) -> int:
    """An amount of data, cut down by `--fraction`."""
    return max(1, round(full * float(os.environ.get("BENCH_FRACTION", 1))))


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def get_cpu_seconds(pid: int, *, own: bool = True) -> float:
    """Return the CPU time of a process's descendants, those that have ended included, and perhaps its own."""
    total = 0.0
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        total += sum(map(int, fields[11 if own else 13 : 15])) / os.sysconf("SC_CLK_TCK")
        for thread in Path(f"/proc/{pid}/task").iterdir():
            total += sum(get_cpu_seconds(int(child)) for child in (thread / "children").read_text().split())
    return total


def percentile(values: Sequence[float], rank: float) -> float:
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def race(title: str, unit: str, rivals: Mapping[str, Trial], rounds: int = 5) -> None:
    """The first rival is ours. Prints each one's median rate, and ours as a multiple of it."""
    rates: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(1 + rounds):
        for name, trial in rivals.items():
            started = time.perf_counter()
            units = trial()
            rates[name].append(units / (time.perf_counter() - started))
    # The first round only warms up.
    report(title, unit, {name: statistics.median(measured[1:]) for name, measured in rates.items()})


def report(title: str, unit: str, rates: Mapping[str, float]) -> None:
    print(f"\n{title}")
    ours = next(iter(rates.values()))
    for position, (name, rate) in enumerate(rates.items()):
        ratio = f"{ours / rate:7.2f}x" if position else ""
        print(f"  {name:<48}{rate:>12,.0f} {unit}/s{1e6 / rate:>10.1f} µs {ratio}", flush=True)


def repeat(count: int, work: Callable[[], object]) -> Trial:
    def trial() -> int:
        for _ in range(count):
            work()
        return count

    return trial
