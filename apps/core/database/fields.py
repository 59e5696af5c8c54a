"""Model fields that behave the same on SQLite and PostgreSQL."""

from collections.abc import Iterable
from typing import Any

from django.db import models

from apps.core.database.lists import build_in_list


class BytewiseTextField(models.TextField[str, str]):
    """Text that sorts by its bytes on both databases, so that a range is a prefix search."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}


@BytewiseTextField.register_lookup
class InMany(models.Lookup[Iterable[str]]):
    """`site__in_many=keys` is `site__in=keys` with one parameter."""

    lookup_name = "in_many"
    prepare_rhs = False

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, Any]:
        column, values = self.process_lhs(compiler, connection)
        sql, listed = build_in_list(column, self.rhs)
        return sql, (*values, listed)
