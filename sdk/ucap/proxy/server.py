"""Accepts clients' connections, and lets their requests finish when the proxy stops."""

import asyncio
import resource
from collections.abc import Callable
from contextlib import suppress

from ucap.addresses import is_loopback_host
from ucap.crawler.crawler import Crawler
from ucap.proxy.certificates import Authority
from ucap.proxy.connection import Connection
from ucap.proxy.dialer import Dialer
from ucap.proxy.metrics import Metrics
from ucap.proxy.pool import HTTP1_CONNECTIONS
from ucap.proxy.refusals import Refusal
from ucap.proxy.session import Session

MAX_CONNECTIONS = 10_000
BACKLOG = 4096
DRAIN_SECONDS = 20.0  # Leaves time to ship the records within the 30 s that Kubernetes allows.
_FILES_PER_CONNECTION = 2 + HTTP1_CONNECTIONS  # The client's socket, one for robots.txt, and the site's.


class Proxy:
    """What all connections share. The crawler must be running."""

    def __init__(
        self, crawler: Crawler, authority: Authority, dialer: Dialer, password: str | None = None
    ) -> None:
        self.crawler = crawler
        self.authority = authority
        self.dialer = dialer
        self.password = password
        self.is_stopping = False
        self.has_had_requests = False
        self.has_refused_password = False
        self._sessions: dict[asyncio.Task[None], Session] = {}
        self._server: asyncio.Server | None = None
        self.metrics = Metrics(self._sessions.__len__, self.get_lease_seconds)

    @property
    def sessions(self) -> list[Session]:
        return list(self._sessions.values())

    @property
    def is_full(self) -> bool:
        return len(self._sessions) > MAX_CONNECTIONS

    def get_lease_seconds(self) -> float:
        return self.crawler.instance().lease.remaining()

    async def listen(self, host: str, port: int) -> int:
        """Start accepting connections, and return the port."""
        check_listen_host(host, self.password)
        self._server = await asyncio.get_running_loop().create_server(
            lambda: _ClientConnection(self._start_session), host, port, backlog=BACKLOG
        )
        return int(self._server.sockets[0].getsockname()[1])

    async def stop(self, seconds: float = DRAIN_SECONDS) -> None:
        """Stop listening, and give the requests that have been sent this long to finish."""
        self.is_stopping = True
        if self._server:
            self._server.close()
        for session in self.sessions:
            session.stop()
        try:
            if self._sessions:
                await asyncio.wait(self._sessions, timeout=seconds)
        finally:
            for task in self._sessions:
                task.cancel()
            await asyncio.gather(*self._sessions, return_exceptions=True)

    def refuse_if_stopping(self) -> None:
        if self.is_stopping:
            raise Refusal("stopping", "The proxy is stopping.")

    def refuse_if_full(self) -> None:
        if self.is_full:
            raise Refusal("too_many_connections", f"The proxy has over {MAX_CONNECTIONS} connections.")

    def _start_session(self, client: Connection) -> None:
        session = Session(self, client)
        task = asyncio.create_task(session.serve())
        self._sessions[task] = session
        task.add_done_callback(self._sessions.pop)
        # A request that its client has given up on must not be sent when its turn comes.
        client.on_close = task.cancel


class _ClientConnection(Connection):
    def __init__(self, on_open: Callable[[Connection], None]) -> None:
        super().__init__()
        self._on_open = on_open

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._on_open(self)


def check_listen_host(host: str, password: str | None) -> None:
    if not password and not is_loopback_host(host):
        raise ValueError(
            f"Anyone who reaches {host} could crawl in your name. "
            "Set UCAP_PROXY_PASSWORD, or listen on loopback."
        )


def raise_open_file_limit() -> None:
    """Allow this process enough sockets. The usual limit of 1,024 would serve only 500 clients."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = (MAX_CONNECTIONS + BACKLOG) * _FILES_PER_CONNECTION
    with suppress(ValueError, OSError):
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
