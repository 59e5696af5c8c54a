"""The messages that `journalctl -o json` does not give as text, which no search for a name would find."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ucap.logs.entry import BadLine

MESSAGE = "MESSAGE"
_NOT_TEXT = re.compile(rf'"{MESSAGE}" ?+: ?+[\[n]')


def find_hidden_messages(lines: Sequence[str]) -> Iterator[int]:
    """Yield the indexes of a journal's lines whose message is not a string."""
    if any('"__CURSOR"' in line for line in lines[:2]):
        yield from (index for index, line in enumerate(lines) if _NOT_TEXT.search(line))


def decode_message(value: Any) -> str:
    """Return a message that is listed byte by byte, or "" if the value is something else.

    journalctl does that if it has a carriage return, a colour code or bytes that are not UTF-8.
    """
    if value is None:
        raise BadLine("journalctl left out its long message, which --all keeps")
    with suppress(TypeError, ValueError):
        return bytes(map(int, value)).decode(errors="replace")
    return ""
