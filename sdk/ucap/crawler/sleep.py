"""A sleep that another thread can cut short, for a blocking caller or on an event loop."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress

LONGEST_SLEEP = 0.5  # A waiting request notices an exclusion, or the crawler's end, this soon.


class Sleep:
    """One sleep of up to `seconds`. It ends at once if `wake` has been called, even before it began."""

    __slots__ = ("_is_woken", "_on_wake", "seconds")

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._is_woken = False
        self._on_wake: Callable[[], object] | None = None

    def wake(self) -> None:
        self._is_woken = True
        if on_wake := self._on_wake:
            with suppress(RuntimeError):  # The sleeper's event loop has closed.
                on_wake()

    def run(self) -> None:
        woken = threading.Event()
        self._on_wake = woken.set
        if not self._is_woken:
            woken.wait(min(self.seconds, LONGEST_SLEEP))

    async def run_async(self) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        self._on_wake = lambda: loop.call_soon_threadsafe(woken.set)
        timer = loop.call_later(0 if self._is_woken else min(self.seconds, LONGEST_SLEEP), woken.set)
        try:
            await woken.wait()
        finally:
            self._on_wake = None
            timer.cancel()
