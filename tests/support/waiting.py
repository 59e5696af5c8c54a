"""Waits for a condition, so that no test depends on how quick the machine is."""

import time


def eventually(probe, timeout=60.0, interval=0.02):
    """Return the first truthy result of `probe`, or fail once the time is up."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {result!r} after {timeout} s")
        time.sleep(interval)
    return result
