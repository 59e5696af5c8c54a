"""Keeps a server that has stopped answering from occupying every thread of this process."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import redis

# Long enough for the threads that were already waiting to give up, without each trying again.
PAUSE_SECONDS = 1


class CircuitBreaker:
    """After a timeout, lets one thread at a time try the server, and fails the others at once."""

    def __init__(self, timeout_error: type[Exception], make_error: Callable[[], Exception]) -> None:
        self._timeout_error, self._make_error = timeout_error, make_error
        self._timed_out_at: float | None = None
        self._retrying = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Wrap one use of the server, or raise at once if it has just timed out."""
        with ExitStack() as stack:
            if (timed_out_at := self._timed_out_at) is not None:
                paused = time.monotonic() < timed_out_at + PAUSE_SECONDS
                if paused or not self._retrying.acquire(blocking=False):
                    raise self._make_error()
                stack.callback(self._retrying.release)
            try:
                yield
            except self._timeout_error:
                self._timed_out_at = time.monotonic()
                raise
            self._timed_out_at = None


redis_breaker = CircuitBreaker(redis.TimeoutError, lambda: redis.TimeoutError("Redis has stopped answering"))
