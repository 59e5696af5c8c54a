"""Stores a batch's lines. Making a model instance for each would cost more than checking it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db import connection

from apps.core.database.bulk_inserts import copy_rows, insert_rows
from apps.logchecks.models import Line


class NewLine(NamedTuple):
    """The values of a `Line` that is about to be stored."""

    position: int
    file: str
    number: int
    method: str
    host: str
    target: str
    source_ip: str
    status: int | None
    site: str
    result: str
    mismatches: str
    not_compared: str
    notes: str
    # These three come last, since they are converted for SQLite.
    request_uuid: UUID | None
    timestamp: datetime | None
    recorded_at: datetime | None


def insert_lines(check_id: UUID, lines: Sequence[NewLine]) -> None:
    names = (*NewLine._fields, "log_check_id")
    if connection.vendor == "postgresql":
        copy_rows(Line, names, ((*line, check_id) for line in lines))
        return
    adapt, check_hex = connection.ops.adapt_datetimefield_value, check_id.hex
    rows = [
        (
            *line[:-3],
            line.request_uuid and line.request_uuid.hex,
            adapt(line.timestamp),
            adapt(line.recorded_at),
            check_hex,
        )
        for line in lines
    ]
    insert_rows(Line, names, rows)
