"""The server's threads. Each kind of call has a pool of its own, so that no kind can starve another."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from apps.core.http.routes import FLEET_API

T = TypeVar("T")


class PoolBusyError(Exception):
    """No thread became free in time."""


class Pool:
    """Threads that clients get in rotation. Use it only from the event loop, where waiting calls stay."""

    def __init__(self, name: str, threads: int, *, per_client: int | None = None, max_wait: float) -> None:
        self.name, self.threads, self.max_wait = name, threads, max_wait
        self._per_client = per_client or threads
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=name)
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def run(self, client: str, work: Callable[[], T], *, may_refuse: bool = True) -> T:
        """Run `work` in a thread. Raises `PoolBusyError` after `max_wait` seconds without one."""
        if self._has_room_for(client):
            self._running[client] += 1
        else:
            await self._wait_for_thread(client, self.max_wait if may_refuse else None)
        try:
            return await asyncio.wrap_future(self._executor.submit(work))
        finally:
            self._release(client)

    def _has_room_for(self, client: str) -> bool:
        return self._running[client] < self._per_client and self._running.total() < self.threads

    async def _wait_for_thread(self, client: str, timeout: float | None) -> None:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(client, deque()).append(granted)
        await asyncio.wait([granted], timeout=timeout)
        if not granted.done():
            self._waiting[client].remove(granted)
            if not self._waiting[client]:
                del self._waiting[client]
            raise PoolBusyError

    def _release(self, client: str) -> None:
        """Pass the thread to the first waiting client that may have it, which then goes to the back."""
        self._running[client] -= 1
        if not self._running[client]:
            del self._running[client]
        if (successor := next(filter(self._has_room_for, self._waiting), None)) is not None:
            queue = self._waiting.pop(successor)
            self._running[successor] += 1
            queue.popleft().set_result(None)
            if queue:
                self._waiting[successor] = queue


# Each thread holds a database connection, and more of them only queue for the interpreter.
SITE = Pool("site", 6, per_client=4, max_wait=5)
# A large body holds its thread while it arrives. Log checks leave one of these for other large bodies.
UPLOADS = Pool("uploads", 5, per_client=3, max_wait=5)
# A whole fleet may be behind one address.
SYNC = Pool("sync", 3, max_wait=10)
RECORDS = Pool("records", 3, max_wait=10)
MONITORING = Pool("monitoring", 2, max_wait=5)
# Apart from the other probes, which wait for the database.
LIVENESS = Pool("liveness", 1, max_wait=5)
POOLS = (SITE, UPLOADS, SYNC, RECORDS, MONITORING, LIVENESS)

_BY_PATH = {
    "/healthz": LIVENESS,
    "/readyz": MONITORING,
    "/metrics": MONITORING,
    f"/{FLEET_API}records": RECORDS,
}


def choose_pool(path: str, *, body_has_arrived: bool) -> Pool:
    """Return the pool that serves a request."""
    if pool := _BY_PATH.get(path):
        return pool
    if path.startswith(FLEET_API, 1):
        return SYNC
    return SITE if body_has_arrived else UPLOADS
