"""The PostgreSQL backend, with limits on how long the portal and the server wait for each other."""

from typing import Any

from django.core.signals import request_finished, request_started
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.postgresql import base
from django.db.backends.postgresql.psycopg_any import IsolationLevel
from django.dispatch import receiver

from apps.core.backends.postgresql.connection import WatchedConnection

# A server whose disk hangs still says that it is working. Callers do not wait longer than this anyway.
LONGEST_WAIT_IN_A_REQUEST = 30

SESSION_SETTINGS = {
    # A plan over many partitions looks dear enough to compile, which takes far longer than running it.
    "jit": "off",
    "lock_timeout": "10s",
    # The rest release the locks of a node that has frozen or vanished.
    "idle_in_transaction_session_timeout": "30s",
    "tcp_keepalives_idle": "10s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "4",
    "tcp_user_timeout": "30s",
}
# What the operator has set for this connection, role or database stands.
_APPLY_SETTINGS = """
SELECT set_config(name, wanted.value, false)
FROM unnest(%s::text[], %s::text[]) AS wanted(name, value) JOIN pg_settings USING (name)
WHERE source NOT IN ('client', 'user', 'database', 'database user')
"""


class DatabaseWrapper(base.DatabaseWrapper):
    longest_wait: float | None = None

    def get_new_connection(self, conn_params: dict[str, Any]) -> WatchedConnection:
        self.isolation_level = IsolationLevel.READ_COMMITTED
        connection = WatchedConnection.open(conn_params)
        connection.longest_wait = self.longest_wait
        connection.execute(_APPLY_SETTINGS, [list(SESSION_SETTINGS), list(SESSION_SETTINGS.values())])
        return connection

    def limit_waiting(self, seconds: float | None) -> None:
        self.longest_wait = seconds
        if self.connection:
            self.connection.longest_wait = seconds

    def prepared_cursor(self) -> Any:
        """Return a cursor that binds values on the server. Django's usual ones never prepare a statement."""
        self.close_if_health_check_failed()
        self.ensure_connection()
        with self.wrap_database_errors:
            return self.make_cursor(base.ServerBindingCursor(self.connection))


@receiver([request_started, request_finished])
def _limit_waiting_in_requests(signal: object, **details: Any) -> None:
    if isinstance(connection := connections[DEFAULT_DB_ALIAS], DatabaseWrapper):
        connection.limit_waiting(LONGEST_WAIT_IN_A_REQUEST if signal is request_started else None)
