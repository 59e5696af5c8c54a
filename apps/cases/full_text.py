"""The parts of full-text search that differ between PostgreSQL and SQLite.

A value is a string of words, which hold only letters, digits and underscores. PostgreSQL keeps it as a
`tsvector` under a GIN index, and SQLite scans it as text. Both give the same answers.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.db import connection, models
from django.db.models.lookups import IsNull

from apps.cases import sqlite_plans

# Up to this many are fetched by key. More are put in a hash table.
FEW_MATCHES = 1000
# From here on, looking at each row's words is cheaper than filling that table.
MANY_MATCHES = 12_000

_COUNT_AND_FIRST = """
WITH found AS MATERIALIZED ({})
SELECT (SELECT count(*) FROM (SELECT FROM found LIMIT %s) AS counted), ARRAY(SELECT * FROM found LIMIT %s)
"""


class Term(NamedTuple):
    word: str
    is_prefix: bool


def join_words(words: Iterable[str]) -> str:
    """Return the words as a `WordsField` stores them."""
    return f" {' '.join(words)} "


def build_match_condition(rows: models.QuerySet[Any]) -> models.Q:
    """Return a filter for the cases whose search index is among `rows`.

    The SQL is chosen by counting the rows first. PostgreSQL estimates that any prefix matches one row in
    fifty, so it cannot choose a good plan itself.
    """
    if connection.vendor == "sqlite":
        return sqlite_plans.has_related_row(rows)
    keys = rows.values_list("pk", flat=True)
    with connection.cursor() as cursor:
        # Materialised, since under a plain LIMIT it would scan the table for a rare word.
        sql, parameters = keys.query.sql_with_params()
        cursor.execute(_COUNT_AND_FIRST.format(sql), [*parameters, MANY_MATCHES, FEW_MATCHES])
        count, first = cursor.fetchone()
    if count <= FEW_MATCHES:
        return models.Q(pk__in=first)
    # Neither of these becomes a join: the list is walked in its order, until the page is full.
    if count < MANY_MATCHES:
        among = models.Q(pk__in=keys)
        return models.Q(
            models.Func(among, template="(%(expressions)s) IS TRUE", output_field=models.BooleanField())
        )
    return models.Q(IsNull(models.Subquery(keys.filter(pk=models.OuterRef("pk"))), False))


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
    """The lookup `has_all`, which matches values that contain every term."""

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
