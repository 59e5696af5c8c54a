"""Lookups in the Public Suffix List."""

from functools import cache
from pathlib import Path

from ada_url import idna_to_ascii
from publicsuffixlist import PSLFILE, PublicSuffixList

from apps.tenants.sites.keys import host_of, origin_key


def registrable_domain(host: str) -> str:
    """Return the domain that was registered for a host: example.co.uk for www.example.co.uk."""
    return str(_suffix_list().privatesuffix(host) or host)


def find_www_variant(site: str) -> str | None:
    """Return the key of a registered name with or without `www`, given that of the other. Else None."""
    host = host_of(site)
    bare = registrable_domain(host)
    variant = {bare: f"www.{bare}", f"www.{bare}": bare}.get(host)
    return origin_key(f"https://{variant}") if variant and site.endswith("/") else None


def is_public_suffix(host: str) -> bool:
    return bool(_suffix_list().is_public(host))


def find_suffix_beneath(host: str) -> str | None:
    """Return a public suffix under the host, if there is one. Names under it belong to other people."""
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
