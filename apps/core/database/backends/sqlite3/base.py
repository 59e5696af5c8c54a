"""The SQLite backend, with cursors that close when their statement fails."""

from typing import Any

from django.db.backends.sqlite3 import base


class Cursor(base.SQLiteCursorWrapper):
    """Closes itself on an error, in the thread that owns the connection.

    Otherwise the traceback keeps the failed statement alive until the garbage collector resets it, in any
    thread. That waits for the owner, which may be waiting for that very thread's write lock. Django itself
    does not close the cursor of a failed BEGIN.
    """

    def execute(self, query: str, params: Any = None) -> Any:
        try:
            return super().execute(query, params)
        except BaseException:
            self.close()
            raise

    def executemany(self, query: str, param_list: Any) -> Any:
        try:
            return super().executemany(query, param_list)
        except BaseException:
            self.close()
            raise


class DatabaseWrapper(base.DatabaseWrapper):
    def create_cursor(self, name: str | None = None) -> Any:
        return self.connection.cursor(factory=Cursor)

    def prepared_cursor(self, sql: str) -> Any:
        """Return an ordinary cursor, since `sqlite3` prepares and caches every statement."""
        return self.cursor()
