"""Relays a WebSocket: the only bytes that the proxy passes on without reading them as HTTP."""

import asyncio
import base64
import hashlib
from collections.abc import Callable
from contextlib import suppress

from ucap.proxy import headers
from ucap.proxy.connection import Connection
from ucap.proxy.messages import Request, Response, encode_response
from ucap.proxy.refusals import Refusal

CHECK_SECONDS = 0.25  # A silent socket is closed this soon after it stops being allowed.

_ACCEPT_SUFFIX = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455


def accept_upgrade(client: Connection, request: Request, response: Response) -> None:
    """Pass a 101 to the client, if it proves that the site now speaks WebSocket and no longer HTTP."""
    key = request.fields.get(b"sec-websocket-key", b"")
    expected = base64.b64encode(hashlib.sha1(key + _ACCEPT_SUFFIX, usedforsecurity=False).digest())
    if (
        not headers.is_websocket_handshake(request)
        or response.fields.get(b"upgrade", b"").lower() != b"websocket"
        or response.fields.get(b"sec-websocket-accept") != expected
    ):
        raise Refusal("bad_response", "The site switched protocols, but did not accept a WebSocket.")
    kept = headers.build_response_headers(response) + headers.WEBSOCKET_UPGRADE
    client.write(encode_response(101, response.reason, kept))


async def relay(client: Connection, site: Connection, is_allowed: Callable[[], bool]) -> None:
    """Copy both ways until either side closes, or the socket is no longer allowed."""

    async def copy(source: Connection, sink: Connection) -> None:
        with suppress(OSError):
            data = source.reader.unread or await source.read(None)
            while data and is_allowed():
                sink.write(data)
                await sink.drain()
                data = await source.read(None)

    tasks = [asyncio.create_task(copy(client, site)), asyncio.create_task(copy(site, client))]
    try:
        while is_allowed() and not any(task.done() for task in tasks):
            await asyncio.wait(tasks, timeout=CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
