"""Tables that the database itself refuses to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.apps import apps
from django.db import connection, transaction

from apps.core.models import AppendOnly, ChangePermit

_NO_PERMIT = f"NOT EXISTS (SELECT 1 FROM {ChangePermit._meta.db_table})"  # noqa: S608
# A Citus worker node cannot see the permit's row, but is sent the transaction's settings.
_PERMIT_SETTING = "ucap.changes_permitted"
_NO_PERMIT_SETTING = f"current_setting('{_PERMIT_SETTING}', true) IS DISTINCT FROM 'on'"

_POSTGRESQL_FUNCTION = """
CREATE OR REPLACE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF {refused} THEN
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
        _set_permit_setting(True)
        yield
        permit.delete()
        _set_permit_setting(ChangePermit.objects.exists())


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
                _replace_triggers(table, "refuse_change", _NO_PERMIT)


def install_distributed_triggers(table: str) -> None:
    """Replace a table's triggers with ones that also work on the worker nodes of a Citus cluster."""
    _replace_triggers(table, "refuse_distributed_change", _NO_PERMIT_SETTING)


@transaction.atomic
def _replace_triggers(table: str, function: str, refused: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_POSTGRESQL_FUNCTION.format(name=function, refused=refused))
        cursor.execute(
            f"CREATE OR REPLACE TRIGGER {table}_rows BEFORE UPDATE OR DELETE ON {table} "
            f"FOR EACH ROW EXECUTE FUNCTION {function}()"
        )
        cursor.execute(
            f"CREATE OR REPLACE TRIGGER {table}_truncate BEFORE TRUNCATE ON {table} "
            f"EXECUTE FUNCTION {function}()"
        )


def _set_permit_setting(permitted: bool) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL {_PERMIT_SETTING} = {'on' if permitted else 'off'}")
