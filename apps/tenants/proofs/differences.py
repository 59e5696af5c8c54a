"""Says how a published text differs from the value that was asked for.

Nothing of the text is repeated unless it is part of that value: the caller may not be allowed to read it.
"""

import re
from typing import NamedTuple

VALUE_PREFIX = "ucap-verification="
_QUOTES = "\"'`\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb\\"
# A shorter piece could be part of any value, or of another attempt's.
_SHORTEST_PIECE = 6
_MOST_TYPOS = 3


class Difference(NamedTuple):
    """A near miss. `description` completes a sentence that starts "The value at ..."."""

    description: str
    code: str = "wrong_value"


def find_difference(text: str, value: str) -> Difference | None:
    """Return how `text` misses `value`, or None if it is no attempt at that value."""
    unquoted = text.strip(f"{_QUOTES} ")
    if unquoted == value:
        return Difference("has quotation marks in it. Enter it without them.", "quoted_value")
    description = _describe_missing_part(unquoted, value) or _describe_changes(unquoted, value)
    return Difference(f"{description} The whole value is {value}") if description else None


def is_other_challenge(text: str) -> bool:
    """Return whether a text that is no near miss has the form of a challenge's value."""
    return bool(re.fullmatch(rf"{VALUE_PREFIX}\w+", text.strip(f"{_QUOTES} "), re.ASCII))


def _describe_missing_part(text: str, value: str) -> str | None:
    if text in (VALUE_PREFIX, VALUE_PREFIX.removesuffix("=")):
        return f'stops at "{text}": all that follows is missing.'
    if len(text.removeprefix(VALUE_PREFIX)) < _SHORTEST_PIECE or text not in value or text in VALUE_PREFIX:
        return None
    before, _, after = value.partition(text)
    lacks_start = f'lacks its start: "{before}" is missing in front'
    is_cut = f'is cut short: "{after}" is missing at the end'
    if not after:
        return f"{lacks_start}."
    return f"{lacks_start}. It {is_cut}." if before else f"{is_cut}."


def _describe_changes(text: str, value: str) -> str | None:
    if text.lower() == value:
        return "has capital letters. Enter it in lower case."
    if re.sub(rf"[^!-~]|[{re.escape(_QUOTES)}]", "", text) == value:
        return "has a space, a line break, quotation marks or an invisible character inside it."
    if value in text:
        before, _, after = text.partition(value)
        if before == VALUE_PREFIX:
            return f'has "{VALUE_PREFIX}" twice.'
        where = "before and after" if before and after else "before" if before else "after"
        return f"has other text {where} it, which must go."
    if value.removeprefix(VALUE_PREFIX) in text:
        return f'does not start with exactly "{VALUE_PREFIX}".'
    same = next((index for index, pair in enumerate(zip(text, value, strict=False)) if len(set(pair)) > 1), 0)
    if same >= len(VALUE_PREFIX) and _is_mistyped(text[same:], value[same:]):
        return (
            f'has a mistake at character {same + 1}, after "{value[:same][-8:]}": "{value[same]}" comes next.'
        )
    return None


def _is_mistyped(rest: str, expected: str) -> bool:
    """Return whether two texts that start differently are the same after a few characters."""
    skips = range(_MOST_TYPOS + 1)
    return any(rest[typed:] == expected[meant:] for typed in skips for meant in skips)
