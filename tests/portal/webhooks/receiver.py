import json
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.support.clients import ok
from tests.support.waiting import eventually
from ucap_portal.demo.websites import Website


class Message(NamedTuple):
    path: str
    headers: dict
    body: bytes

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(Website):
    """A real HTTPS server for webhooks. `reply(path)` gives each answer."""

    def __init__(self, authority, host):
        super().__init__(authority, host)
        self.RequestHandlerClass = _Handler
        self.messages, self.reply = [], lambda path: (204, {}, b"")

    def subscribe(self, site, path="/hook", **fields):
        """Returns the webhook's path in the API, and its secret."""
        made = ok(site.post("/webhooks", {"url": self.origin + path, **fields}), 201)
        return f"/webhooks/{made['webhook_uuid']}", made["secret"]

    def types(self, path="/hook"):
        return [json.loads(message.body)["type"] for message in self.messages if message.path == path]

    def wait_for(self, event, path="/hook"):
        eventually(lambda: event in self.types(path))
        return [message for message in self.messages if message.path == path][self.types(path).index(event)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.messages.append(Message(self.path, dict(self.headers), body))
        status, headers, body = self.server.reply(self.path)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
