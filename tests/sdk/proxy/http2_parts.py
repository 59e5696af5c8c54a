"""A client and a site that speak HTTP/2 frame by frame, and send whatever they are told to."""

import socketserver
import ssl
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import ProtocolError
from h2.settings import SettingCodes
from httpx import Headers

from tests.sdk.proxy.parts import PATIENCE


@dataclass
class Message:
    """What has come on one stream."""

    id: int = 0
    heads: list = field(default_factory=list)
    content: bytes = b""
    has_ended: bool = False
    reset_code: int | None = None

    @property
    def headers(self):
        return Headers(self.heads[-1])

    @property
    def status_code(self):
        return int(self.headers[":status"])


class Peer:
    def __init__(self, connection, *, is_client, settings=None):
        self.connection = connection
        self.state = H2Connection(
            H2Configuration(is_client, validate_outbound_headers=False, normalize_outbound_headers=False)
        )
        self.messages = defaultdict(Message)
        self.unread_streams = set()  # These are given no more room.
        self.goaway_code = None
        self.state.initiate_connection()
        self.state.update_settings(settings or {})
        self.state.increment_flow_control_window(2**30)
        self.flush()

    def flush(self):
        self.connection.sendall(self.state.data_to_send())

    def receive(self):
        """Read some frames, and return the messages whose head they held."""
        if not (data := self.connection.recv(65536)):
            raise ConnectionResetError
        started = []
        for event in self.state.receive_data(data):
            message = self.messages[getattr(event, "stream_id", 0)]
            match event:
                case (
                    events.RequestReceived()
                    | events.ResponseReceived()
                    | events.InformationalResponseReceived()
                ):
                    message.id = event.stream_id
                    message.heads.append(list(event.headers))
                    started.append(message)
                case events.TrailersReceived():
                    message.heads.append(list(event.headers))
                case events.DataReceived():
                    message.content += event.data
                    if event.stream_id not in self.unread_streams:
                        self.state.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                case events.StreamEnded():
                    message.has_ended = True
                case events.StreamReset():
                    message.reset_code = event.error_code
                case events.ConnectionTerminated():
                    self.goaway_code = event.error_code
        self.flush()
        return started

    def send(self, stream_id, fields, body=b"", *, ends=True):
        if fields:
            self.state.send_headers(stream_id, fields, end_stream=ends and not body)
        while body:
            if size := min(self.state.local_flow_control_window(stream_id), 16384):
                part, body = body[:size], body[size:]
                self.state.send_data(stream_id, part, end_stream=ends and not body)
                self.flush()
            else:
                self.receive()
        self.flush()

    def send_until_blocked(self, stream_id, most):
        """Send zeros for as long as the other side makes room, and return how many."""
        sent = 0
        self.connection.settimeout(0.3)
        with suppress(TimeoutError):
            while sent < most:
                self.send(stream_id, None, bytes(16384), ends=False)
                sent += 16384
        self.connection.settimeout(PATIENCE)
        return sent

    def await_goaway(self):
        while self.goaway_code is None:
            self.receive()
        return self.goaway_code

    def finish(self, stream_id):
        """Return a stream's message once it has ended or been reset."""
        message = self.messages[stream_id]
        while not message.has_ended and message.reset_code is None:
            self.receive()
        return message


class Http2Client(Peer):
    def __init__(self, connection, authority):
        super().__init__(connection, is_client=True)
        self.authority = authority

    def build_fields(self, method="GET", path="/", *headers):
        return [
            (":method", method),
            (":scheme", "https"),
            (":authority", self.authority),
            (":path", path),
            *headers,
        ]

    def start(self, *request, fields=None, body=b"", ends=True):
        stream_id = self.state.get_next_available_stream_id()
        self.send(stream_id, fields or self.build_fields(*request), body, ends=ends)
        return stream_id

    def ask(self, *request, **options):
        return self.finish(self.start(*request, **options))


@contextmanager
def http2_client(proxy, site):
    authority = f"127.0.0.1:{site.port}"
    tls = ssl.create_default_context(cafile=proxy.proxy.authority.certificate_path)
    tls.set_alpn_protocols(["h2", "http/1.1"])
    with tls.wrap_socket(proxy.tunnel(authority), server_hostname="127.0.0.1") as connection:
        assert connection.selected_alpn_protocol() == "h2"
        yield Http2Client(connection, authority)


class Http2Site(socketserver.ThreadingTCPServer):
    """Calls `answer(peer, request)` when a request's head has come."""

    daemon_threads = True

    def __init__(self, authority):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.set_alpn_protocols(["h2"])
        authority.issue_cert("127.0.0.1").configure_cert(self.tls)
        self.port = self.server_address[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self.max_streams = 100
        self.log, self.peers = [], []

    def answer(self, peer, request):
        peer.send(request.id, [(":status", "200")], request.headers[":path"].encode())

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        site = self.server
        with suppress(OSError, ProtocolError), site.tls.wrap_socket(self.request, server_side=True) as tls:
            settings = {SettingCodes.MAX_CONCURRENT_STREAMS: site.max_streams}
            site.peers.append(peer := Peer(tls, is_client=False, settings=settings))
            while True:
                for request in peer.receive():
                    site.log.append(request)
                    site.answer(peer, request)
