"""A scripted stand-in for the portal's fleet API. Turns come from the portal's own code."""

import gzip
import json
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import parse_qs, urlsplit

import msgspec

from apps.crawlers.turns import allocation
from apps.crawlers.turns.memory_store import MemoryStore
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap.crawler.clock import uptime
from ucap.keys import PrivateKey, b64url_encode
from ucap.scopes import Scope
from ucap.turn_messages import TurnsReply, TurnsRequest
from ucap.wire import (
    MAX_BATCH_RECORDS,
    Action,
    AgentForm,
    Change,
    Conduct,
    Identity,
    IngestReply,
    RecordLine,
    SyncReply,
    SyncRequest,
)

OPERATOR = "https://bots.example.net"
TOKEN = "fleet-token"
USER_AGENT = "ExampleBot/1.0 (+https://bots.example.net/bot)"


def problem(status, code, **headers):
    return status, headers, json.dumps({"code": code, "detail": f"The detail of {code}."}).encode()


class Fleet(Server):
    def __init__(self, ssl_context=None):
        super().__init__(ssl_context)
        self.key = PrivateKey.generate()
        self.classes = {TOKEN: "search"}
        self.lease_seconds, self.poll_after, self.page_size = 300, 0.02, 100
        self.clock_ahead = timedelta()
        self.conduct = Conduct()
        self._store_age = 0
        self.history, self.changes = "first", []
        self.syncs, self.releases, self.batches = [], [], []
        self.turn_calls, self.turns, self.before_turns = [], MemoryStore(self._read_clock), lambda: None
        self._store_age = 100  # so that limits need not wait for turns that it might have lost
        self.shares_pauses = True
        # Each may return a response to send instead. `after_records` runs once the batch is stored.
        self.before_sync = self.before_records = self.after_records = self.before_release = lambda: None

    @property
    def cursor(self):
        return f"{self.history}:{len(self.changes)}"

    @property
    def records(self):
        return [record for _, _, records in self.batches for record in records]

    def exclude(self, origin, path="/"):
        self.changes.append(
            change := Change("add", len(self.changes), Scope.parse("path_prefix", origin, path))
        )
        return change

    def limit(self, origin, requests_per_minute, path="/"):
        scope = Scope.parse("path_prefix", origin, path)
        self.changes.append(
            change := Change("add", len(self.changes), scope, Action.LIMIT, requests_per_minute)
        )
        return change

    def revoke(self, change):
        self.changes.append(Change("remove", change.policy, change.scope))

    def promise(self, **conduct):
        self.conduct = Conduct(USER_AGENT, "ExampleBot", **conduct)

    def wait_for_syncs(self, count=3):
        goal = len(self.syncs) + count
        eventually(lambda: len(self.syncs) >= goal)

    def acknowledged(self):
        return self.syncs[-1].cursor == self.cursor

    def respond(self, request):
        crawler_class = self.classes.get(request.headers["Authorization"].removeprefix("Bearer "), "")
        if crawler_class == "":
            return problem(401, "invalid_token")
        if request.target == "/fleet/v1/sync":
            return self.before_sync() or self._sync(request, crawler_class)
        if request.target == "/fleet/v1/turns":
            return self.before_turns() or self._reserve_turns(request, crawler_class)
        if request.target == "/fleet/v1/records":
            return self.before_records() or self._ingest(request, crawler_class)
        self.before_release()
        url = urlsplit(request.target)
        self.releases.append((url.path.removeprefix("/fleet/v1/instances/"), parse_qs(url.query)))
        return 204, {}, b""

    def _sync(self, request, crawler_class):
        sync = msgspec.json.decode(request.body, type=SyncRequest)
        self.syncs.append(sync)
        history, _, position = (sync.cursor or f"{self.history}:0").partition(":")
        reset = history != self.history
        start, changes = 0 if reset else int(position), list(self.changes)
        page = changes[start : start + self.page_size]
        more = start + len(page) < len(changes)
        identity = Identity(OPERATOR, AgentForm.DICTIONARY, b64url_encode(self.key.seed), crawler_class)
        pauses, pause_cursor = self.turns.list_pauses(crawler_class, sync.pause_cursor or "")
        reply = SyncReply(
            pauses=pauses,
            pause_cursor=pause_cursor,
            cursor=f"{self.history}:{start + len(page)}",
            reset=reset,
            changes=page,
            more=more,
            lease_seconds=0 if more else self.lease_seconds,
            poll_after=self.poll_after,
            now=datetime.now(UTC) + self.clock_ahead,
            identity=None if more else identity,
            conduct=self.conduct,
        )
        return 200, {}, msgspec.json.encode(reply)

    def _read_clock(self):
        return uptime() + self._store_age

    def _reserve_turns(self, request, crawler_class):
        self.turn_calls.append(call := msgspec.json.decode(request.body, type=TurnsRequest))
        self.turns.add_pauses(crawler_class, call.pauses if self.shares_pauses else [])
        grants, epoch = self.turns.reserve([], partial(allocation.allocate, crawler_class, call))
        return 200, {}, msgspec.json.encode(TurnsReply(grants, epoch, allocation.VALID_SECONDS, 1))

    def _ingest(self, request, crawler_class):
        records = msgspec.json.Decoder(RecordLine).decode_lines(gzip.decompress(request.body))
        if len(records) > MAX_BATCH_RECORDS:
            return problem(413, "too_large")
        self.batches.append((crawler_class, request.headers["Idempotency-Key"], records))
        return self.after_records() or (200, {}, msgspec.json.encode(IngestReply(len(records), [])))
