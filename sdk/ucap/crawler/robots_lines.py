"""Finds the records in a robots.txt, however it was saved, and those that apply to one crawler."""

import html
import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import webencodings  # type: ignore[import-untyped]

from ucap import patterns

_KEYS = {
    "agent": r"user[\W_]?agents?",
    "allow": r"allow",
    "disallow": r"dis{1,2}-?al{1,2}[oa]w(?:ed)?|diasllow",
    "delay": r"crawl[\W_]?delay",
    "usage": r"content[\W_]?usage",
    "signal": r"content[\W_]?signals?",
    "sitemap": r"site-?maps?",
}
_KEY = "|".join(f"(?P<{name}>{spellings})" for name, spellings in _KEYS.items())
# U+FFFD is what a no-break space, or part of a BOM, becomes in a file that is not UTF-8.
_RECORD = re.compile(
    rf"(?![;/])[^a-z]*+(?:{_KEY})(?:[\s\ufffd]*+[:\uff1a=]\ufffd?(?P<value>.*)|\s++(?P<word>\S+)$)",
    re.IGNORECASE,
)
# Where a line end was lost, or written as the two characters `\n`.
_NEXT_RECORD = re.compile(rf"(?:\s|(?:\\r)?\\n)(?=(?:{'|'.join(_KEYS.values())}) ?:)", re.IGNORECASE)
# Dropping NULs also reads the ASCII in UTF-16 that has no BOM, and in UTF-32.
_INVISIBLE = re.compile("[\0\x1a\u200b\u200e\u200f\u2060\ufeff]")
_QUOTES = "\"'`\u201c\u201d\u2018\u2019"
_HTML_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_HTML_INLINE_TAG = re.compile(r"</?(?:a|b|code|em|font|i|span|strong)\b[^<>]*>", re.IGNORECASE)
_HTML_TAG = re.compile(r"<[^<>]*>")
_HTML_ENTITY = re.compile(r"&#?\w{1,8};")
_RTF_BREAK = re.compile(r"\\(?:par|line)\b|\\$|[{}]", re.MULTILINE)
_RTF_CONTROL_WORD = re.compile(r"\\[a-z]+-?\d* ?")


class Record(NamedTuple):
    """One line. `key` is one of `_KEYS`."""

    key: str
    value: str


class _Audience(Enum):
    """Whom a User-agent line addresses."""

    CRAWLER = auto()
    EVERYONE = auto()
    PERHAPS_CRAWLER = auto()


def decode(body: bytes) -> str:
    text: str = webencodings.decode(body, webencodings.UTF8)[0]
    return text


def select_records(text: str, token: str) -> list[list[Record]]:
    """Return the records of the crawler's groups, or else of `*`, and then those that may be meant for it.

    As RFC 9309 says, only an Allow or Disallow line ends a group's list of crawlers. A delay or a preference
    also ends the list for later lines of its own kind, as its writer means it to.
    """
    found: dict[_Audience, list[Record]] = {}
    before_groups: list[Record] = []
    audiences: dict[str, set[_Audience]] = {}
    ended = kinds = {"rule", "delay", "preference"}
    for record in _list_records(text):
        if record.key == "agent":
            named = _read_agents(record.value.lower(), token.lower())
            audiences = {kind: named if kind in ended else audiences[kind] | named for kind in kinds}
            ended = set()
            for audience in named:
                found.setdefault(audience, [])
        elif not audiences:
            before_groups.append(record)
        else:
            kind = {"allow": "rule", "disallow": "rule", "delay": "delay"}.get(record.key, "preference")
            ended = kinds if kind == "rule" else ended | {kind}
            for audience in audiences[kind]:
                found[audience].append(record)
    if audiences:  # RFC 9309 ignores rules above the first group. With no group, they can only mean everyone.
        before_groups = [record for record in before_groups if record.key not in ("allow", "disallow")]
    certain = found.get(_Audience.CRAWLER, found.get(_Audience.EVERYONE, []))
    doubtful = found.get(_Audience.PERHAPS_CRAWLER)
    return [before_groups + certain, doubtful] if doubtful else [before_groups + certain]


def _list_records(text: str) -> Iterator[Record]:
    for line in _remove_markup(_INVISIBLE.sub("", text)).splitlines():
        line = line.partition("#")[0].strip()
        for part in _NEXT_RECORD.split(line) if line.count(":") > 1 else (line,):
            if not (match := _RECORD.match(part)):
                break
            key = next(key for key in _KEYS if match[key])
            value = (match["value"] or match["word"] or "").removesuffix("\\n").removesuffix("\ufffd").strip()
            if key != "sitemap":
                yield Record(key, value.strip(_QUOTES) if value[:1] in _QUOTES else value)


def _remove_markup(text: str) -> str:
    """Return the text of a file that a site builder wrapped in HTML, or that an editor saved as RTF."""
    if text.startswith(r"{\rtf"):
        return _RTF_CONTROL_WORD.sub("", _RTF_BREAK.sub("\n", text.replace("\r", "")))
    if text.lstrip().startswith("<") or _HTML_BREAK.search(text):
        text = _HTML_TAG.sub("\n", _HTML_INLINE_TAG.sub("", text))
        return _HTML_ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return text


def _read_agents(value: str, token: str) -> set[_Audience]:
    """Return whom a User-agent line addresses. It may list several names, with versions."""
    names = re.findall(r"(?:^|[,;|])[^\w*,;|]*+([\w*-]+)", value.partition("(")[0])
    audiences = {_Audience.EVERYONE} if "*" in names else set()
    if any(name.strip("*") == token for name in names):
        return audiences | {_Audience.CRAWLER}
    is_doubtful = (
        not value
        or token in re.findall(r"[\w-]+", value)
        or re.sub(r"[\W_]", "", value) == re.sub(r"[\W_]", "", token)
        or any(name != "*" and patterns.matches(f"{name}$", token) for name in names)
    )
    return audiences | {_Audience.PERHAPS_CRAWLER} if is_doubtful else audiences
