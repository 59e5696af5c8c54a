"""The commands' output and exit codes."""

import re
from collections.abc import Iterable
from datetime import datetime
from enum import IntEnum

import click
import msgspec

# Text from logs and services is untrusted, and must not send control sequences to the terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Exit(IntEnum):
    """The exit codes. Click uses 2 for a wrong command line."""

    OK = 0
    NO = 1
    FAILED = 3
    PENDING = 4


class Output:
    """Prints results as text or, with `--json`, as one JSON object a line."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json

    def result(self, data: object, *lines: str) -> None:
        """Print one result: `data` as JSON, or else `lines` as text."""
        if self.as_json:
            click.echo(msgspec.json.encode(data))
        elif lines:
            click.echo("\n".join(map(escape_unprintable, lines)))

    def results(self, items: Iterable[tuple[object, str]], if_none: str) -> None:
        """Print each `(data, line)` result, or the note `if_none` if there are none."""
        is_empty = True
        for data, line in items:
            self.result(data, line)
            is_empty = False
        if is_empty:
            self.print_note(if_none)

    def print_note(self, *lines: str) -> None:
        """Print to standard error, so that notes never mix with results."""
        click.echo("\n".join(map(escape_unprintable, lines)), err=True)


def escape_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def format_row(*cells: object) -> str:
    """Join the cells that are not empty into one line."""
    return "  ".join(format_time(cell) if isinstance(cell, datetime) else str(cell) for cell in cells if cell)


def format_time(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
