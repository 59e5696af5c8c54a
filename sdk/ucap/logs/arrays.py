"""Splits a JSON array that is on one line, as many consoles export it."""

import json
import re

_BEFORE_ITEM = re.compile(r"(?:\s*+\[|(?P<comma>,)) *+(?=\{)")
_JSON = json.JSONDecoder(parse_int=str, strict=False)


class ArraySplitter:
    """Gives each item of an array that starts the text a line of its own. Other text passes unchanged."""

    def __init__(self, longest_item: int) -> None:
        self._longest_item = longest_item
        self._buffer: str | None = ""

    def feed(self, text: str, *, final: bool) -> str:
        """Return the text that is complete so far, and keep a partial item for the next call."""
        if self._buffer is None:
            return text
        text, position, line_break = self._buffer + text, 0, ""
        pieces: list[str] = []
        while before := _BEFORE_ITEM.match(text, position):
            line_break = "\n" if before["comma"] else ""
            try:
                end = _JSON.raw_decode(text, before.end())[1]
            except (ValueError, RecursionError):
                break
            pieces += (line_break, text[position:end])
            position, line_break = end, ""
        self._buffer = rest = text[position:]
        if final or "\n" in rest.lstrip() or len(rest) > self._longest_item:
            pieces += (line_break, rest)
            self._buffer = None
        return "".join(pieces)
