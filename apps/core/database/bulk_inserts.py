# ruff: noqa: S608  (the only names put into SQL here come from models)
"""Inserts thousands of rows in few statements, without making a model instance for each."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import Model

from apps.core.database import prepared

_SQLITE_INSERT_ROWS = 250


def copy_rows(model: type[Model], names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows of the named columns with PostgreSQL's COPY, which is quicker than `insert_rows`."""
    types = {field.column: str(field.db_type(connection)) for field in model._meta.concrete_fields}
    columns = ", ".join(f'"{name}"' for name in names)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN (FORMAT BINARY)"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        copy.set_types([types[name].partition("(")[0] for name in names])
        for row in rows:
            copy.write_row(row)


def insert_rows(
    model: type[Model], names: Sequence[str], rows: Sequence[Sequence[Any]], on_conflict: str = ""
) -> None:
    """Like `bulk_create`, for rows of the named columns' database values.

    In `on_conflict`, the row that is already stored is called `kept`.
    """
    if not rows:
        return
    columns = ", ".join(f'"{name}"' for name in names)
    head = f"INSERT INTO {model._meta.db_table} AS kept ({columns})"
    if connection.vendor == "postgresql":
        types = {field.column: field.db_type(connection) for field in model._meta.concrete_fields}
        arrays = ", ".join(f"%b::{types[name]}[]" for name in names)
        prepared.execute(
            f"{head} SELECT * FROM unnest({arrays}) {on_conflict}", list(map(list, zip(*rows, strict=True)))
        )
        return
    # `executemany` releases the GIL at each row, and waits milliseconds for it if another thread is busy.
    marks = f"({', '.join(['%s'] * len(names))})"
    for start in range(0, len(rows), _SQLITE_INSERT_ROWS):
        chunk = rows[start : start + _SQLITE_INSERT_ROWS]
        values = [value for row in chunk for value in row]
        prepared.execute(f"{head} VALUES {', '.join([marks] * len(chunk))} {on_conflict}", values)
