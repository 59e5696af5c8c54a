"""The clock that leases are timed on."""

import time

# A lease must run out while the machine is suspended, which `time.monotonic` does not count.
# Linux has BOOTTIME for that; macOS has none, and its MONOTONIC does count it.
_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> float:
    """Return monotonic seconds that keep counting while the machine is suspended."""
    return time.clock_gettime(_CLOCK)
