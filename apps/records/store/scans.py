# ruff: noqa: S608  (the only names put into SQL here come from this package and from models)
"""Reads the records of many origins in one SQL query, through an index that the caller chooses.

A query planner assumes that every origin has the average number of records, and so may read all of a busy
one's. Each hint below prevents that, or another cost that grows with the table.
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from apps.records.models import ADDRESS_KEY, PATH_KEY, SEARCH_KEY_LENGTH
from apps.records.store.days import RECORDS
from apps.tenants import sites

# The resolution of a stored time.
MICROSECOND = timedelta(microseconds=1)
_INDEX_CONDITIONS = {
    "record_by_site": "site = low",
    "record_by_path": f"{PATH_KEY} >= low AND {PATH_KEY} < high",
    "record_by_address": f"{ADDRESS_KEY} >= low AND {ADDRESS_KEY} < high",
}
# This sorts after every character of a site, path or address.
_LAST_CHARACTER = "\x7f"
# This sorts before every one of them.
_FIRST_CHARACTER = " "


class Span(NamedTuple):
    """A site and a period, which includes `since` and excludes `until`."""

    site: str
    since: datetime
    until: datetime

    def clip(self, since: datetime, until: datetime) -> "Span | None":
        """Return the part of the span that is within the period, or None."""
        since, until = max(self.since, since), min(self.until, until)
        return Span(self.site, since, until) if since < until else None


class IndexRange(NamedTuple):
    """The name of an index, and the prefixes to look for in its keys after the site."""

    name: str = "record_by_site"
    prefixes: Sequence[str] = ("",)
    # If True, a key must end where the prefix does.
    exact: bool = False


class Condition(NamedTuple):
    """A fragment of a WHERE clause, with its parameters."""

    sql: str = "TRUE"
    values: Sequence[Any] = ()


def select_in_spans(
    columns: str,
    spans: Sequence[Span],
    suffix: str,
    index: IndexRange = IndexRange(),  # noqa: B008
    condition: Condition = Condition(),  # noqa: B008
    latest: int | None = None,
) -> list[Any]:
    """Run `SELECT columns FROM (the spans' records) suffix`, and return the rows.

    With `latest`, read only that many of the newest records in each span, and on PostgreSQL any with the same
    time as the last of them.
    """
    if not spans:
        return []
    ranges = [
        (
            key := (span.site + prefix)[:SEARCH_KEY_LENGTH],
            key + (_FIRST_CHARACTER if index.exact else _LAST_CHARACTER),
            *map(to_database_time, span[1:]),
        )
        for span in spans
        for prefix in index.prefixes
    ]
    in_range = _INDEX_CONDITIONS[index.name]
    where = f'{in_range} AND "timestamp" >= since AND "timestamp" < until AND {condition.sql}'
    values = list(condition.values)
    if connection.vendor == "postgresql":
        # The planner skips partitions only by constant bounds. Otherwise it plans for every stored day.
        where += ' AND "timestamp" >= %s AND "timestamp" < %s'
        values += [min(span.since for span in spans), max(span.until for span in spans)]
        # OFFSET 0 keeps the subquery separate, so that each span is one index scan.
        limit = f'ORDER BY "timestamp" DESC FETCH FIRST {latest} ROWS WITH TIES' if latest else "OFFSET 0"
        records = f"LATERAL (SELECT * FROM {RECORDS} WHERE {where} {limit}) AS found"
    elif latest:
        limit = f'ORDER BY "timestamp" DESC, request_uuid DESC LIMIT {latest}'
        # Without INDEXED BY, SQLite may read all of the period's records to search by path or address.
        rowids = f"SELECT rowid FROM {RECORDS} INDEXED BY {index.name} WHERE {where} {limit}"
        records = f"{RECORDS} AS found ON found.rowid IN ({rowids})"
    else:
        records = f"{RECORDS} INDEXED BY {index.name} ON {where}"
    return _execute_with_ranges(ranges, f"SELECT {columns} FROM ranges CROSS JOIN {records} {suffix}", values)


def list_distinct_sites(table: str, domains: Collection[str], condition: Condition = Condition()) -> set[str]:  # noqa: B008
    """Return the distinct sites under these domains that have a row in the table.

    This is a loose index scan: it makes one index lookup for each site, where SELECT DISTINCT would read
    every row.
    """
    next_site = (
        f"SELECT site FROM {table} WHERE site > low AND site < high AND {condition.sql} ORDER BY site LIMIT 1"
    )
    sql = (
        f", next_sites(low, high) AS (SELECT ({next_site}), high FROM ranges "
        f"UNION ALL SELECT ({next_site}), high FROM next_sites WHERE low IS NOT NULL) "
        "SELECT low FROM next_sites WHERE low IS NOT NULL"
    )
    return {
        site
        for (site,) in _execute_with_ranges(list(map(sites.key_range, domains)), sql, [*condition.values] * 2)
    }


def to_database_time(moment: datetime) -> str:
    """Return a time as the text that the database compares stored times with."""
    return str(connection.ops.adapt_datetimefield_value(moment))


def from_database_time(value: datetime | str) -> datetime:
    """Return a time from a query's result. SQLite returns a computed time as text."""
    return datetime.fromisoformat(value).replace(tzinfo=UTC) if isinstance(value, str) else value


def _execute_with_ranges(ranges: Sequence[Sequence[str]], sql: str, values: Sequence[Any]) -> list[Any]:
    """Run `sql` after a WITH clause that defines the table `ranges`, and return the rows."""
    head = "WITH RECURSIVE ranges(low, high, since, until) AS"
    values = [msgspec.json.encode(ranges).decode(), *values]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            parts = "e ->> 0, e ->> 1, (e ->> 2)::timestamptz, (e ->> 3)::timestamptz"
            # A bitmap scan collects every match before it returns one, so a LIMIT would not stop it early.
            cursor.execute(
                "SET LOCAL enable_bitmapscan = off; "
                f"{head} (SELECT {parts} FROM jsonb_array_elements(%s::jsonb) AS e) {sql}; "
                "RESET enable_bitmapscan",
                values,
            )
            cursor.nextset()
        else:
            parts = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(4))
            cursor.execute(f"{head} (SELECT {parts} FROM json_each(%s)) {sql}", values)
        return list(cursor.fetchall())
