"""Passes a list to a query as one parameter. For thousands of values, that is far quicker than one each."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import connection


def build_in_list(expression: str, values: Iterable[Any]) -> tuple[str, Any]:
    """Return the SQL that tests whether an expression is one of the values, and its one parameter."""
    if connection.vendor == "postgresql":
        return f"{expression} = ANY(%s)", list(values)
    as_json = msgspec.json.encode(list(values)).decode()
    return f"{expression} IN (SELECT value FROM json_each(%s))", as_json  # noqa: S608
