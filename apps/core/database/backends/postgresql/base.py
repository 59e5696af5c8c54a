"""The PostgreSQL backend, with limits on how long the portal and the server wait for each other."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import psycopg
from django.core.signals import request_finished, request_started
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.postgresql import base
from django.db.backends.postgresql.psycopg_any import IsolationLevel
from django.dispatch import receiver

from apps.core.database.backends.postgresql.connection import WatchedConnection

# A server whose disk hangs still says that it is working. Callers do not wait longer than this anyway.
LONGEST_WAIT_IN_A_REQUEST = 30

SESSION_SETTINGS = {
    # A plan over many partitions looks costly enough to compile, which takes far longer than running it.
    "jit": "off",
    "lock_timeout": "10s",
    # The rest release the locks of a node that has frozen or disconnected.
    "idle_in_transaction_session_timeout": "30s",
    "tcp_keepalives_idle": "10s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "4",
    "tcp_user_timeout": "30s",
    # These exist only on Citus. Worker nodes get the planner hints and the permit that SET LOCAL gives.
    "citus.propagate_set_commands": "local",
    # Only one connection to each worker node is kept, and opening more costs more than they save.
    "citus.max_adaptive_executor_pool_size": "1",
    "citus.node_connection_timeout": "5s",
}
# A value that the operator has set for this connection, role or database is not overridden.
_APPLY_SETTINGS = """
SELECT set_config(name, wanted.value, false)
FROM unnest(%s::text[], %s::text[]) AS wanted(name, value) JOIN pg_settings USING (name)
WHERE source NOT IN ('client', 'user', 'database', 'database user')
"""
# Django's is written in Python, only to set the zone. The connection's is UTC already.
_TIME_LOADER: Any = psycopg.adapters.get_loader(
    psycopg.adapters.types["timestamptz"].oid, psycopg.pq.Format.TEXT
)


class DatabaseWrapper(base.DatabaseWrapper):
    longest_wait: float | None = None

    def get_new_connection(self, conn_params: dict[str, Any]) -> WatchedConnection:
        self._prepared_cursors: dict[str, Any] = {}
        self.isolation_level = IsolationLevel.READ_COMMITTED
        connection = WatchedConnection.open(conn_params)
        connection.longest_wait = self.longest_wait
        connection.execute(_APPLY_SETTINGS, [list(SESSION_SETTINGS), list(SESSION_SETTINGS.values())])
        return connection

    def limit_waiting(self, seconds: float | None) -> None:
        self.longest_wait = seconds
        if self.connection:
            self.connection.longest_wait = seconds

    def is_usable(self) -> bool:
        """Skip the round trip of Django's health check on a connection that has only just answered."""
        return bool(self.connection and self.connection.answered_just_now()) or super().is_usable()

    def prepared_cursor(self, sql: str) -> AbstractContextManager[Any]:
        """Return the cursor for this statement. It stays open, to keep the adapters that it looked up."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        if sql not in self._prepared_cursors:
            # Django's usual cursors bind values in the client, and so never prepare a statement.
            with self.wrap_database_errors:
                cursor: Any = psycopg.Cursor(self.connection)
            cursor.adapters.register_loader("timestamptz", _TIME_LOADER)
            self._prepared_cursors[sql] = self.make_cursor(cursor)
        return nullcontext(self._prepared_cursors[sql])


@receiver([request_started, request_finished])
def _limit_waiting_in_requests(signal: object, **details: Any) -> None:
    if isinstance(connection := connections[DEFAULT_DB_ALIAS], DatabaseWrapper):
        connection.limit_waiting(LONGEST_WAIT_IN_A_REQUEST if signal is request_started else None)
