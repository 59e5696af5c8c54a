"""Runs a hop's steps, for a blocking client or on an event loop."""

import asyncio
import time
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from ucap.crawler import robots
from ucap.crawler.errors import NoLease, SpoolError
from ucap.crawler.hop import Hop, SlotLost, Step, Steps
from ucap.crawler.robots import RobotsResponse
from ucap.crawler.sleep import Sleep

Result = TypeVar("Result")
Errors = tuple[type[BaseException], ...]


def send(
    hop: Hop,
    transmit: Callable[[], Result],
    fetch_robots: Callable[[Hop], RobotsResponse],
    host_errors: Errors,
) -> Result:
    """Wait until the hop may be sent, and call `transmit`, which signs it. `host_errors` cause backoff."""
    while True:
        with closing(_StepRunner(hop.wait_until_ready())) as runner:
            for step in runner:
                with runner.forward_errors():
                    if isinstance(step, Hop):
                        runner.result = fetch_robots(step)
                    elif isinstance(step, Sleep):
                        step.run()
                    elif callable(step):
                        runner.result = step()
                    else:
                        time.sleep(step)
        with _retry_if_not_sent(hop, host_errors):
            return transmit()


async def send_async(
    hop: Hop,
    transmit: Callable[[], Awaitable[Result]],
    fetch_robots: Callable[[Hop], Awaitable[RobotsResponse]],
    host_errors: Errors,
    before_sleep: Callable[[], None] = lambda: None,
) -> Result:
    """Do what `send` does, on an event loop. `before_sleep` may raise to stop the waiting."""
    while True:
        with closing(_StepRunner(hop.wait_until_ready())) as runner:
            for step in runner:
                with runner.forward_errors():
                    if isinstance(step, Hop):
                        runner.result = await fetch_robots(step)
                    elif callable(step):
                        runner.result = await asyncio.to_thread(step)
                    else:
                        before_sleep()
                        await (step.run_async() if isinstance(step, Sleep) else asyncio.sleep(step))
        with _retry_if_not_sent(hop, host_errors):
            return await transmit()


def build_robots_headers(hop: Hop) -> dict[str, str]:
    return {"Host": hop.host, "Accept": "text/plain, */*", "Accept-Encoding": "gzip"}


def read_robots(chunks: Iterable[bytes]) -> bytes:
    """Read a robots.txt body, stopping once it is over the size limit."""
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if len(body) > robots.MAX_BYTES:
            break
    return bytes(body)


async def read_robots_async(chunks: AsyncIterable[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > robots.MAX_BYTES:
            break
    return bytes(body)


@contextmanager
def _retry_if_not_sent(hop: Hop, host_errors: Errors) -> Iterator[None]:
    """Record a failed transmission, and suppress the error if waiting will fix it.

    Those errors are raised before anything has been written, so the caller's loop can safely try again.
    """
    try:
        yield
    except BaseException as error:
        can_retry = isinstance(error, (NoLease, SpoolError, SlotLost)) and hop.has_slot
        hop.record_failure(by_host=isinstance(error, host_errors))
        if not can_retry:
            raise


class _StepRunner:
    """Iterates over steps, handing each one's result or error back to the code that asked for it."""

    def __init__(self, steps: Steps) -> None:
        self.result: Any = None
        self.close = steps.close
        self._steps = steps
        self._error: Exception | None = None

    def __iter__(self) -> "_StepRunner":
        return self

    def __next__(self) -> Step:
        result, error, self.result, self._error = self.result, self._error, None, None
        return self._steps.throw(error) if error else self._steps.send(result)

    @contextmanager
    def forward_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._error = error
