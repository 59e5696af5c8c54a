"""Serves a client that speaks HTTP/2 in its tunnel: each request in a task of its own."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from h2.errors import ErrorCodes

from ucap.proxy.connection import SILENCE_SECONDS, Connection
from ucap.proxy.exchange import SiteHungUp
from ucap.proxy.http2 import Http2Connection, Http2Stream
from ucap.proxy.messages import BadMessage, Request
from ucap.proxy.refusals import Refusal
from ucap.proxy.streams import Declined, Stream

_IDEMPOTENT_METHODS = (b"GET", b"HEAD", b"OPTIONS", b"PUT", b"DELETE")

logger = logging.getLogger("ucap.proxy")


class Http2Server:
    def __init__(
        self,
        client: Connection,
        answer: Callable[[Stream, Request], Awaitable[None]],
        refuse: Callable[[Stream, Request, Exception], Awaitable[None]],
    ) -> None:
        self._http2 = Http2Connection(client, self._start_request)
        self._answer, self._refuse = answer, refuse
        self._tasks = asyncio.TaskGroup()
        self._is_stopping = False
        self._receiving: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        """Answer requests until the client leaves, is silent for too long, or breaks the protocol."""
        async with self._tasks:
            self._receiving = self._tasks.create_task(self._receive())

    def stop(self) -> None:
        """End once no request is open. GOAWAY waits until then: some clients read nothing after it."""
        self._is_stopping = True
        if self._receiving and not self._http2.streams:
            self._receiving.cancel()

    async def _receive(self) -> None:
        try:
            while await self._receive_frames():
                pass
        finally:
            self._http2.end()

    async def _receive_frames(self) -> bool:
        try:
            return await self._http2.receive(SILENCE_SECONDS)
        except OSError:  # A client is silent while it waits, and each of its streams has its own timeouts.
            return bool(self._http2.streams) and not self._http2.connection.is_closed

    def _start_request(self, stream: Http2Stream) -> None:
        task = self._tasks.create_task(self._serve_request(stream))
        task.add_done_callback(lambda _: self._end_request(stream))
        # A request that its client has given up on must not be sent when its turn comes.
        stream.on_failure = task.cancel

    def _end_request(self, stream: Http2Stream) -> None:
        stream.close(ErrorCodes.INTERNAL_ERROR)
        if self._is_stopping:
            self.stop()

    async def _serve_request(self, stream: Http2Stream) -> None:
        request = Request()
        try:
            try:
                request = stream.read_request()
            except BadMessage as error:
                await self._refuse(stream, request, Refusal("bad_request", str(error)))
            else:
                await self._answer(stream, request)
        except Declined as declined:
            stream.close(declined.error_code)
        except SiteHungUp:
            # This has the client try again, as it would when its own idle connection is closed.
            if request.method in _IDEMPOTENT_METHODS:
                stream.close(ErrorCodes.REFUSED_STREAM)
        except OSError:
            pass
        except Exception:
            logger.exception("A stream failed.")
