"""Collects a JSON object that is spread over lines, as `jq` and firewall consoles print it."""

from ucap.logs.entry import BadLine
from ucap.logs.text import MAX_LINE_LENGTH

OPENINGS = ("{", "[{")


class IndentedObject:
    def __init__(self, opening: str, number: int) -> None:
        self.number = number
        self._closing = opening[: len(opening) - len(opening.lstrip(" \t"))] + "}"
        self._lines = ["{"]
        self._length = 0

    def add(self, line: str) -> str | None:
        """Add a line, and return the whole object's text if this line closes it."""
        self._length += len(line) + 1
        if self._length > MAX_LINE_LENGTH:
            raise BadLine(f"it is part of a JSON object of more than {MAX_LINE_LENGTH:,} characters")
        self._lines.append(line)
        return "\n".join([*self._lines[:-1], "}"]) if line.startswith(self._closing) else None
