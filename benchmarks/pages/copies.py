"""Multiplies rows by SQL, with all that hangs from them. It reads the models, so it follows their changes."""

from collections import defaultdict

from django.apps import apps
from django.core.management.color import no_style
from django.db import connection, models

# More than any original's automatic id.
ID_STEP = 1000
NAME = "site0"

Rows = dict[type[models.Model], set]


def with_dependants(*roots: models.QuerySet) -> Rows:
    rows: Rows = defaultdict(set)
    waiting = list(roots)
    while waiting:
        model, keys = waiting[-1].model, set(waiting.pop().values_list("pk", flat=True))
        if new := keys - rows[model]:
            rows[model] |= new
            waiting += [
                other.objects.filter(**{f"{field.attname}__in": new})
                for other in apps.get_models()
                for field in other._meta.concrete_fields
                if field.related_model is model
            ]
    return {model: keys for model, keys in rows.items() if keys}


def multiply(rows: Rows, copies: int) -> None:
    """Copy n says "site<n>" where the original says "site0". The copies are spread over the past year."""
    uuids = {
        value
        for model, keys in rows.items()
        for field in model._meta.concrete_fields
        if isinstance(field, models.UUIDField) and field.unique
        for value in model.objects.filter(pk__in=keys).values_list(field.attname, flat=True)
    }
    with connection.cursor() as cursor:
        cursor.execute("SET session_replication_role = replica")
        for model, keys in rows.items():
            fields, meta = model._meta.concrete_fields, model._meta
            columns = ", ".join(f'"{field.column}"' for field in fields)
            values = ", ".join(_copy_of(field, rows, uuids, copies) for field in fields)
            cursor.execute(
                f"INSERT INTO {meta.db_table} ({columns}) SELECT {values} "
                f"FROM generate_series({copies}, 1, -1) n, {meta.db_table} "
                f'WHERE "{meta.pk.column}" IN ({_listed(keys)})'
            )
        for statement in connection.ops.sequence_reset_sql(no_style(), list(rows)):
            cursor.execute(statement)


def _copy_of(field: models.Field, rows: Rows, uuids: set, copies: int) -> str:
    column, kind = f'"{field.column}"', field.db_type(connection)
    if kind == "uuid":
        return (
            f"CASE WHEN {column} IN ({_listed(uuids)}) THEN md5({column}::text || n)::uuid ELSE {column} END"
        )
    numbered = field.related_model or (field.model if field.primary_key else None)
    if numbered in rows and kind in ("integer", "bigint"):
        return f"{column} + CASE WHEN {column} IN ({_listed(rows[numbered])}) THEN n * {ID_STEP} ELSE 0 END"
    if isinstance(field, models.DateField):
        return f"({column} - interval '360 days' * n / {copies})::{kind}"
    if kind in ("text", "tsvector") or kind.startswith("varchar"):
        renamed = f"replace({column}::text, '{NAME}', 'site' || n)::{kind}"
        return f"md5({column} || n)" if field.name.endswith("_hash") and field.unique else renamed
    return column


def _listed(values: set) -> str:
    return ", ".join(f"'{value}'" for value in values)
