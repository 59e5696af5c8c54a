"""Site keys: origins and domains, spelled so that all of a domain sorts together.

    org.example.                  example.org and everything under it
    org.example.www./             https://www.example.org
    org.example.www./https:8443   https://www.example.org:8443

Of two keys that cover a site, the longer is the more specific.
"""

from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ada_url import idna_to_ascii
from django.db.models import BooleanField, ExpressionWrapper, F, Func, Q
from publicsuffixlist import PSLFILE, PublicSuffixList

T = TypeVar("T")

_TERMS_PER_GROUP = 50


def domain_key(host: str) -> str:
    return ".".join(reversed(host.split("."))) + "."


@lru_cache(maxsize=4096)
def origin_key(origin: str) -> str:
    """`origin` is a `Target.origin`."""
    scheme, _, authority = origin.partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        return f"{domain_key(authority)}/"
    return f"{domain_key(host)}/{scheme}:{port}"


def is_domain(key: str) -> bool:
    return key.endswith(".")


def host_of(key: str) -> str:
    return ".".join(reversed(key.partition("/")[0][:-1].split(".")))


def origin_of(key: str) -> str:
    """For a domain, the origin of its own name."""
    scheme, _, port = key.partition("/")[2].partition(":")
    return f"{scheme}://{host_of(key)}:{port}" if port else f"https://{host_of(key)}"


def describe(key: str) -> str:
    return f"{host_of(key)} and everything under it" if is_domain(key) else origin_of(key)


def pattern(key: str) -> str:
    """As tokens name what they cover."""
    return f"*.{host_of(key)}" if is_domain(key) else origin_of(key)


def main_addresses(key: str) -> list[str]:
    """Return the keys under a domain that its owner takes for the site itself: its own name and `www`."""
    return [f"{key}/", f"{key}www.", f"{key}www./"] if is_domain(key) else []


def covers(outer: str, inner: str) -> bool:
    return inner.startswith(outer) if is_domain(outer) else inner == outer


def intersection(one: str, other: str) -> str | None:
    """What two keys have in common, if anything."""
    return other if covers(one, other) else one if covers(other, one) else None


def covering_keys(key: str) -> list[str]:
    """The key and each domain above it, the most specific first."""
    chain, end = [key], len(key) - 1
    while (end := key.rfind(".", 0, end)) >= 0:
        chain.append(key[: end + 1])
    return chain


def key_range(domain: str) -> tuple[str, str]:
    """From the first key under a domain to just past the last, since "/" follows "." in ASCII."""
    return domain, f"{domain[:-1]}/"


def within(key: str) -> Q:
    """Rows whose `site` the key covers."""
    low, high = key_range(key)
    return Q(site__gte=low, site__lt=high) if is_domain(key) else Q(site=key)


def within_any(keys: Collection[str]) -> Q:
    origins, domains = Q(site__in=[key for key in keys if not is_domain(key)]), list(filter(is_domain, keys))
    return origins | Q(_UnderAny(F("site"), domains=domains)) if domains else origins


class _UnderAny(Func):
    """Writes its own SQL: for hundreds of domains, the ORM takes far longer than the query."""

    output_field = BooleanField()

    def as_sql(self, compiler: Any, connection: Any, *args: Any, **kwargs: Any) -> tuple[str, Any]:
        column, _ = compiler.compile(self.source_expressions[0])
        domains = self.extra["domains"]
        terms = [f"({column} >= %s AND {column} < %s)"] * len(domains)
        while len(terms) > 1:
            terms = [f"({' OR '.join(group)})" for group in _in_groups(terms)]
        return terms[0], tuple(bound for domain in domains for bound in key_range(domain))


def any_of(conditions: Sequence[Q]) -> Q:
    """True for no row if there are no conditions."""
    if not conditions:
        return Q(site__in=[])
    if len(conditions) <= _TERMS_PER_GROUP:
        return Q(*conditions, _connector=Q.OR)
    return any_of([Q(ExpressionWrapper(any_of(group), BooleanField())) for group in _in_groups(conditions)])


def _in_groups(terms: Sequence[T]) -> list[Sequence[T]]:
    """SQLite refuses a chain of a thousand terms, so they go in brackets."""
    return [terms[start : start + _TERMS_PER_GROUP] for start in range(0, len(terms), _TERMS_PER_GROUP)]


def registrable_domain(host: str) -> str:
    return str(_suffix_list().privatesuffix(host) or host)


def is_public_suffix(host: str) -> bool:
    return bool(_suffix_list().is_public(host))


def find_suffix_beneath(host: str) -> str | None:
    """A rule of the list that lies under the host, whose names therefore belong to other people."""
    return _rules_by_ancestor().get(host)


@cache
def _suffix_list() -> PublicSuffixList:
    return PublicSuffixList()


@cache
def _rules_by_ancestor() -> dict[str, str]:
    found = {}
    for line in Path(PSLFILE).read_text(encoding="utf-8").splitlines():
        if line.strip() and not line.startswith(("//", "!")):
            rule = ancestor = idna_to_ascii(line.split()[0]).decode()
            while ancestor := ancestor.partition(".")[2]:
                found[ancestor] = rule
    return found


# Deeper than any real section of a site, and short enough for a database index.
MAX_PREFIX_LENGTH = 1024
