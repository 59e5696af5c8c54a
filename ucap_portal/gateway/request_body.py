"""A request's body as `wsgi.input`, with a deadline for a slow client."""

import asyncio
import io
from typing import Any

from django.core.exceptions import BadRequest
from granian.rsgi.types import RSGIReadError

from apps.core.problems import Problem

# As much as any API call without a token may send. A body up to this size arrives before it gets a thread.
BUFFERED_BYTES = 256 * 1024
MAX_PAUSE_SECONDS = 30
# Far below any real connection. A client that sends less falls behind, and is refused as if it had paused.
MIN_BYTES_PER_SECOND = 8 * 1024


class IncompleteBody(Problem, BadRequest):
    """Also a `BadRequest`, so that Django logs no crash when its middleware reads the body."""

    code = "malformed"
    detail = "The body ended before its Content-Length, or before its last chunk."


class SlowBody(IncompleteBody):
    status = 408
    code = "request_timeout"
    detail = "The body arrived too slowly. Send it again."


class RequestBody(io.RawIOBase):
    """Make it on the event loop, and read it from a thread. A failure is raised when it is read."""

    def __init__(self, reader: Any) -> None:
        self._reader, self._loop = reader, asyncio.get_running_loop()
        self._buffer = bytearray()
        self._seconds_left: float = MAX_PAUSE_SECONDS
        self._failure: IncompleteBody | None = None
        self.has_ended = False

    async def fill_buffer(self) -> None:
        """Receive until the buffer is full, or the body has ended or failed."""
        while not self.has_ended and len(self._buffer) <= BUFFERED_BYTES:
            started = self._loop.time()
            try:
                async with asyncio.timeout(self._seconds_left):
                    chunk, self.has_ended = await self._reader.read()
            except (TimeoutError, RSGIReadError) as error:
                self._failure = SlowBody() if isinstance(error, TimeoutError) else IncompleteBody()
                self.has_ended = True
                return
            self._buffer += chunk
            gained = len(chunk) / MIN_BYTES_PER_SECOND - (self._loop.time() - started)
            self._seconds_left = min(self._seconds_left + gained, MAX_PAUSE_SECONDS)

    def close(self) -> None:
        """Drop the reader now. Until it is freed, granian keeps a client waiting to send the rest."""
        self._reader = None
        super().close()

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        if not self._buffer and not self.has_ended:
            asyncio.run_coroutine_threadsafe(self.fill_buffer(), self._loop).result()
        if self._failure:
            raise self._failure
        size = min(len(target), len(self._buffer))
        target[:size] = self._buffer[:size]
        del self._buffer[:size]
        return size
