"""All that search does differently on each database.

A value is a string of words, which hold only letters, digits and underscores. PostgreSQL keeps it as a
`tsvector` under a GIN index, and SQLite scans it as text. Both give the same answers.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import connection, models


class Term(NamedTuple):
    word: str
    is_prefix: bool


def as_value(words: Iterable[str]) -> str:
    return f" {' '.join(words)} "


def first_keys(rows: models.QuerySet[Any], count: int) -> list[Any]:
    """Some primary keys, in no order."""
    keys = rows.values_list("pk", flat=True)
    if connection.vendor != "postgresql":
        return list(keys[:count])
    # It takes any word's start to be common, and under a plain LIMIT would scan the table for a rare one.
    sql, parameters = keys.query.sql_with_params()
    limited = f"WITH found AS MATERIALIZED ({sql}) SELECT * FROM found LIMIT %s"  # noqa: S608
    with connection.cursor() as cursor:
        cursor.execute(limited, [*parameters, count])
        return [key for (key,) in cursor]


class WordsField(models.TextField[str, str]):
    def db_type(self, connection: Any) -> str:
        return "tsvector" if connection.vendor == "postgresql" else "text"


class WordsIndex(models.Index):
    def create_sql(self, model: Any, schema_editor: Any, using: str = "", **options: Any) -> Any:
        if schema_editor.connection.vendor == "postgresql":
            return super().create_sql(model, schema_editor, using=" USING gin", **options)
        # A scan has no use for an index, so this one holds no rows.
        empty = models.Index(fields=self.fields, name=self.name, condition=models.Q(pk=None))
        return empty.create_sql(model, schema_editor, **options)


@WordsField.register_lookup
class HasAll(models.Lookup[Sequence[Term]]):
    lookup_name = "has_all"
    prepare_rhs = False

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        column, parameters = self.process_lhs(compiler, connection)
        query = " & ".join(f"'{word}'{':*' if is_prefix else ''}" for word, is_prefix in self.rhs)
        return f"{column} @@ %s::tsquery", [*parameters, query]

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        column, _ = self.process_lhs(compiler, connection)
        wanted = [f" {word}" if is_prefix else f" {word} " for word, is_prefix in self.rhs]
        return " AND ".join([f"instr({column}, %s) > 0"] * len(wanted)), wanted
