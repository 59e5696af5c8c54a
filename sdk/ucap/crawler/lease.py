"""The crawler's side of the lease protocol: what may be sent now, and what may be acknowledged. No I/O."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ucap.crawler.clock import uptime
from ucap.crawler.errors import Closed, Excluded, NoLease, StaleAttempt
from ucap.keys import PrivateKey, b64url_decode
from ucap.scopes import PolicySet
from ucap.signer import SIGNATURE_SECONDS, Signer
from ucap.urls import Target
from ucap.wire import Conduct, Identity, SyncReply


@dataclass(slots=True, eq=False)
class PendingSync:
    """A sync that is under way."""

    cursor: str | None
    started_at: float


@dataclass(slots=True, eq=False)
class Permit:
    """Leave to send one request."""

    target: Target
    signer: Signer
    issued: float  # on the portal's clock
    expires: int  # on the portal's clock
    deadline: float  # on the lease's clock


class Lease:
    """Thread-safe. A reply takes effect under one lock, so no check sees half of it."""

    identity: Identity
    _signer: Signer

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self.last_sync_error = ""  # why the last sync failed
        self.conduct = Conduct()
        self.paused = False
        self._clock = clock
        self._lock = threading.Lock()
        self._policies = PolicySet()
        self._in_flight: set[Permit] = set()
        self._closed = False
        self._deadline = float("-inf")
        self._last_expiry = 0
        self._offset = time.time() - clock()
        self._pending_sync: PendingSync | None = None
        self._cursor: str | None = None
        # Cursors that are applied but not yet sent, each with the attempts that must end first.
        self._unacknowledged: deque[tuple[str, set[Permit]]] = deque()

    def remaining(self) -> float:
        return max(0.0, self._deadline - self._clock())

    def allows(self, target: Target) -> bool:
        with self._lock:
            return not self._policies.covers(target) and self._clock() < self._deadline

    def require(self, target: Target) -> None:
        with self._lock:
            self._require(target)

    def issue_permit(self, target: Target) -> Permit:
        with self._lock:
            now = self._require(target)
            issued = now + self._offset
            expires = min(int(issued) + SIGNATURE_SECONDS, self._last_expiry)
            deadline = min(now + SIGNATURE_SECONDS - issued % 1, self._deadline)
            permit = Permit(target, self._signer, issued, expires, deadline)
            self._in_flight.add(permit)
            return permit

    def recheck(self, permit: Permit) -> None:
        with self._lock:
            if self._require(permit.target) >= permit.deadline or permit not in self._in_flight:
                raise StaleAttempt("This attempt has finished or its signature has expired. Prepare another.")

    def finish(self, permit: Permit) -> None:
        with self._lock:
            self._in_flight.discard(permit)

    def close(self) -> None:
        with self._lock:
            self._closed, self._deadline = True, float("-inf")

    def start_sync(self) -> PendingSync:
        with self._lock:
            now = self._clock()
            self._in_flight = {permit for permit in self._in_flight if permit.deadline > now}
            # No cursor is skipped: only by seeing it can a restored portal tell that it needs to reset us.
            if self._pending_sync is None and self._can_acknowledge():
                self._cursor = self._unacknowledged.popleft()[0]
            self._pending_sync = PendingSync(self._cursor, now)
            return self._pending_sync

    def apply(self, question: PendingSync, reply: SyncReply) -> None:
        with self._lock:
            if self._closed or question is not self._pending_sync:
                return
            self._pending_sync = None
            # The portal read its clock between our asking and now. Correct ours only as far as that proves.
            least_offset = reply.now.timestamp() - self._clock()
            self._offset = min(max(self._offset, least_offset), reply.now.timestamp() - question.started_at)
            if reply.reset:
                self._deadline = float("-inf")
                self._policies, self._cursor = PolicySet(), None
                self._unacknowledged.clear()
            self.paused = reply.paused
            self._apply_changes(reply)
            if reply.identity and not reply.more:
                self._set_identity(reply.identity)
                self.conduct = reply.conduct
                self._deadline = question.started_at + reply.lease_seconds
                self._last_expiry = int(self._deadline + least_offset)

    def has_unacknowledged_changes(self) -> bool:
        return bool(self._unacknowledged)

    def can_acknowledge(self) -> bool:
        with self._lock:
            return self._can_acknowledge()

    def _can_acknowledge(self) -> bool:
        now = self._clock()
        return bool(self._unacknowledged) and not any(
            permit.deadline > now for permit in self._unacknowledged[0][1] & self._in_flight
        )

    def _apply_changes(self, reply: SyncReply) -> None:
        for change in reply.changes:
            (self._policies.add if change.op == "add" else self._policies.remove)(change.policy, change.scope)
        # A pause comes as a new cursor without a change, and concerns every attempt.
        if not (reply.changes or (reply.paused and reply.cursor != self._cursor)):
            if not self._unacknowledged:
                self._cursor = reply.cursor
        elif not self._unacknowledged or self._unacknowledged[-1][0] != reply.cursor:
            affected = {
                permit for permit in self._in_flight if reply.paused or self._policies.covers(permit.target)
            }
            self._unacknowledged.append((reply.cursor, affected))

    def _set_identity(self, identity: Identity) -> None:
        key = PrivateKey(b64url_decode(identity.private_key))
        self.identity, self._signer = identity, Signer(key, identity.operator, identity.signature_agent)

    def _require(self, target: Target) -> float:
        if self._closed:
            raise Closed("The crawler is closed.")
        if (now := self._clock()) >= self._deadline:
            why = self.last_sync_error or ("The operator has paused its class." if self.paused else "")
            raise NoLease(f"The crawler holds no lease. {why}".rstrip())
        if self._policies.covers(target):
            raise Excluded(f"The site or the operator has excluded {target.origin}{target.path}.")
        return now
