"""The crawler's side of the lease protocol: what may be sent now, and what may be acknowledged. No I/O."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ucap.crawler.clock import uptime
from ucap.crawler.errors import Closed, Excluded, NoLease, StaleAttempt
from ucap.keys import PrivateKey, b64url_decode
from ucap.scopes import Limit, PolicySet
from ucap.signer import SIGNATURE_SECONDS, Signer
from ucap.urls import Target
from ucap.wire import Change, Conduct, Identity, SyncReply


@dataclass(slots=True, eq=False)
class PendingSync:
    """A sync request that has no reply yet."""

    cursor: str | None
    started_at: float


@dataclass(slots=True, eq=False)
class Permit:
    """Permission to send one request."""

    target: Target
    signer: Signer
    issued: float  # on the portal's clock
    expires: int  # on the portal's clock
    deadline: float  # on the lease's clock
    job: str | None = None


class Lease:
    """The policies, key and deadline that the portal last sent.

    Thread-safe: a reply is applied under one lock, so no check sees half of it.
    """

    _signer: Signer

    def __init__(self, clock: Callable[[], float] = uptime) -> None:
        self.last_sync_error = ""
        self.conduct = Conduct()
        self.paused = False
        self._identity: Identity | None = None
        self._clock = clock
        self._lock = threading.Lock()
        self._policies = PolicySet()
        self._blocked_jobs: dict[int, str] = {}
        self._in_flight: set[Permit] = set()
        self._closed = False
        self._deadline = float("-inf")
        self._last_expiry = 0
        self._offset = time.time() - clock()
        self._pending_sync: PendingSync | None = None
        self._cursor: str | None = None
        # Cursors that are applied but not yet sent, each with the attempts that must end first.
        self._unacknowledged: deque[tuple[str, set[Permit]]] = deque()

    @property
    def crawler_class(self) -> str | None:
        """The class's name, if the portal has given it."""
        return self._identity.crawler_class if self._identity else None

    def remaining(self) -> float:
        """Return the seconds until the lease expires."""
        return max(0.0, self._deadline - self._clock())

    def allows(self, target: Target, job: str | None = None) -> bool:
        with self._lock:
            return not self._is_denied(target, job) and self._clock() < self._deadline

    def list_limits(self, target: Target) -> list[Limit]:
        """Return the limits that cover the target now."""
        with self._lock:
            return self._policies.list_limits(target)

    def require(self, target: Target, job: str | None = None) -> None:
        """Raise `Excluded` or `NoLease` unless the target may be requested now."""
        with self._lock:
            self._require(target, job)

    def issue_permit(self, target: Target, job: str | None = None) -> Permit:
        """Check the target, and count its request as in flight until `finish` is called."""
        with self._lock:
            now = self._require(target, job)
            issued = now + self._offset
            expires = min(int(issued) + SIGNATURE_SECONDS, self._last_expiry)
            deadline = min(now + SIGNATURE_SECONDS - issued % 1, self._deadline)
            permit = Permit(target, self._signer, issued, expires, deadline, job)
            self._in_flight.add(permit)
            return permit

    def recheck(self, permit: Permit) -> None:
        """Repeat the permit's check, and raise `StaleAttempt` if it has finished or expired."""
        with self._lock:
            if self._require(permit.target, permit.job) >= permit.deadline or permit not in self._in_flight:
                raise StaleAttempt("This attempt has finished or its signature has expired. Prepare another.")

    def finish(self, permit: Permit) -> None:
        with self._lock:
            self._in_flight.discard(permit)

    def close(self) -> None:
        with self._lock:
            self._closed, self._deadline = True, float("-inf")

    def start_sync(self) -> PendingSync:
        """Begin a sync, with the next cursor that may be acknowledged. It replaces any pending sync."""
        with self._lock:
            now = self._clock()
            self._in_flight = {permit for permit in self._in_flight if permit.deadline > now}
            # No cursor is skipped, because a portal restored from a backup detects that by an unknown one.
            if self._pending_sync is None and self._can_acknowledge():
                self._cursor = self._unacknowledged.popleft()[0]
            self._pending_sync = PendingSync(self._cursor, now)
            return self._pending_sync

    def apply(self, sync: PendingSync, reply: SyncReply) -> None:
        """Apply the portal's reply, unless a later sync has been started."""
        with self._lock:
            if self._closed or sync is not self._pending_sync:
                return
            self._pending_sync = None
            # The portal read its clock during this sync. Correct the offset only if it is outside that range.
            least_offset = reply.now.timestamp() - self._clock()
            self._offset = min(max(self._offset, least_offset), reply.now.timestamp() - sync.started_at)
            if reply.reset:
                self._deadline = float("-inf")
                self._policies, self._cursor = PolicySet(), None
                self._blocked_jobs.clear()
                self._unacknowledged.clear()
            self.paused = reply.paused
            self._apply_changes(reply)
            if reply.identity and not reply.more:
                self._set_identity(reply.identity)
                self.conduct = reply.conduct
                self._deadline = sync.started_at + reply.lease_seconds
                self._last_expiry = int(self._deadline + least_offset)

    def has_unacknowledged_changes(self) -> bool:
        return bool(self._unacknowledged)

    def can_acknowledge(self) -> bool:
        """Return whether the oldest unacknowledged change has no affected request still in flight."""
        with self._lock:
            return self._can_acknowledge()

    def _can_acknowledge(self) -> bool:
        now = self._clock()
        return bool(self._unacknowledged) and not any(
            permit.deadline > now for permit in self._unacknowledged[0][1] & self._in_flight
        )

    def _apply_changes(self, reply: SyncReply) -> None:
        for change in reply.changes:
            self._apply_change(change)
        # A pause comes as a new cursor without a change, and concerns every attempt.
        if not (reply.changes or (reply.paused and reply.cursor != self._cursor)):
            if not self._unacknowledged:
                self._cursor = reply.cursor
        elif not self._unacknowledged or self._unacknowledged[-1][0] != reply.cursor:
            changed = {change.policy for change in reply.changes}
            affected = {
                permit
                for permit in self._in_flight
                if reply.paused
                or self._is_denied(permit.target, permit.job)
                or any(limit.policy in changed for limit in self._policies.list_limits(permit.target))
            }
            self._unacknowledged.append((reply.cursor, affected))

    def _apply_change(self, change: Change) -> None:
        if change.scope and change.op == "add":
            self._policies.add(change.policy, change.scope, change.requests_per_minute)
        elif change.scope:
            self._policies.remove(change.policy, change.scope)
        elif change.job and change.op == "add":
            self._blocked_jobs[change.policy] = change.job
        else:
            self._blocked_jobs.pop(change.policy, None)

    def _is_denied(self, target: Target, job: str | None) -> bool:
        return job in self._blocked_jobs.values() or self._policies.covers(target)

    def _set_identity(self, identity: Identity) -> None:
        if identity != self._identity:
            key = PrivateKey(b64url_decode(identity.private_key))
            self._identity, self._signer = identity, Signer(key, identity.operator, identity.signature_agent)

    def _require(self, target: Target, job: str | None) -> float:
        if self._closed:
            raise Closed("The crawler is closed.")
        if (now := self._clock()) >= self._deadline:
            reason = self.last_sync_error or ("The operator has paused its class." if self.paused else "")
            raise NoLease(f"The crawler holds no lease. {reason}".rstrip())
        if job in self._blocked_jobs.values():
            raise Excluded(f"The operator has blocked the job {job!r}.")
        if self._policies.covers(target):
            raise Excluded(f"The site or the operator has excluded {target.origin}{target.path}.")
        return now
