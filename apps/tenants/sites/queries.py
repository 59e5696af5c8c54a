"""Query conditions on a model's `site` column."""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from django.db.models import BooleanField, ExpressionWrapper, F, Func, Q

from apps.tenants.sites.keys import (
    is_domain,
    key_range,
)

T = TypeVar("T")
_TERMS_PER_GROUP = 50


def within(key: str) -> Q:
    """Return a condition that matches the rows whose `site` the key covers."""
    low, high = key_range(key)
    return Q(site__gte=low, site__lt=high) if is_domain(key) else Q(site=key)


def within_any(keys: Collection[str]) -> Q:
    """Return a condition that matches the rows whose `site` any of the keys covers."""
    origins, domains = Q(site__in=[key for key in keys if not is_domain(key)]), list(filter(is_domain, keys))
    return origins | Q(_UnderAny(F("site"), domains=domains)) if domains else origins


class _UnderAny(Func):
    """True if the column is under any of `domains`.

    This writes its own SQL, because for hundreds of domains the ORM takes far longer than the query.
    """

    output_field = BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        column, _ = compiler.compile(self.source_expressions[0])
        domains = self.extra["domains"]
        terms = [f"({column} >= %s AND {column} < %s)"] * len(domains)
        while len(terms) > 1:
            terms = [f"({' OR '.join(group)})" for group in _in_groups(terms)]
        return terms[0], tuple(bound for domain in domains for bound in key_range(domain))


def any_of(conditions: Sequence[Q]) -> Q:
    """Return the OR of the conditions. With no conditions, it matches no row."""
    if not conditions:
        return Q(site__in=[])
    if len(conditions) <= _TERMS_PER_GROUP:
        return Q(*conditions, _connector=Q.OR)
    return any_of([Q(ExpressionWrapper(any_of(group), BooleanField())) for group in _in_groups(conditions)])


def _in_groups(terms: Sequence[T]) -> list[Sequence[T]]:
    """Split the terms into groups to put in brackets, because SQLite refuses a chain of a thousand."""
    return [terms[start : start + _TERMS_PER_GROUP] for start in range(0, len(terms), _TERMS_PER_GROUP)]
