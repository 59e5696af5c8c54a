"""A proxy on a thread of the test's process, and clients and sites that speak in raw bytes."""

import asyncio
import socket
import socketserver
import ssl
import threading
from contextlib import suppress
from http.client import HTTPResponse

import http_sf
import httpx
import uvloop

PATIENCE = 60


class RunningProxy:
    def __init__(self, proxy):
        self.proxy = proxy
        self.tls = ssl.create_default_context(cafile=proxy.authority.certificate_path)
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.port = self.start(self.proxy.listen("127.0.0.1", 0)).result(PATIENCE)
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *exception):
        self.start(self.proxy.stop(0)).result(PATIENCE)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def client(self, auth=None):
        return httpx.Client(proxy=httpx.Proxy(self.url, auth=auth), verify=self.tls, timeout=PATIENCE)

    def get(self, url, auth=None, **options):
        with self.client(auth) as client:
            return client.get(url, **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def tunnel(self, authority, server_name=None):
        """Return a socket inside a tunnel, with TLS if there is a server name."""
        connection = self.connect()
        connection.sendall(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n\r\n".encode())
        assert read_head(connection).startswith(b"HTTP/1.1 200 ")
        return self.tls.wrap_socket(connection, server_hostname=server_name) if server_name else connection

    def ask(self, request):
        with self.connect() as connection:
            return ask(connection, request)

    def count_connections(self):
        return self.proxy.metrics.registry.get_sample_value("ucap_proxy_connections")


class RawSite(socketserver.ThreadingTCPServer):
    """Reads each request's head, and calls `answer(connection, head)`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RawHandler)
        self.authority = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http://{self.authority}"
        self.heads, self.connections = [], []
        self.reply = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

    def answer(self, connection, head):
        connection.sendall(self.reply)

    def request(self, method="GET", path="/", *lines, body=b""):
        head = [f"{method} {self.url}{path} HTTP/1.1", f"Host: {self.authority}", *lines, "", ""]
        return "\r\n".join(head).encode("latin-1") + body

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _RawHandler(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections.append(self.request)
        with suppress(OSError):
            while head := read_head(self.request):
                self.server.heads.append(head)
                self.server.answer(self.request, head)


def read_until(connection, end):
    data = b""
    while not data.endswith(end) and (byte := connection.recv(1)):
        data += byte
    return data


def read_head(connection):
    return read_until(connection, b"\r\n\r\n")


def read_to_end(connection):
    chunks = []
    with suppress(ConnectionResetError):
        while chunk := connection.recv(65536):
            chunks.append(chunk)
    return b"".join(chunks)


def ask(connection, request):
    """Send bytes, and return the response with its body in `content`."""
    connection.sendall(request)
    response = HTTPResponse(connection, method="HEAD" if request.startswith(b"HEAD") else "GET")
    response.begin()
    response.content, response.status_code = response.read(), response.status
    return response


def get_refusal(response):
    """Return the status and reason of the proxy's own answer."""
    ((name, parameters),) = http_sf.parse(response.headers["Proxy-Status"].encode(), tltype="list")
    assert str(name) == "ucap"
    assert response.headers["Cache-Control"] == "no-store"
    return response.status_code, str(parameters["reason"])
