"""Matches a URL's path and query against patterns with robots.txt's `*` and `$`."""

import re
from urllib.parse import quote, unquote_to_bytes

from ucap.urls import InvalidURL, Target, normalise_path

# The longest rules in real robots.txt files have about 200 characters.
MAX_PATTERN_LENGTH = 500

# Escaping one of these changes how a path is read, so their two forms are kept apart.
_DELIMITERS = "/?;"
_DELIMITER = re.compile(f"([{_DELIMITERS}])")
# `*` and `$` are always escaped, which leaves the bare ones to the pattern.
_UNESCAPED = "!&'()+,=:@"
_NEEDS_RESPELLING = re.compile(rf"[^\w.~{_UNESCAPED}{_DELIMITERS}-]", re.ASCII)


def has_wildcards(text: str) -> bool:
    """Return whether a typed path uses `*` or `$` as robots.txt does."""
    return "*" in text or text.endswith("$")


def normalise_pattern(pattern: str) -> str:
    """Return the pattern with one spelling for its escapes and stars, or raise `InvalidURL`."""
    if not pattern.startswith(("/", "*")):
        raise InvalidURL("A pattern starts with / or *.")
    if "#" in pattern:
        raise InvalidURL("A site never sees the part of an address after #. Leave it out.")
    if not pattern.isprintable() or "\\" in pattern:
        raise InvalidURL("A pattern has no backslashes or control characters. Only * and $ are special.")
    body = "*".join(map(respell, re.split(r"\*+", pattern.removesuffix("$"))))
    if re.search(r"/\.\.?[/;]", body.partition("?")[0]):
        raise InvalidURL("A pattern cannot have . or .. as a folder.")
    is_anchored = pattern.endswith("$") and not body.endswith("*")
    normalised = f"{body}$" if is_anchored else body.removesuffix("*") or "/"
    if len(normalised) > MAX_PATTERN_LENGTH:
        raise InvalidURL(f"Once encoded, a pattern has at most {MAX_PATTERN_LENGTH} characters.")
    return normalised


def get_covering_path(pattern: str) -> str:
    """Return the longest path prefix that holds every match of a normalised pattern."""
    start, stop = re.split(r"([*?$]|\Z)", pattern, maxsplit=1)[:2]
    # Only a `?` or a `$` shows that the last segment is whole.
    return normalise_path((start if stop in ("?", "$") else start.rpartition("/")[0]) or "/")


def list_spellings(target: Target) -> set[str]:
    """Return the forms of the target's path and query that a pattern is tried on.

    The path is tried normalised, so that respelling a URL does not evade a pattern, and as written, for
    patterns such as `/*;jsessionid=`. The query is tried with its delimiters escaped and not.
    """
    written, mark, query = target.request_target.partition("?")
    ends_with_slash = respell(written.rpartition("/")[2].partition(";")[0]) in ("", ".", "..")
    paths = {respell(written), respell(target.path) + "/" * ends_with_slash}
    decoded = unquote_to_bytes(query)
    queries = {quote(decoded, _UNESCAPED), quote(decoded, _UNESCAPED + _DELIMITERS)} if query else {""}
    return {f"{path}{mark}{query}" for path in paths for query in queries}


def matches(pattern: str, spelling: str) -> bool:
    """Return whether a normalised pattern matches the start of the spelling, or all of it after a `$`.

    The first place at which a piece fits leaves the most room for the rest, so one pass is enough.
    """
    first, *pieces = pattern.split("*")
    text = f"{spelling}$"
    if not text.startswith(first):
        return False
    position = len(first)
    for piece in pieces:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True


def respell(text: str) -> str:
    """Return part of a path and query with one spelling for each escape."""
    if not _NEEDS_RESPELLING.search(text):
        return text
    parts = _DELIMITER.split(text)
    parts[::2] = [quote(unquote_to_bytes(part), _UNESCAPED) for part in parts[::2]]
    return "".join(parts)
