# ruff: noqa: S608  (the only names put into SQL here come from models)
"""The few queries that every call makes, written out once and prepared.

Building a query in the ORM, and planning it over a month of partitions, each cost more than running it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models import Model
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)

SHORT_LIST = 6


class Instances(Generic[M]):
    """Turns rows of `columns` into a model's instances, without its constructor's signals and defaults."""

    def __init__(self, model: type[M]) -> None:
        self._model = model
        self._fields = list(model._meta.concrete_fields)
        self._names = [field.attname for field in self._fields]
        self.columns = ", ".join(f'"{field.column}"' for field in self._fields)

    def __call__(self, rows: Iterable[Sequence[Any]]) -> list[M]:
        connection, instances = connections[DEFAULT_DB_ALIAS], []
        for row in rows:
            instance = self._model.__new__(self._model)
            values = instance.__dict__
            values.update(zip(self._names, row, strict=True))
            for name, column, convert in self._converters:
                values[name] = convert(values[name], column, connection)
            state = instance._state = ModelState()
            state.db, state.adding = DEFAULT_DB_ALIAS, False
            instances.append(instance)
        return instances

    @cached_property
    def _converters(self) -> list[tuple[str, Any, Any]]:
        connection = connections[DEFAULT_DB_ALIAS]
        columns: list[Any] = [field.get_col(self._model._meta.db_table) for field in self._fields]
        return [
            (name, column, convert)
            for name, column in zip(self._names, columns, strict=True)
            for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
        ]


class RowsBy(Generic[M]):
    """`RowsBy(Claim, "site")(keys)` is `list(Claim.objects.filter(site__in=keys))`."""

    def __init__(self, model: type[M], field: str) -> None:
        self._instances = Instances(model)
        self._key = next(each for each in model._meta.concrete_fields if each.name == field)
        table = model._meta.db_table
        self._select = f'SELECT {self._instances.columns} FROM {table} WHERE "{self._key.column}"'

    def __call__(self, values: Collection[Any]) -> list[M]:
        if not values:
            return []
        connection = connections[DEFAULT_DB_ALIAS]
        keys = [self._key.get_db_prep_value(value, connection) for value in values]
        with _cursor() as cursor:
            # PostgreSQL keeps its plan for a list of known length, but plans an array anew each time.
            if len(keys) <= SHORT_LIST:
                cursor.execute(f"{self._select} IN ({', '.join(['%s'] * len(keys))})", keys)
            elif connection.vendor == "postgresql":
                # The planner expects each partition to match every key, and so would read them all whole.
                with transaction.atomic(savepoint=False):
                    cursor.execute("SET LOCAL enable_seqscan = off")
                    cursor.execute(f"{self._select} = ANY(%s)", [keys])
            else:
                cursor.execute(
                    f"{self._select} IN (SELECT value FROM json_each(%s))",
                    [msgspec.json.encode(keys).decode()],
                )
            return self._instances(cursor.fetchall())


def insert(row: Model) -> None:
    """Like `save` for a new row whose automatic id nobody needs."""
    connection = connections[DEFAULT_DB_ALIAS]
    fields = [field for field in row._meta.concrete_fields if not field.primary_key]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    with _cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {row._meta.db_table} ({columns}) VALUES ({marks})",
            [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields],
        )


def execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        with _cursor() as cursor:
            cursor.executemany(sql, rows)


@contextmanager
def _cursor() -> Iterator[Any]:
    """Django's own cursors bind values in the client, and so never prepare a statement."""
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            yield cursor
        return
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        yield CursorWrapper(cursor, connection)
