"""Tables that the database itself refuses to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.db import connection, transaction

from apps.core.models import AppendOnly, ChangePermit

_NO_PERMIT = f"NOT EXISTS (SELECT 1 FROM {ChangePermit._meta.db_table})"  # noqa: S608

_POSTGRESQL_FUNCTION = f"""
CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF {_NO_PERMIT} THEN
        RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
    END IF;
    RETURN CASE WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END;
END $$
"""


@contextmanager
def permit_changes() -> Iterator[None]:
    """Allow changes to append-only tables in a transaction, for retention and audited redaction.

    The permit is never committed, so no other transaction can see it.
    """
    with transaction.atomic():
        permit = ChangePermit.objects.create()
        yield
        permit.delete()


def install_triggers(**signal: Any) -> None:
    """Create any missing triggers. This follows each `migrate`, as SQLite drops those of an altered table."""
    existing = connection.introspection.table_names()
    with connection.cursor() as cursor:
        for model in apps.get_models():
            table = model._meta.db_table
            if not issubclass(model, AppendOnly) or table not in existing:
                continue
            if connection.vendor == "sqlite":
                for operation in ("UPDATE", "DELETE"):
                    cursor.execute(
                        f"CREATE TRIGGER IF NOT EXISTS {table}_{operation} BEFORE {operation} ON {table} "
                        f"WHEN {_NO_PERMIT} BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
                    )
                continue
            # Look first: replacing a trigger would block ingest each time that a node starts.
            cursor.execute("SELECT 1 FROM pg_trigger WHERE tgname = %s", [f"{table}_rows"])
            if cursor.fetchone() is None:
                cursor.execute(
                    f"{_POSTGRESQL_FUNCTION};"
                    f"CREATE TRIGGER {table}_rows BEFORE UPDATE OR DELETE ON {table} "
                    "FOR EACH ROW EXECUTE FUNCTION refuse_change();"
                    f"CREATE TRIGGER {table}_truncate BEFORE TRUNCATE ON {table} "
                    "EXECUTE FUNCTION refuse_change()"
                )
