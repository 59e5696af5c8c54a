# ruff: noqa: S608  (the only names put into SQL here come from models)
"""The few queries that every call makes, written out once and prepared.

Building a query in the ORM, and planning it over a month of partitions, each cost more than running it.
"""

import select
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

import msgspec
import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models import Field, Model
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)

SHORT_LIST = 6
# A connection that answered this lately, and has not been hung up on since, is not asked if it still works.
_TRUSTED_SECONDS = 1
# Django's is written in Python, only to set the zone. The connection's is UTC already.
_TIME_LOADER: Any = psycopg.adapters.get_loader(
    psycopg.adapters.types["timestamptz"].oid, psycopg.pq.Format.TEXT
)


class Instances(Generic[M]):
    """Turns rows of `columns` into a model's instances, without its constructor's signals and defaults."""

    def __init__(self, model: type[M]) -> None:
        self._model = model
        self._fields = list(model._meta.concrete_fields)
        self._names = [field.attname for field in self._fields]
        self.columns = ", ".join(f'"{field.column}"' for field in self._fields)

    def __call__(self, rows: Iterable[Sequence[Any]], connection: Any = None) -> list[M]:
        connection, instances = connection or connections[DEFAULT_DB_ALIAS], []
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
        # PostgreSQL keeps its plan for a list of known length, but plans an array anew each time.
        self._by_length = {
            length: f"{self._select} IN ({', '.join(['%s'] * length)})" for length in range(1, SHORT_LIST + 1)
        }

    def __call__(self, values: Collection[Any]) -> list[M]:
        if not values:
            return []
        connection = connections[DEFAULT_DB_ALIAS]
        keys = [self._key.get_db_prep_value(value, connection) for value in values]
        if len(keys) <= SHORT_LIST:
            return self._instances(run(self._by_length[len(keys)], keys, connection).fetchall(), connection)
        with _cursor() as cursor:
            if connection.vendor == "postgresql":
                # The planner expects each partition to match every key, and so would read them all whole.
                with transaction.atomic(savepoint=False):
                    cursor.execute("SET LOCAL enable_seqscan = off")
                    cursor.execute(f"{self._select} = ANY(%s)", [keys])
            else:
                cursor.execute(
                    f"{self._select} IN (SELECT value FROM json_each(%s))",
                    [msgspec.json.encode(keys).decode()],
                )
            return self._instances(cursor.fetchall(), connection)


def insert(row: Model) -> None:
    """Like `save` for a new row whose automatic id nobody needs."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _insertion(type(row))
    run(
        sql, [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields], connection
    )


def run(sql: str, values: Sequence[Any], connection: Any = None) -> Any:
    """For a constant statement with a small result. Read the cursor before running the statement again."""
    connection = connection or connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        cursor = connection.cursor()
        cursor.execute(sql, values)
        return cursor
    session = _session(connection)
    # A cursor that meets the same statement again keeps its adapters.
    cursor = session.cursors.get(sql) or session.cursors.setdefault(sql, session.new_cursor())
    connection.validate_no_broken_transaction()
    with connection.wrap_database_errors:
        cursor.execute(sql, values)
    session.answered_at = time.monotonic()
    return cursor


def execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        with _cursor() as cursor:
            cursor.executemany(sql, rows)


@cache
def _insertion(model: type[Model]) -> tuple[str, list["Field[Any, Any]"]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks})", fields


class _Session:
    """What is kept for one connection to PostgreSQL."""

    def __init__(self, raw: "psycopg.Connection[Any]") -> None:
        self.raw = raw
        self.cursors: dict[str, psycopg.Cursor[Any]] = {}
        self.answered_at = 0.0
        self._socket = select.poll()
        self._socket.register(raw.fileno(), select.POLLIN)

    def new_cursor(self) -> "psycopg.Cursor[Any]":
        """Django's own cursors bind values in the client, and so never prepare a statement."""
        cursor = psycopg.Cursor(self.raw)
        cursor.adapters.register_loader("timestamptz", _TIME_LOADER)
        return cursor

    def is_surely_open(self) -> bool:
        recent = time.monotonic() - self.answered_at < _TRUSTED_SECONDS
        return recent and not self.raw.closed and not self._socket.poll(0)


def _session(connection: Any) -> _Session:
    session: _Session | None = getattr(connection, "prepared_session", None)
    if (
        session
        and session.raw is connection.connection
        and (connection.health_check_done or session.is_surely_open())
    ):
        connection.health_check_done = True
        return session
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    if not session or session.raw is not connection.connection:
        with connection.wrap_database_errors:
            session = connection.prepared_session = _Session(connection.connection)
    return session


@contextmanager
def _cursor() -> Iterator[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    if connection.vendor != "postgresql":
        with connection.cursor() as cursor:
            yield cursor
        return
    with connection.wrap_database_errors, _session(connection).new_cursor() as cursor:
        yield CursorWrapper(cursor, connection)
