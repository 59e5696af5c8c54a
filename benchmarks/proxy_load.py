"""For the proxy's benchmark: an nginx to crawl, a light client, and a link with latency."""

import asyncio
import base64
import hashlib
import os
import re
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import trustme
import uvloop
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_pem_private_key
from h2 import events
from h2.connection import H2Connection

from tests.processes.web_servers import await_port
from tests.support.services import find_program, running_process
from ucap_portal.demo.portal import free_port

PAGE_BYTES = 20_000
STYLESHEETS = 20
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; worker_rlimit_nofile 20000;
events { worker_connections 10000; }
http {
    access_log off; keepalive_requests 1000000; keepalive_timeout 600; client_header_timeout 600;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    types { text/html html; text/css css; }
    server {
        listen 127.0.0.1:%d ssl backlog=4096; listen 127.0.0.1:%d ssl http2;
        ssl_certificate site.pem; ssl_certificate_key site.pem;
        ssl_protocols TLSv1.3; root www; add_header Cache-Control no-cache;
        location /articles/ { try_files /article.html =404; }
        location = /signed { return 200 $http_signature; }
    }
}
"""
REQUEST = (
    "GET {path} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64)\r\n"
    "Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\nAccept-Encoding: gzip, deflate, br\r\n"
    "Accept-Language: en\r\nReferer: https://{authority}/\r\nConnection: keep-alive\r\n\r\n"
)
_articles = count()


@contextmanager
def website(folder: Path, download_bytes: int) -> Iterator[tuple[int, int]]:
    """Run nginx, and yield its port and one that also speaks HTTP/2. Its CA is written to `sites.pem`."""
    authority, ports, root = trustme.CA(), (free_port(), free_port()), folder / "www"
    authority.cert_pem.write_to_path(folder / "sites.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    root.mkdir()
    (root / "robots.txt").write_text("User-agent: *\n" + "".join(f"Disallow: /no{n}/\n" for n in range(20)))
    (root / "article.html").write_bytes(os.urandom(PAGE_BYTES))
    links = "".join(f'<link rel="stylesheet" href="/{n}.css">' for n in range(STYLESHEETS))
    (root / "page.html").write_text(f'<!doctype html><link rel="icon" href="data:,">{links}<p>Hello')
    for n in range(STYLESHEETS):
        (root / f"{n}.css").write_text(
            "".join(f".c{n}-{rule} {{ margin: {rule}px }}\n" for rule in range(200))
        )
    with (root / "download").open("wb") as sparse:
        sparse.truncate(download_bytes)
    (folder / "nginx.conf").write_text(NGINX % ports)
    with running_process([find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]):
        await_port(ports[0])
        yield ports


def hash_site_key(folder: Path) -> str:
    """Return the hash by which Chromium is told to trust nginx's certificate."""
    key = load_pem_private_key((folder / "site.pem").read_bytes(), None).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return base64.b64encode(digest).decode()


class Tunnel:
    """One kept-alive HTTPS connection through a proxy."""

    protocol = "http/1.1"

    def __init__(self, site_port: int) -> None:
        self._authority = f"127.0.0.1:{site_port}"

    async def open(self, proxy_port: int, tls: ssl.SSLContext) -> "Tunnel":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", proxy_port)
        self._writer.write(f"CONNECT {self._authority} HTTP/1.1\r\nHost: {self._authority}\r\n\r\n".encode())
        await self._read_head()
        await self._writer.start_tls(tls, server_hostname="127.0.0.1")
        return self

    async def get(self, path: str) -> int:
        """Fetch a path, and return the size of its body."""
        self._writer.write(REQUEST.format(path=path, authority=self._authority).encode())
        size = left = int(re.search(rb"Content-Length: (\d+)", await self._read_head())[1])
        while left:
            left -= len(await self._reader.readexactly(min(left, 256 * 1024)))
        return size

    async def crawl(self, pages: int) -> None:
        for _ in range(pages):
            assert await self.get(f"/articles/{next(_articles)}") == PAGE_BYTES

    def close(self) -> None:
        self._writer.transport.abort()

    async def _read_head(self) -> bytes:
        head = await self._reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return head


class Http2Tunnel(Tunnel):
    """The same in HTTP/2, with one request at a time."""

    protocol = "h2"

    async def open(self, proxy_port: int, tls: ssl.SSLContext) -> "Tunnel":
        self._http2 = H2Connection()
        self._http2.initiate_connection()
        return await super().open(proxy_port, tls)

    async def get(self, path: str) -> int:
        fields = [(":method", "GET"), (":scheme", "https"), (":authority", self._authority), (":path", path)]
        _, _, *lines = REQUEST.format(path=path, authority=self._authority).strip().splitlines()
        fields += [tuple(line.split(": ")) for line in lines]
        stream_id, size, has_ended = self._http2.get_next_available_stream_id(), 0, False
        self._http2.send_headers(stream_id, fields, end_stream=True)
        while not has_ended:
            self._writer.write(self._http2.data_to_send())
            data = await self._reader.read(256 * 1024)
            assert data
            for event in self._http2.receive_data(data):
                assert not isinstance(event, events.StreamReset)
                if isinstance(event, events.ResponseReceived):
                    assert event.headers[0] == (b":status", b"200"), event.headers
                elif isinstance(event, events.DataReceived):
                    size += len(event.data)
                    self._http2.acknowledge_received_data(len(event.data), stream_id)
                has_ended = has_ended or isinstance(event, events.StreamEnded)
        return size


@contextmanager
def delayed(port: int, round_trip: float) -> Iterator[int]:
    """Yield a port that leads to `port`, as if over a network with this round trip in seconds."""
    loop = uvloop.new_event_loop()

    async def copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, due: float) -> None:
        with suppress(OSError, RuntimeError):
            while data := await reader.read(1024 * 1024):
                await asyncio.sleep(max(due, loop.time()) + round_trip / 2 - loop.time())
                writer.write(data)
        writer.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connected_at = loop.time() + round_trip  # TCP's own handshake
        site_reader, site_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, site_writer, connected_at), copy(site_reader, writer, 0))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(server.close)
