"""Those who use the portal while it is being broken."""

import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from uuid import uuid4

import httpx

from tests.support.services import Service
from ucap_portal.demo.websites import Website


class CrawlerProcess(Service):
    """Started again, it goes on from the first page that it had not finished.

    It reaches the portal through its own relay.
    """

    def __init__(self, deployment, fleet_token, origin, name, skew, relay):
        self.name, self.skew, self.said, self.next_page = name, skew, [], 0
        spool = deployment.folder / f"spool-{name}"
        self.relay = relay
        self._arguments = [
            f"https://localhost:{relay.port}",
            fleet_token,
            spool,
            deployment.roots,
            origin,
            name,
        ]
        super().__init__([], stdout=subprocess.PIPE, text=True)

    def start(self):
        script = Path(__file__).with_name("crawl.py")
        self.command = [sys.executable, script, *self._arguments, str(self.next_page), str(self.skew)]
        super().start()
        self._listener = threading.Thread(target=self._listen, args=[self.process.stdout], daemon=True)
        self._listener.start()

    def stop(self, how=None):
        super().stop(how)
        self._listener.join()

    def events(self, kind):
        return [event for event in self.said if event["event"] == kind]

    def _listen(self, lines):
        with lines:
            for event in map(json.loads, lines):
                self.said.append(event)
                if event["event"] == "done":
                    self.next_page = event["number"] + 1


class Receiver(Website):
    """Takes webhook messages, and keeps one for each id."""

    def __init__(self, authority, host):
        super().__init__(authority, host)
        self.RequestHandlerClass, self.messages = self.Handler, {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(length := int(self.headers["Content-Length"]))
            if len(body) == length:
                self.server.messages[self.headers["webhook-id"]] = body.decode()
                self.send_response(204)
                self.end_headers()

        def log_message(self, *arguments):
            pass


@dataclass
class Exclusion:
    section: str
    asked_at: float
    uuid: str
    seen_active_at: float | None = None


class Administrator:
    """Reports and excludes once a second each, and repeats a call with its key until it is answered."""

    def __init__(self, site, cited):
        self.site, self._cited = site, cited
        self.reports, self.exclusions, self.refusals = [], [], []
        self._stopping = threading.Event()

    def run_in(self, threads):
        steps = {self._report: 1, self._exclude: 1, self.watch: 0.1, self._browse: 0.5}
        return [threads.submit(self._repeat, step, pause) for step, pause in steps.items()]

    def stop(self):
        self._stopping.set()

    def watch(self):
        """Whether all exclusions are active."""
        waiting = [exclusion for exclusion in self.exclusions if exclusion.seen_active_at is None]
        for exclusion in waiting:
            reply = self._call(self.site.get, f"/exclusions/{exclusion.uuid}")
            if not reply or reply.json()["status"] != "active":
                return False
            exclusion.seen_active_at = time.monotonic()
        return True

    def _repeat(self, step, pause):
        while not self._stopping.wait(pause):
            step()

    def _report(self):
        body = {"request_uuids": [self._cited], "type": "other", "report_message": str(uuid4())}
        self.reports.append(self._write("/abuse-reports", body)["report_uuid"])

    def _exclude(self):
        section = f"/{int(now := time.monotonic())}"
        body = {"origin": self.site.origin, "scope": {"type": "path_prefix", "path": section}}
        self.exclusions.append(Exclusion(section, now, self._write("/exclusions", body)["exclusion_uuid"]))

    def _browse(self):
        for path in ("/bot", "/.well-known/ucap"):
            self._call(self.site.http.get, path)

    def _write(self, path, body):
        """Few answers are really lost on their way back, so some first ones are thrown away."""
        key, deadline = str(uuid4()), time.monotonic() + 120
        if len(self.reports) % 3 == 0:
            self._call(self.site.post, path, body, key=key)
        while not (reply := self._call(self.site.post, path, body, key=key)):
            assert time.monotonic() < deadline, self.refusals[-1]
            time.sleep(0.3)
        return reply.json()

    def _call(self, call, *arguments, **options):
        try:
            reply = call(*arguments, **options)
        except httpx.TransportError as error:
            self.refusals.append((repr(error), False, False))
            return None
        if reply.is_success:
            return reply
        # A page says it as a page.
        explained = reply.headers["Content-Type"] == "application/problem+json" or reply.url.path == "/bot"
        self.refusals.append((reply.status_code, explained, "Retry-After" in reply.headers))
        return None
