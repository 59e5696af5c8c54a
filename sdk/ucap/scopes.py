"""Matches URLs against the scopes of exclusions and limits, for crawlers and the portal alike."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import msgspec

from ucap import patterns
from ucap.urls import Target, normalise_path, parse_target


class ScopeType(StrEnum):
    ORIGIN = "origin"
    PATH_PREFIX = "path_prefix"
    DOMAIN = "domain"
    PATTERN = "pattern"


class Scope(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The URLs that a policy covers, in normalised form. Use `Scope.parse` for other spellings."""

    type: ScopeType
    origin: str
    # For a pattern, the prefix that holds all of its matches.
    path: str = ""
    pattern: str = ""

    @classmethod
    def parse(cls, type: str, origin: str, path: str = "/", pattern: str = "") -> "Scope":
        kind, target = ScopeType(type), parse_target(origin)
        if kind is ScopeType.DOMAIN:
            return cls(kind, f"https://{target.host}")
        if kind is ScopeType.PATTERN:
            pattern = patterns.normalise_pattern(pattern)
            return cls(kind, target.origin, patterns.get_covering_path(pattern), pattern)
        return cls(kind, target.origin, normalise_path(path) if kind is ScopeType.PATH_PREFIX else "")

    @property
    def key(self) -> str:
        """The lookup key: a bare host for a domain, and a URL otherwise, so that the two cannot collide."""
        if self.type is ScopeType.DOMAIN:
            return self.origin.removeprefix("https://")
        return self.origin + self.path

    def move_to(self, origin: str) -> "Scope":
        """Return the same scope on another normalised origin."""
        return msgspec.structs.replace(self, origin=origin)

    def covers(self, target: Target) -> bool:
        key = self.key
        return key in _covering_keys(target, len(key)) and (
            not self.pattern or _matches_any(self.pattern, patterns.list_spellings(target))
        )


class Limit(NamedTuple):
    """A policy that slows requests to its scope. All that it covers, from the whole fleet, count together."""

    policy: int
    requests_per_minute: int


class _Rule(NamedTuple):
    policy: int
    pattern: str
    requests_per_minute: int | None


class PolicySet:
    """Policies by scope. A match costs the same however many there are, but for the patterns on its site."""

    def __init__(self) -> None:
        # Several policies may share a scope, and lifting one must leave the others in force.
        self._rules: dict[str, tuple[_Rule, ...]] = {}
        self._limits: dict[int, Limit] = {}
        self._longest_key = 0

    def add(self, policy: int, scope: Scope, requests_per_minute: int | None = None) -> None:
        """Add an exclusion or, with a rate, a limit."""
        key = scope.key
        present, rule = self._rules.get(key, ()), _Rule(policy, scope.pattern, requests_per_minute)
        if rule not in present:
            self._longest_key = max(self._longest_key, len(key))
            self._rules[key] = (*present, rule)
        if requests_per_minute:
            self._limits[policy] = Limit(policy, requests_per_minute)

    def remove(self, policy: int, scope: Scope) -> None:
        key = scope.key
        self._limits.pop(policy, None)
        if others := tuple(rule for rule in self._rules.get(key, ()) if rule.policy != policy):
            self._rules[key] = others
        else:
            self._rules.pop(key, None)

    def covers(self, target: Target) -> bool:
        """Return whether an exclusion covers the target. A limit does not count."""
        rules = self._match(target)
        return bool(rules) and any(not rule.requests_per_minute for rule in rules)

    def list_limits(self, target: Target) -> list[Limit]:
        """Return the limits that cover the target. A request must keep within every one."""
        if not self._limits:
            return []
        return [self._limits[rule.policy] for rule in self._match(target) if rule.requests_per_minute]

    def _match(self, target: Target) -> list[_Rule]:
        keys = self._rules.keys() & _covering_keys(target, self._longest_key)
        if not keys:
            return []
        rules = [rule for key in keys for rule in self._rules[key]]
        spellings = patterns.list_spellings(target) if any(rule.pattern for rule in rules) else set()
        return [rule for rule in rules if not rule.pattern or _matches_any(rule.pattern, spellings)]


def _matches_any(pattern: str, spellings: set[str]) -> bool:
    return any(patterns.matches(pattern, spelling) for spelling in spellings)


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
