"""Reads a site's usage preferences: the IETF's `Content-Usage` and Cloudflare's `Content-Signal`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

import http_sf

USAGE_HEADER, SIGNAL_HEADER = "Content-Usage", "Content-Signal"
MAX_STATEMENT_LENGTH = 1024  # Real ones are under 100 characters.


class Use(StrEnum):
    """What content can be used for. No site has a way to refuse `OTHER`."""

    SEARCH = "search"
    AI_INPUT = "ai-input"
    AI_TRAIN = "ai-train"
    OTHER = "other"


_USAGE_LABELS = {"search": Use.SEARCH, "train-ai": Use.AI_TRAIN}
_SIGNAL_LABELS = {"search": Use.SEARCH, "ai-input": Use.AI_INPUT, "ai-train": Use.AI_TRAIN}
LABELS = _USAGE_LABELS | _SIGNAL_LABELS
# The values of Cloudflare's `use` signal, from the least to the most that it permits.
_REUSE_LEVELS = ("immediate", "reference", "full")
_REFUSALS = ("n", "no", "false", "disallow", "deny")
_PAIR = re.compile(r"""(?<![\w-])([\w-]+)\s*[=:]\s*["']?(\w+)""")


@dataclass(frozen=True, slots=True)
class Preferences:
    """What a site says of the use of some content. A use in neither set has no stated preference."""

    allowed: frozenset[Use] = frozenset()
    refused: frozenset[Use] = frozenset()
    # Cloudflare's `use` signal: how much of the content an AI system may keep and reproduce.
    reuse: str | None = None

    def as_dict(self) -> dict[str, bool | str]:
        """Return the stated preferences as plain values: `{"search": True, "use": "reference"}`."""
        stated: dict[str, bool | str] = {
            use.value: use in self.allowed for use in self.allowed | self.refused
        }
        return stated | {"use": self.reuse} if self.reuse else stated

    def refuses_all(self, uses: Iterable[str]) -> bool:
        """Return whether there are uses, and the site refuses each of them."""
        return bool(uses := set(uses)) and uses <= self.refused

    def __or__(self, other: "Preferences") -> "Preferences":
        """Combine two statements. Where they differ, the more restrictive one holds."""
        if other is UNSTATED or self is UNSTATED:
            return self if other is UNSTATED else other
        refused = self.refused | other.refused
        reuse = _least_reuse({self.reuse, other.reuse})
        return Preferences((self.allowed | other.allowed) - refused, refused, reuse)


UNSTATED = Preferences()


def parse_headers(usage: str | None, signal: str | None) -> Preferences:
    """Return what a response's two headers say. Join the lines of a repeated header with commas."""
    return (parse_usage(usage) if usage else UNSTATED) | (parse_signal(signal) if signal else UNSTATED)


def parse_usage(text: str) -> Preferences:
    """Parse a `Content-Usage` value, such as `train-ai=n, search=y`.

    Only the draft's exact syntax allows a use. A refusal also counts if it is misspelled.
    """
    return _parse_usage(text[:MAX_STATEMENT_LENGTH])


def parse_signal(text: str) -> Preferences:
    """Parse a `Content-Signal` value, such as `search=yes, ai-train=no`."""
    return _parse_signal(text[:MAX_STATEMENT_LENGTH])


@lru_cache(maxsize=256)
def _parse_usage(text: str) -> Preferences:
    try:
        members: Any = http_sf.parse(text.strip().encode("ascii"), tltype="dictionary")
    except ValueError:
        members = {}
    refused = _parse_signal(text).refused
    allowed = {
        _USAGE_LABELS[label]
        for label, (value, _) in members.items()
        if label in _USAGE_LABELS and isinstance(value, http_sf.Token) and value == "y"
    }
    return Preferences(frozenset(allowed - refused), refused)


@lru_cache(maxsize=256)
def _parse_signal(text: str) -> Preferences:
    pairs = _PAIR.findall(text.lower().replace("_", "-"))
    refused = {LABELS[label] for label, value in pairs if label in LABELS and value in _REFUSALS}
    allowed = {LABELS[label] for label, value in pairs if label in _SIGNAL_LABELS and value == "yes"}
    reuse = _least_reuse({value for label, value in pairs if label == "use"})
    return Preferences(frozenset(allowed - refused), frozenset(refused), reuse)


def _least_reuse(levels: set[str | None]) -> str | None:
    return next((level for level in _REUSE_LEVELS if level in levels), None)
