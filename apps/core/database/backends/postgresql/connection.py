"""A psycopg connection that gives up on a server that has stopped answering.

A frozen server enforces no timeout, and its kernel still answers TCP keepalives. A fixed deadline would
also end migrations and sweeps. So a statement that stays silent is looked up from a second connection,
and goes on for as long as the server is working on it.
"""

import selectors
import threading
import time
from typing import Any, Self

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus

from apps.core.circuit_breaker import CircuitBreaker

# Few statements take longer, so few cost a second connection.
SILENCE_SECONDS = 2

_HAS_CITUS = "current_setting('citus.version', true) IS NOT NULL"
# A session that waits for its client, while the client waits for it, has lost its connection.
# But Citus reports a statement's wait for a worker node as one for the client.
_IS_WORKING = f"""
SELECT 1 FROM pg_stat_activity WHERE pid = %s AND (
    wait_event_type IS DISTINCT FROM 'Client'
    OR (state = 'active' AND wait_event = 'ClientRead' AND {_HAS_CITUS})
)
"""  # noqa: S608
# psycopg classes these as faults of the program. They are outages, for which callers get 503.
_OUTAGES = (
    errors.IdleInTransactionSessionTimeout,
    errors.InsufficientPrivilege,
    errors.ReadOnlySqlTransaction,
)


class NoAnswer(psycopg.OperationalError):
    pass


_breaker = CircuitBreaker(NoAnswer, lambda: NoAnswer("PostgreSQL has stopped answering"))
# Slow statements must not double the connections of a server that is already busy.
_one_check_at_a_time = threading.Lock()


def _classify_citus_error(error: psycopg.Error) -> psycopg.Error:
    """Return the right kind of error for one that Citus raised without a code.

    It does that for a duplicate key in COPY, and for a shard that has just moved or a node that has gone.
    """
    # The constraint's name is the only part of the message that is never translated.
    if error.diag.source_function == "ReportCopyError" and "_pkey" in (error.diag.message_primary or ""):
        return errors.UniqueViolation(str(error))
    return psycopg.OperationalError(str(error))


class WatchedConnection(psycopg.Connection[Any]):
    # The server's own number for the session. A pooler gives the client another.
    server_pid: int | None = None
    # How long to wait even for a server that is working, if there is a limit.
    longest_wait: float | None = None
    _parameters: dict[str, Any]
    _answered_at = 0.0
    _has_citus = False

    @classmethod
    def open(cls, parameters: dict[str, Any]) -> Self:
        with _breaker.attempt():
            connection = cls._connect(parameters)
            try:
                [(connection.server_pid, connection._has_citus)] = connection.execute(
                    f"SELECT pg_backend_pid(), {_HAS_CITUS}"
                )
            except psycopg.Error:
                connection.close()
                raise
        connection.longest_wait = None
        return connection

    @classmethod
    def _connect(cls, parameters: dict[str, Any]) -> Self:
        """Connect, allowing each statement only as long as connecting may take."""
        try:
            connection = cls.connect(**parameters, autocommit=True)
        except errors.ConnectionTimeout as error:
            raise NoAnswer(str(error)) from None
        connection._parameters = parameters
        connection.longest_wait = float(parameters["connect_timeout"]) or None
        return connection

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        """psycopg waits here for everything that it sends: statements, COPY, BEGIN and COMMIT."""
        try:
            result = super().wait(self._watch(gen), *args, **kwargs)
        except NoAnswer:
            self.pgconn.finish()
            raise
        except _OUTAGES as error:
            raise psycopg.OperationalError(str(error)) from error
        except errors.InternalError_ as error:
            if self._has_citus:
                raise _classify_citus_error(error) from error
            raise
        self._answered_at = time.monotonic()
        return result

    def answered_just_now(self) -> bool:
        """Whether the server answered within a second, and has not hung up since."""
        recent = time.monotonic() - self._answered_at < 1
        idle = self.pgconn.transaction_status == TransactionStatus.IDLE
        return recent and idle and not self._is_ready(selectors.EVENT_READ)

    def _watch(self, operation: Any) -> Any:
        """Relay psycopg's generator, which is resumed several times a second even if nothing is ready."""
        heard_at = checked_at = time.monotonic()
        try:
            awaited = next(operation)
            while True:
                ready = yield awaited
                now = time.monotonic()
                if ready:
                    heard_at = checked_at = now
                elif self.longest_wait and now - heard_at > self.longest_wait:
                    raise NoAnswer(f"PostgreSQL did not answer in {self.longest_wait:.0f} seconds")
                elif self.server_pid and now - checked_at > SILENCE_SECONDS:
                    # The answer may arrive while the server is being asked.
                    if not self._server_is_working() and not self._is_ready(awaited):
                        raise NoAnswer("PostgreSQL has stopped answering on this connection")
                    checked_at = time.monotonic()
                awaited = operation.send(ready)
        except StopIteration as finished:
            return finished.value

    def _server_is_working(self) -> bool:
        try:
            with _one_check_at_a_time, _breaker.attempt(), self._connect(self._parameters) as other:
                return other.execute(_IS_WORKING, [self.server_pid]).fetchone() is not None
        except NoAnswer:
            return False
        except psycopg.OperationalError:
            # A server that refuses connections, such as a full one, may still be at work.
            return True

    def _is_ready(self, events: int) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self.fileno(), events)
            return bool(selector.select(0))
