# ruff: noqa: S608  (the only names put into SQL here come from this package and from models)
"""Reads the records of many origins in one query, each through an index that we choose.

A planner goes by the average origin, and so would read all of a busy one.
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import msgspec
from django.db import connection

from apps.records.models import ADDRESS_KEY, PATH_KEY, SEARCH_KEY_LENGTH
from apps.records.store.days import RECORDS
from apps.tenants import sites

# The finest step of a stored time.
MICROSECOND = timedelta(microseconds=1)
_INDEX_CONDITIONS = {
    "record_by_site": "site = low",
    "record_by_path": f"{PATH_KEY} >= low AND {PATH_KEY} < high",
    "record_by_address": f"{ADDRESS_KEY} >= low AND {ADDRESS_KEY} < high",
}
# Sorts after anything in a site, path or address.
_LAST_CHARACTER = "\x7f"


class Span(NamedTuple):
    """A site's records from one time until just before another."""

    site: str
    since: datetime
    until: datetime

    def clip(self, since: datetime, until: datetime) -> "Span | None":
        since, until = max(self.since, since), min(self.until, until)
        return Span(self.site, since, until) if since < until else None


class IndexRange(NamedTuple):
    """An index, and how its keys go on after the site."""

    name: str = "record_by_site"
    beginnings: Sequence[str] = ("",)


class Condition(NamedTuple):
    sql: str = "TRUE"
    values: Sequence[Any] = ()


def select_in_spans(
    columns: str,
    spans: Sequence[Span],
    ending: str,
    seek: IndexRange = IndexRange(),  # noqa: B008
    condition: Condition = Condition(),  # noqa: B008
    latest: int | None = None,
) -> list[Any]:
    """`SELECT columns ... ending` over the spans' records, or about the `latest` of each."""
    if not spans:
        return []
    ranges = [
        (
            key := (span.site + beginning)[:SEARCH_KEY_LENGTH],
            key + _LAST_CHARACTER,
            *map(to_database_time, span[1:]),
        )
        for span in spans
        for beginning in seek.beginnings
    ]
    where = (
        f'{_INDEX_CONDITIONS[seek.name]} AND "timestamp" >= since AND "timestamp" < until AND {condition.sql}'
    )
    values = list(condition.values)
    if connection.vendor == "postgresql":
        # Bounds that are constants let the planner leave the other partitions out.
        where += ' AND "timestamp" >= %s AND "timestamp" < %s'
        values += [min(span.since for span in spans), max(span.until for span in spans)]
        limit = f'ORDER BY "timestamp" DESC FETCH FIRST {latest} ROWS WITH TIES' if latest else "OFFSET 0"
        records = f"LATERAL (SELECT * FROM {RECORDS} WHERE {where} {limit}) AS found"
    elif latest:
        limit = f'ORDER BY "timestamp" DESC, request_uuid DESC LIMIT {latest}'
        rowids = f"SELECT rowid FROM {RECORDS} INDEXED BY {seek.name} WHERE {where} {limit}"
        records = f"{RECORDS} AS found ON found.rowid IN ({rowids})"
    else:
        records = f"{RECORDS} INDEXED BY {seek.name} ON {where}"
    return _execute_with_ranges(ranges, f"SELECT {columns} FROM ranges CROSS JOIN {records} {ending}", values)


def list_distinct_sites(table: str, domains: Collection[str], condition: Condition = Condition()) -> set[str]:  # noqa: B008
    """Hops along the index from each site to the next, however many rows each has."""
    after = (
        f"SELECT site FROM {table} WHERE site > low AND site < high AND {condition.sql} ORDER BY site LIMIT 1"
    )
    sql = (
        f", hops(low, high) AS (SELECT ({after}), high FROM ranges "
        f"UNION ALL SELECT ({after}), high FROM hops WHERE low IS NOT NULL) "
        "SELECT low FROM hops WHERE low IS NOT NULL"
    )
    return {
        site
        for (site,) in _execute_with_ranges(list(map(sites.key_range, domains)), sql, [*condition.values] * 2)
    }


def to_database_time(moment: datetime) -> str:
    return str(connection.ops.adapt_datetimefield_value(moment))


def from_database_time(value: datetime | str) -> datetime:
    """SQLite gives a computed time as text."""
    return datetime.fromisoformat(value).replace(tzinfo=UTC) if isinstance(value, str) else value


def _execute_with_ranges(ranges: Sequence[Sequence[str]], sql: str, values: Sequence[Any]) -> list[Any]:
    """`sql` follows the definition of the table `ranges`."""
    head = "WITH RECURSIVE ranges(low, high, since, until) AS"
    values = [msgspec.json.encode(ranges).decode(), *values]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            parts = "e ->> 0, e ->> 1, (e ->> 2)::timestamptz, (e ->> 3)::timestamptz"
            cursor.execute(
                "SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; "
                f"{head} MATERIALIZED (SELECT {parts} FROM jsonb_array_elements(%s::jsonb) AS e) {sql}; "
                "RESET enable_seqscan; RESET enable_bitmapscan",
                values,
            )
            cursor.nextset()
            cursor.nextset()
        else:
            parts = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(4))
            # The limit stops SQLite from merging this in, and parsing the JSON again for each record.
            cursor.execute(f"{head} (SELECT {parts} FROM json_each(%s) LIMIT -1 OFFSET 0) {sql}", values)
        return list(cursor.fetchall())
