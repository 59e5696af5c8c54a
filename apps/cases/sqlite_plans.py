"""Conditions that lead SQLite to a good plan for lists of cases. It has no statistics to choose one by."""

import json
from typing import Any

from django.db import connection
from django.db.models import BooleanField, Exists, Func, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL

# Up to this many cases are fetched by key. With more, walking the queue in order fills a page sooner.
FEW_CASES = 5000
LATEST_ROWS = 2000


def has_related_row(rows: QuerySet[Any]) -> Q:
    """Return a condition for the cases that one of `rows` has as its `case`. The rows are counted first."""
    sql, parameters = rows.values_list("case").distinct()[: FEW_CASES + 1].query.sql_with_params()
    # The keys stay as SQLite has them: making UUIDs of them, and back, would take longer than the query.
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        keys = [key for (key,) in cursor.fetchall()]
    if len(keys) <= FEW_CASES:
        return Q(pk__in=RawSQL("SELECT value FROM json_each(%s)", [json.dumps(keys)]))
    return Q(Exists(rows.filter(case=OuterRef("pk"))))


def keep_latest(rows: QuerySet[Any, Any]) -> QuerySet[Any, Any]:
    """Return enough of `rows` to find their newest cases. Given all, SQLite would read each one's case."""
    return rows.order_by("-pk")[:LATEST_ROWS] if connection.vendor == "sqlite" else rows


def mark_likely(condition: Q) -> Q:
    """Return the condition with a hint that most cases meet it, so that SQLite does not sort them all."""
    if connection.vendor != "sqlite":
        return condition
    return Q(Func(condition, function="likely", output_field=BooleanField()))
