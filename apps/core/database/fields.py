"""Model fields that behave the same on SQLite and PostgreSQL."""

from typing import Any

from django.db import models


class BytewiseTextField(models.TextField[str, str]):
    """Text that sorts by its bytes on both databases, so that a range is a prefix search."""

    def db_parameters(self, connection: Any) -> dict[str, Any]:
        collation = "C" if connection.vendor == "postgresql" else None
        return {**super().db_parameters(connection), "collation": collation}
