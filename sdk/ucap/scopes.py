"""Matches URLs against the scopes of exclusion policies, for crawlers and the portal alike."""

from collections.abc import Iterator
from enum import StrEnum

import msgspec

from ucap.urls import Target, normalise_path, parse_target


class ScopeType(StrEnum):
    ORIGIN = "origin"
    PATH_PREFIX = "path_prefix"
    DOMAIN = "domain"


class Scope(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The URLs that a policy covers, in normalised form. Use `Scope.parse` for other spellings."""

    type: ScopeType
    origin: str
    path: str = ""

    @classmethod
    def parse(cls, type: str, origin: str, path: str = "/") -> "Scope":
        kind, target = ScopeType(type), parse_target(origin)
        if kind is ScopeType.DOMAIN:
            return cls(kind, f"https://{target.host}")
        return cls(kind, target.origin, normalise_path(path) if kind is ScopeType.PATH_PREFIX else "")

    @property
    def key(self) -> str:
        """The lookup key: a bare host for a domain, and a URL otherwise, so that the two cannot collide."""
        if self.type is ScopeType.DOMAIN:
            return self.origin.removeprefix("https://")
        return self.origin + self.path

    def covers(self, target: Target) -> bool:
        key = self.key
        return key in _covering_keys(target, len(key))


class PolicySet:
    """Policies by scope. The cost of a match depends on the URL, not on how many policies there are."""

    def __init__(self) -> None:
        # Several policies may share a scope, and lifting one must leave the others in force.
        self._policies: dict[str, tuple[int, ...]] = {}
        self._longest_key = 0

    def add(self, policy: int, scope: Scope) -> None:
        key = scope.key
        present = self._policies.get(key, ())
        if policy not in present:
            self._longest_key = max(self._longest_key, len(key))
            self._policies[key] = (*present, policy)

    def remove(self, policy: int, scope: Scope) -> None:
        key = scope.key
        if others := tuple(other for other in self._policies.get(key, ()) if other != policy):
            self._policies[key] = others
        else:
            self._policies.pop(key, None)

    def covers(self, target: Target) -> bool:
        return not self._policies.keys().isdisjoint(_covering_keys(target, self._longest_key))


def _covering_keys(target: Target, longest: int) -> Iterator[str]:
    """Yield the key of each scope that would cover the target.

    Paths longer than `longest` are skipped, which keeps a very deep path cheap.
    """
    whole = f"{target.origin}{target.path}/"
    end = len(target.origin)
    while 0 <= end <= longest:
        yield whole[:end]
        end = whole.find("/", end + 1)
    domain = target.host
    while domain:
        yield domain
        domain = domain.partition(".")[2]
