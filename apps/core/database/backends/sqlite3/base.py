"""The SQLite backend, with cursors that close when their statement fails, and go before bulk writes."""

import re
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.db.backends.sqlite3 import base

from apps.core.database.bulk_writes import waiting_to_write

_is_write = re.compile(r"\s*(BEGIN|INSERT|UPDATE|DELETE)\b").match


class Cursor(base.SQLiteCursorWrapper):
    """Closes itself on an error, in the thread that owns the connection.

    Otherwise the traceback keeps the failed statement alive until the garbage collector resets it, in any
    thread. That waits for the owner, which may be waiting for that very thread's write lock. Django itself
    does not close the cursor of a failed BEGIN.
    """

    def execute(self, query: str, params: Any = None) -> Any:
        try:
            with self._announce(query):
                return super().execute(query, params)
        except BaseException:
            self.close()
            raise

    def executemany(self, query: str, param_list: Any) -> Any:
        try:
            with self._announce(query):
                return super().executemany(query, param_list)
        except BaseException:
            self.close()
            raise

    def _announce(self, query: str) -> AbstractContextManager[None]:
        # A transaction has held the write lock since it began.
        takes_lock = not self.connection.in_transaction and _is_write(query)
        return waiting_to_write() if takes_lock else nullcontext()


class DatabaseWrapper(base.DatabaseWrapper):
    def create_cursor(self, name: str | None = None) -> Any:
        return self.connection.cursor(factory=Cursor)

    def prepared_cursor(self, sql: str) -> Any:
        """Return an ordinary cursor, since `sqlite3` prepares and caches every statement."""
        return self.cursor()
