"""Waits for a condition, so that no test depends on how quick the machine is."""

import time

MAX_INTERVAL = 0.25


def eventually(probe, timeout=60.0, interval=0.02):
    """Return the first truthy result of `probe`, or fail once the time is up."""
    started = time.monotonic()
    while not (result := probe()):
        waited = time.monotonic() - started
        if waited > timeout:
            raise AssertionError(f"still {result!r} after {timeout} s")
        # A long wait probes less often, which leaves the processor to whatever it waits for.
        time.sleep(max(interval, min(waited / 5, MAX_INTERVAL)))
    return result
