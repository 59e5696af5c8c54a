"""A process that stands for every site. It prints its port, and answers `/log` with what it has seen."""

import asyncio
import json
import time

SLOW_SECONDS = 0.05
log: list[tuple[float, str, str, int]] = []
refusing: set[str] = set()


class Site(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport, self._received = transport, b""

    def data_received(self, data: bytes) -> None:
        head, is_whole, self._received = (self._received + data).partition(b"\r\n\r\n")
        if not is_whole:
            self._received = head
            return
        path = head.split()[1].decode()
        host = head.lower().partition(b"\r\nhost: ")[2].split()[0].decode()
        if path == "/slow":
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self._answer, 200)
        elif path == "/log":
            self._answer(200, json.dumps(log).encode())
        elif path == "/refuse-next":
            refusing.add(host)
            self._answer(200)
        else:
            log.append((time.monotonic(), host, path, status := 429 if host in refusing else 200))
            refusing.discard(host)
            self._answer(status)

    def _answer(self, status: int, body: bytes = b"") -> None:
        head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\nRetry-After: 3600\r\n\r\n"
        self._transport.write(head.encode() + body)


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Site, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
