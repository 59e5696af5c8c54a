"""What the Public Suffix List says about a domain."""

from functools import cache
from pathlib import Path

from ada_url import idna_to_ascii
from publicsuffixlist import PSLFILE, PublicSuffixList


def registrable_domain(host: str) -> str:
    return str(_list().privatesuffix(host) or host)


def is_public_suffix(host: str) -> bool:
    return bool(_list().is_public(host))


def suffix_beneath(host: str) -> str | None:
    """A rule of the list that lies under the host, whose names therefore belong to other people."""
    return _rules_by_ancestor().get(host)


@cache
def _list() -> PublicSuffixList:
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
