"""Reads a portal's database without Django, so that two versions of it can be compared."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg

_SQLITE_TABLES = "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
_POSTGRESQL_TABLES = """
    SELECT relname FROM pg_class
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relnamespace = 'public'::regnamespace
"""
# Today's names for the released models, by app and model.
_RENAMED = {("incidents", "attachment"): "incidentcase"}


def read_tables(portal):
    """Return each table's rows, as dictionaries. A model that was renamed has today's name."""
    if url := portal.settings.get("UCAP_DATABASE_URL"):
        database, tables = psycopg.connect(url), _POSTGRESQL_TABLES
    else:
        (path,) = Path(portal.settings["UCAP_DATA_DIR"]).glob("*.sqlite3")
        database, tables = sqlite3.connect(path), _SQLITE_TABLES
    with closing(database):
        rows = {table: _read_rows(database, table) for (table,) in database.execute(tables).fetchall()}
    for (app, old), new in _RENAMED.items():
        if f"{app}_{old}" in rows:
            rows[f"{app}_{new}"] = rows.pop(f"{app}_{old}")
    for row in rows["django_content_type"]:
        row["model"] = _RENAMED.get((row["app_label"], row["model"]), row["model"])
    return rows


def find_changes(before, after):
    """Name each table that lost rows, and each column of the others that lost a value."""
    changed = set()
    for table, old_rows in before.items():
        new_rows = after.get(table, [])
        if len(new_rows) < len(old_rows):
            changed.add(table)
            continue
        for column in old_rows[0] if old_rows else ():
            if not _values(old_rows, column) <= _values(new_rows, column):
                changed.add(f"{table}.{column}")
    return changed


def _read_rows(database, table):
    cursor = database.execute(f'SELECT * FROM "{table}"')
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]


def _values(rows, column):
    """Each value beside its row's key, so that values cannot swap rows unnoticed."""
    keys = [key for key in ("id", "uuid", "request_uuid") if rows and key in rows[0]]
    return {repr([row.get(name) for name in (*keys, column)]) for row in rows}
