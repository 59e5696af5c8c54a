# ruff: noqa: S608  (the only names put into SQL here come from models)
"""The few queries that every call makes, written out once and prepared.

Building a query in the ORM, and planning it over a month of partitions, each cost more than running it.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Field, Model

from apps.core.database.lists import build_in_list

M = TypeVar("M", bound=Model)

SHORT_LIST = 6


class Instances(Generic[M]):
    """Turns rows of `columns` into a model's instances."""

    def __init__(self, model: type[M]) -> None:
        self._model = model
        self._fields = list(model._meta.concrete_fields)
        self._names = [field.attname for field in self._fields]
        self.columns = ", ".join(f'"{field.column}"' for field in self._fields)

    def __call__(self, rows: Iterable[Sequence[Any]]) -> list[M]:
        connection, instances = connections[DEFAULT_DB_ALIAS], []
        for row in rows:
            values = list(row)
            for index, column, convert in self._converters:
                values[index] = convert(values[index], column, connection)
            instances.append(self._model.from_db(DEFAULT_DB_ALIAS, self._names, values))
        return instances

    @cached_property
    def _converters(self) -> list[tuple[int, Any, Any]]:
        connection = connections[DEFAULT_DB_ALIAS]
        columns: list[Any] = [field.get_col(self._model._meta.db_table) for field in self._fields]
        return [
            (index, column, convert)
            for index, column in enumerate(columns)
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
            return self._instances(fetch_all(self._by_length[len(keys)], keys))
        sql, listed = build_in_list(self._select, keys)
        if connection.vendor == "sqlite":
            return self._instances(fetch_all(sql, [listed]))
        with transaction.atomic(savepoint=False):
            # The planner expects each partition to match every key, and so would read them all whole.
            execute("SET LOCAL enable_seqscan = off")
            rows = fetch_all(sql, [listed])
        return self._instances(rows)


class RowWithRelated(Generic[M]):
    """`RowWithRelated(Token, "hash", "owner")(key)` is a `select_related("owner")` by that unique field."""

    def __init__(self, model: type[M], field: str, related: str) -> None:
        fields: dict[str, Any] = {each.name: each for each in model._meta.concrete_fields}
        self._key, self._foreign_key, self._width = fields[field], fields[related], len(fields)
        other = self._foreign_key.related_model
        self._instances, self._related_instances = Instances(model), Instances(other)
        self._select = (
            f"SELECT * FROM (SELECT {self._instances.columns} FROM {model._meta.db_table}) AS found "
            f"JOIN (SELECT {self._related_instances.columns} FROM {other._meta.db_table}) AS related "
            f'ON related."{other._meta.pk.column}" = found."{self._foreign_key.column}" '
            f'WHERE found."{self._key.column}" = %s'
        )

    def __call__(self, value: Any) -> M | None:
        for row in fetch_all(
            self._select, [self._key.get_db_prep_value(value, connections[DEFAULT_DB_ALIAS])]
        ):
            (found,) = self._instances([row[: self._width]])
            (related,) = self._related_instances([row[self._width :]])
            setattr(found, self._foreign_key.name, related)
            return found
        return None


def insert(row: Model) -> None:
    """Like `save` for a new row whose automatic id nobody needs."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, fields = _insertion(type(row))
    execute(sql, [field.get_db_prep_save(getattr(row, field.attname), connection) for field in fields])


def fetch_all(sql: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run a constant query and return its rows."""
    with _cursor(sql) as cursor:
        cursor.execute(sql, values)
        return list(cursor.fetchall())


def execute(sql: str, values: Sequence[Any] = ()) -> int:
    """Run a constant statement and return how many rows it changed."""
    with _cursor(sql) as cursor:
        cursor.execute(sql, values)
        return int(cursor.rowcount)


def execute_many(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        with _cursor(sql) as cursor:
            cursor.executemany(sql, rows)


@cache
def _insertion(model: type[Model]) -> tuple[str, list["Field[Any, Any]"]]:
    fields = [field for field in model._meta.concrete_fields if not field.primary_key]
    columns, marks = ", ".join(f'"{field.column}"' for field in fields), ", ".join(["%s"] * len(fields))
    return f"INSERT INTO {model._meta.db_table} ({columns}) VALUES ({marks})", fields


def _cursor(sql: str) -> Any:
    connection: Any = connections[DEFAULT_DB_ALIAS]
    return connection.prepared_cursor(sql)
