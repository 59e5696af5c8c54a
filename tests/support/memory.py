"""Measures memory in a new process, since tracemalloc counts what every thread allocates."""

import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple


class Measured(NamedTuple):
    result: Any
    kept_bytes: int
    peak_bytes: int


def measure_memory(function, *arguments):
    """Call a module-level function. The memory of its arguments is not counted."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        return process.submit(_trace, function, arguments).result()


def _trace(function, arguments):
    tracemalloc.start()
    result = function(*arguments)
    return Measured(result, *tracemalloc.get_traced_memory())
