"""Model fields that behave the same on SQLite and PostgreSQL."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django.db import models


class BytewiseTextField(models.TextField[str, str]):
    """Text that sorts by its bytes on both databases, so that a range is a prefix search."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}


@BytewiseTextField.register_lookup
class InMany(models.Lookup[Iterable[str]]):
    """`site__in_many=keys` is `site__in=keys` with one parameter, which is far quicker for thousands."""

    lookup_name = "in_many"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, values = self.process_lhs(compiler, connection)
        if connection.vendor == "postgresql":
            return f"{column} = ANY(%s)", (*values, list(self.rhs))
        as_json = msgspec.json.encode(list(self.rhs)).decode()
        return f"{column} IN (SELECT value FROM json_each(%s))", (*values, as_json)  # noqa: S608
