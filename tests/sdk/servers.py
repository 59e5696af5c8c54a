"""Loopback servers for the SDK's tests."""

import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Received:
    method: str
    target: str
    url: str
    headers: Message
    body: bytes


class Server(ThreadingHTTPServer):
    """Logs each request, and answers with `respond(request)`: `(status, headers, bytes or chunks)`."""

    request_queue_size = 64

    def __init__(self, ssl_context=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if ssl_context:
            self.socket = ssl_context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.scheme = "https" if ssl_context else "http"
        self.port = self.server_address[1]
        self.url = f"{self.scheme}://127.0.0.1:{self.port}"
        self.log = []

    def respond(self, request):
        return 200, {}, b"hello"

    def handle_error(self, request, client_address):
        """Clients hang up on purpose in these tests."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        target = self.requestline.split()[1]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = f"{self.server.scheme}://{self.headers['Host']}{target}" if target[0] == "/" else target
        request = Received(self.command, target, url, self.headers, body)
        self.server.log.append(request)
        status, headers, content = self.server.respond(request)
        self.send_response(status)
        if isinstance(content, bytes):
            headers, content = {"Content-Length": len(content), **headers}, [content]
        else:
            headers = {"Connection": "close", **headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in content:
            self.wfile.write(chunk)

    do_POST = do_DELETE = do_GET

    def do_CONNECT(self):
        """A tunnel, always to the one server that the test named."""
        self.server.log.append(Received("CONNECT", self.path, self.path, self.headers, b""))
        with socket.create_connection(self.server.tunnel_to.server_address) as upstream:
            self.send_response(200)
            self.end_headers()
            threading.Thread(target=_pump, args=(upstream, self.connection), daemon=True).start()
            _pump(self.connection, upstream)
        self.close_connection = True

    def log_message(self, *arguments):
        pass


def _pump(source, sink):
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
