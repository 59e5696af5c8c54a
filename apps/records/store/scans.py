# ruff: noqa: S608  (the only names put into SQL here come from this package and from models)
"""Reads the records of many sites in few SQL queries, through an index that the caller chooses.

A query planner assumes that every origin has the average number of records, and so may read all of a busy
one's. Each hint below prevents that, or another cost that grows with the table.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from django.db import connection, transaction
from django.utils import timezone

from apps.core.database.lists import build_in_list
from apps.records import hashed_indexes, indexes
from apps.records.indexes import ADDRESS_KEY, DOMAIN, IS_SUBDOMAIN, PATH_KEY, SEARCH_KEY_LENGTH, get_domain
from apps.records.store.days import DAY, RECORDS
from apps.records.store.reindexing import uses_old_indexes
from apps.records.store.spans import MICROSECOND, Span, split_wide_domains
from apps.tenants import sites

BY_SITE, BY_DOMAIN = "record_by_site", "record_by_domain"
BY_PATH, BY_ADDRESS = "record_by_path", "record_by_address"
# This sorts after every character of a site, path or address.
_LAST_CHARACTER = "\x7f"
# This sorts before every one of them.
_FIRST_CHARACTER = " "
_SITE_START = f"substr(site || '{_FIRST_CHARACTER}', 1, {{length}})"
_IN_SITE = f"{_SITE_START.format(length='length(site_prefix)')} = site_prefix"
_SQLITE_CONDITIONS = {
    BY_SITE: "site = low",
    BY_DOMAIN: f"{DOMAIN} = low AND {IS_SUBDOMAIN}",
    BY_PATH: f"{PATH_KEY} >= low AND {PATH_KEY} < high",
    BY_ADDRESS: f"{ADDRESS_KEY} >= low AND {ADDRESS_KEY} < high",
}
# PostgreSQL's indexes of version 0.1.0, whose keys begin with the site.
_OLD_CONDITIONS = {
    BY_SITE: "site = low",
    BY_PATH: "substr(site || path, 1, 400) >= low AND substr(site || path, 1, 400) < high",
    BY_ADDRESS: "(site || '/' || source_ip || '/') >= low AND (site || '/' || source_ip || '/') < high",
}
_DAYS_OF_MONTH = 31


class IndexRange(NamedTuple):
    """The name of an index, and the prefixes to look for in its keys after the domain.

    The default reads by time.
    """

    name: str = BY_SITE
    prefixes: Sequence[str] = ("",)
    # If True, a key must end where the prefix does.
    exact: bool = False


class Condition(NamedTuple):
    """A fragment of a WHERE clause, with its parameters."""

    sql: str = "TRUE"
    values: Sequence[Any] = ()

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(f"{self.sql} AND {other.sql}", [*self.values, *other.values])


class _Range(NamedTuple):
    """One scan of an index, as a row of the query's table `ranges`."""

    low: str
    high: str
    since: str
    until: str
    site_prefix: str
    # For the hashed indexes by path and address, where `low` and `high` do not include the domain.
    domain: str = ""
    free_bits: int = 0


def select_in_spans(
    columns: str,
    spans: Sequence[Span],
    suffix: str,
    index: IndexRange = IndexRange(),  # noqa: B008
    condition: Condition = Condition(),  # noqa: B008
    latest: int | None = None,
) -> list[Any]:
    """Run `SELECT columns FROM (the spans' records) suffix`, and return the rows.

    Domains may need queries of their own, so `suffix` applies to parts of the result. A site is in one part.

    With `latest`, read only that many of the newest records in each range of the index, and on PostgreSQL any
    with the same time as the last of them.
    """
    return select_in_ranges(
        columns, [(span, index) for span in split_wide_domains(spans)], suffix, condition, latest
    )


def select_in_ranges(
    columns: str,
    searches: Sequence[tuple[Span, IndexRange]],
    suffix: str,
    condition: Condition = Condition(),  # noqa: B008
    latest: int | None = None,
) -> list[Any]:
    """Like `select_in_spans`, with other prefixes for each span. Call `split_wide_domains` first."""
    if not searches:
        return []
    period = min(span.since for span, _ in searches), max(span.until for span, _ in searches)
    old = uses_old_indexes()
    conditions = _SQLITE_CONDITIONS
    if connection.vendor == "postgresql":
        conditions = _OLD_CONDITIONS if old else hashed_indexes.CONDITIONS
    queries: dict[tuple[str, frozenset[str]], list[_Range]] = defaultdict(list)
    for span, index in searches:
        for name, scan in _list_ranges(span, index, old):
            queries[name, frozenset() if name == BY_SITE else span.excluded].append(scan)
    rows = []
    for (name, excluded), ranges in queries.items():
        in_range = Condition(conditions[name] if name == BY_SITE else f"{conditions[name]} AND {_IN_SITE}")
        rows += _select(
            columns, ranges, period, suffix, name, in_range & condition & _exclude(excluded), latest
        )
    return rows


def is_in(expression: str, texts: Collection[str]) -> Condition:
    """Return the condition that an expression's value is one of any number of texts."""
    sql, listed = build_in_list(expression, texts)
    return Condition(sql, [listed])


def _list_ranges(span: Span, index: IndexRange, old: bool) -> Iterator[tuple[str, _Range]]:
    """Yield the scans that find a span's records, each with the name of its index."""
    domain = get_domain(span.site)
    rest = to_database_time(span.since), to_database_time(span.until), _get_site_prefix(span.site)
    if index.name != BY_SITE:
        end = _FIRST_CHARACTER if index.exact else _LAST_CHARACTER
        for prefix in index.prefixes:
            if connection.vendor == "postgresql" and not old:
                low = prefix if index.name == BY_PATH else prefix.removeprefix("/")
                free_bits = 0 if index.exact else hashed_indexes.get_free_bits(prefix)
                yield index.name, _Range(low, low + end, *rest, domain, free_bits)
                continue
            key = ((span.site if old else domain) + prefix)[:SEARCH_KEY_LENGTH]
            for day in _list_day_prefixes(span):
                yield index.name, _Range(day + key, day + key + end, *rest)
    elif sites.is_domain(span.site):
        yield BY_DOMAIN, _Range(domain, "", *rest)
        for host in indexes.MAIN_HOSTS:
            if span.covers(domain + host):
                yield BY_SITE, _Range(domain + host, "", *rest)
    else:
        yield BY_SITE, _Range(span.site, "", *rest)


def _list_day_prefixes(span: Span) -> Collection[str]:
    """Return what the span's keys start with in the indexes by path and address."""
    if connection.vendor == "postgresql":
        return [""]
    # Ingest refuses a record from over a day in the future.
    first, last = (
        moment.astimezone(UTC).date()
        for moment in (span.since, min(span.until - MICROSECOND, timezone.now() + DAY))
    )
    if (days := (last - first).days + 1) > _DAYS_OF_MONTH:
        return [f"{day + 1:02}" for day in range(_DAYS_OF_MONTH)]
    return {f"{(first + number * DAY).day:02}" for number in range(days)}


def _get_site_prefix(key: str) -> str:
    """Return what `_SITE_START` is for the sites that the key covers, and for no others."""
    return key if sites.is_domain(key) else key + _FIRST_CHARACTER


def _exclude(keys: Collection[str]) -> Condition:
    """Return the condition that a record is in none of these sites. It makes one lookup for each length."""
    by_length: dict[int, list[str]] = defaultdict(list)
    for prefix in map(_get_site_prefix, keys):
        by_length[len(prefix)].append(prefix)
    condition = Condition()
    for length, prefixes in by_length.items():
        sql, values = is_in(_SITE_START.format(length=length), prefixes)
        condition &= Condition(f"NOT ({sql})", values)
    return condition


def _select(
    columns: str,
    ranges: Sequence[_Range],
    period: tuple[datetime, datetime],
    suffix: str,
    index_name: str,
    condition: Condition,
    latest: int | None,
) -> list[Any]:
    where = f'{condition.sql} AND "timestamp" >= since AND "timestamp" < until'
    values = list(condition.values)
    if connection.vendor == "postgresql":
        # The planner skips partitions only by constant bounds. Otherwise it plans for every stored day.
        where += ' AND "timestamp" >= %s AND "timestamp" < %s'
        values += period
        scan = f"SELECT * FROM {RECORDS} WHERE {where}"
        if latest:
            limit = f'ORDER BY "timestamp" DESC FETCH FIRST {latest} ROWS WITH TIES'
            scan = f"SELECT * FROM ({scan} {limit}) AS newest"
        # Ordering by a constant keeps the subquery separate, so that each range is one index scan. Citus
        # refuses OFFSET 0, and a limit at this level.
        records = f"ranges CROSS JOIN LATERAL ({scan} ORDER BY low) AS found"
        if latest and "GROUP BY" in suffix:
            # On Citus, each shard gives its own newest, which only a count would notice.
            place = 'rank() OVER (PARTITION BY low, site_prefix, since ORDER BY "timestamp" DESC) AS place'
            records = f"(SELECT *, {place} FROM {records}) AS ranked WHERE place <= {latest}"
    elif latest:
        limit = f'ORDER BY "timestamp" DESC, request_uuid DESC LIMIT {latest}'
        # Without INDEXED BY, SQLite may read all of the period's records to search by path or address.
        rowids = f"SELECT rowid FROM {RECORDS} INDEXED BY {index_name} WHERE {where} {limit}"
        records = f"ranges CROSS JOIN {RECORDS} AS found ON found.rowid IN ({rowids})"
    else:
        records = f"ranges CROSS JOIN {RECORDS} INDEXED BY {index_name} ON {where}"
    return _execute_with_ranges(ranges, f"SELECT {columns} FROM {records} {suffix}", values)


# Many spans share their times, and are often queried twice.
@lru_cache(maxsize=4096)
def to_database_time(moment: datetime) -> str:
    """Return a time as the text that the database compares stored times with."""
    return str(connection.ops.adapt_datetimefield_value(moment))


def from_database_time(value: datetime | str) -> datetime:
    """Return a time from a query's result. SQLite's has no zone, and is text if it was computed."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _to_json(values: Sequence[Any]) -> str:
    return msgspec.json.encode(values).decode()


def _execute_with_ranges(ranges: Sequence[_Range], sql: str, values: Sequence[Any]) -> list[Any]:
    """Run `sql` after a WITH clause that defines the table `ranges`, and return the rows."""
    # Unless it is materialized, a value is read from the JSON again for each day's partition or each record.
    head = f"WITH ranges({', '.join(_Range._fields)}) AS MATERIALIZED"
    values = [_to_json(ranges), *values]
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            parts = "e ->> 0, e ->> 1, (e ->> 2)::timestamptz, (e ->> 3)::timestamptz, e ->> 4, "
            parts += "e ->> 5, (e ->> 6)::bigint"
            # A bitmap scan collects every match before it returns one, so a LIMIT would not stop it early.
            # Citus needs each statement sent alone.
            with transaction.atomic(savepoint=False):
                cursor.execute("SET LOCAL enable_bitmapscan = off")
                cursor.execute(
                    f"{head} (SELECT {parts} FROM jsonb_array_elements(%s::jsonb) AS e) {sql}", values
                )
                rows = list(cursor.fetchall())
                cursor.execute("SET LOCAL enable_bitmapscan = DEFAULT")
            return rows
        parts = ", ".join(f"json_extract(value, '$[{index}]')" for index in range(len(_Range._fields)))
        cursor.execute(f"{head} (SELECT {parts} FROM json_each(%s)) {sql}", values)
        return list(cursor.fetchall())
