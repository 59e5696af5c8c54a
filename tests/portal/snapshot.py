"""Saves and restores the database's rows, so that many tests can start from one costly scene."""

from django.apps import apps
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.db import connection

from apps.core.database.append_only import permit_changes
from apps.core.models import ChangePermit, HashKey

# These are filled once, when the database is migrated, or by `permit_changes` itself.
KEPT_MODELS = (ChangePermit, HashKey, ContentType, Permission)


def _list_tables():
    return [
        model._meta.db_table
        for model in apps.get_models(include_auto_created=True)
        if model not in KEPT_MODELS
    ]


def delete_all_rows():
    """Empty every table that a test can fill. Call it inside `permit_changes`."""
    with connection.cursor() as cursor:
        for table in _list_tables():
            cursor.execute(f"DELETE FROM {table}")


class Snapshot:
    """The rows that the database held when this was created."""

    def __init__(self):
        self._rows = {}
        with connection.cursor() as cursor:
            for table in _list_tables():
                cursor.execute(f"SELECT * FROM {table}")
                self._rows[table] = cursor.fetchall()

    def restore(self):
        """Replace the database's rows with the saved ones."""
        with permit_changes(), connection.cursor() as cursor:
            delete_all_rows()
            for table, rows in self._rows.items():
                for row in rows:
                    cursor.execute(f"INSERT INTO {table} VALUES ({', '.join(['%s'] * len(row))})", row)
