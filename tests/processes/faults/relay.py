"""A TCP relay between two loopback ports, which can stall as a broken network does."""

import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """A stalled connection stays open at both ends and carries nothing more, not even its close."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._target_port = self.server_address[1], target_port
        self._stalls, self._closed = [], threading.Event()
        self._trigger, self.cut_off = None, threading.Event()
        self.is_dropping = False  # While true, a connection is closed as soon as it carries anything.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self.shutdown()
        self.server_close()

    def stall_open_connections(self):
        for stalled in list(self._stalls):
            stalled.set()

    def cut_off_at(self, sent):
        """Stall every connection, and all later ones, when the client is about to send these bytes."""
        self._trigger = sent

    def finish_request(self, client, address):
        self._stalls.append(stalled := threading.Event())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as server:
            threading.Thread(target=self._forward, args=[server, client, stalled], daemon=True).start()
            self._forward(client, server, stalled)

    def _forward(self, source, target, stalled):
        with suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if self._trigger and self._trigger in data:
                    self.cut_off.set()
                if stalled.is_set() or self.cut_off.is_set() or self.is_dropping:
                    break
                target.sendall(data)
        if stalled.is_set() or self.cut_off.is_set():
            self._closed.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
