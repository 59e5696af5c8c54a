"""Finds the longest robots.txt pattern that matches a URL (RFC 9309, section 2.2.2)."""

import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Generic, TypeVar

from ucap import patterns

Value = TypeVar("Value")

# What an index takes in memory beside its patterns' text.
PLAIN_BYTES, WILDCARD_BYTES = 110, 220

_ORIGIN = re.compile(r"\Ahttps?://[^/?#]*", re.IGNORECASE)
_UNDECODED = re.compile("(?:%EF%BF%BD)+")


class PatternIndex(Generic[Value]):
    """Patterns, each with a value. Those that are equally long have their values combined."""

    __slots__ = ("_combine", "_lengths", "_plain", "_wildcards", "size")

    def __init__(
        self, entries: Iterable[tuple[str, Value]], combine: Callable[[Value, Value], Value]
    ) -> None:
        values: dict[str, Value] = {}
        for pattern, value in entries:
            values[pattern] = combine(values[pattern], value) if pattern in values else value
        self._combine = combine
        self._plain = {pattern: value for pattern, value in values.items() if "*" not in pattern}
        self._lengths = sorted(set(map(len, self._plain)), reverse=True)
        # Searching for a pattern's longest piece rules most of them out quickly.
        self._wildcards = [
            (max(pattern.removesuffix("$").split("*"), key=len), pattern, value)
            for pattern, value in values.items()
            if "*" in pattern
        ]
        self.size = (
            sum(map(len, values)) + PLAIN_BYTES * len(self._plain) + WILDCARD_BYTES * len(self._wildcards)
        )

    def find(self, spellings: Iterable[str], default: Value) -> Value:
        """Return the value of the longest pattern that matches any of these spellings of one URL."""
        found: list[tuple[int, Value]] = []
        for spelling in spellings:
            text = f"{spelling}$"
            for length in self._lengths:
                if length <= len(text) and (start := text[:length]) in self._plain:
                    found.append((length, self._plain[start]))
                    break
            found += [
                (len(pattern), value)
                for piece, pattern, value in self._wildcards
                if piece in spelling and patterns.matches(pattern, spelling)
            ]
        if not found:
            return default
        longest = max(length for length, _ in found)
        return reduce(self._combine, (value for length, value in found if length == longest))


def list_spellings(url: str) -> set[str]:
    """Return the URL's path and query, with the delimiters in its query as written and unescaped."""
    spelling = patterns.respell(_ORIGIN.sub("", url).partition("#")[0] or "/")
    return {spelling, _unescape_query(spelling)}


def normalise_pattern(pattern: str) -> str:
    """Return a pattern with its escapes spelled as `list_spellings` spells them."""
    body = "*".join(map(patterns.respell, re.split(r"\*+", pattern.removesuffix("$"))))
    return _unescape_query(body) + "$" * pattern.endswith("$")


def list_allowed_patterns(value: str) -> list[str]:
    """Return the pattern of an Allow line, if it is certainly one."""
    return [normalise_pattern(value)] if value.startswith(("/", "*")) else []


def list_disallowed_patterns(value: str) -> list[str]:
    """Return every pattern that a Disallow line may mean.

    It may list several, give a whole URL, lack the first slash, or have letters that were not UTF-8.
    """
    meant = []
    for text in {value, *(part.rstrip(",; ") for part in re.split(r"\s(?=/)", value))} - {""}:
        path = text.replace("\\", "/") if text.startswith("\\") else _ORIGIN.sub("", text)
        pattern = normalise_pattern(path if path.startswith(("/", "*")) else f"/{path.removeprefix('./')}")
        meant.append(_UNDECODED.sub("%*", pattern))
    return meant


def _unescape_query(text: str) -> str:
    path, mark, query = text.partition("?")
    return path + mark + query.replace("%2F", "/").replace("%3F", "?").replace("%3B", ";")
