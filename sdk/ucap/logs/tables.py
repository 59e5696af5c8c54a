"""Parses logs whose columns are named by a heading: the W3C format of IIS, and CSV exports."""

import csv
import re
from collections.abc import Iterable

from ucap.logs import fields
from ucap.logs.entry import BadLine
from ucap.logs.fields import Fields, normalise_name

W3C_HEADING = "#Fields:"
WHOLE_LINE = "message"
"""The column in which a log service exports the server's line as it was."""

_SEPARATORS = ",;\t|"
_LONGEST_HEADING = 20_000
_LONGEST_ROW = 100_000
_MOST_LINES_IN_A_ROW = 100  # Each costs another reading of those before it.
_WHOLE_LINE_NAMES = ("message", "raw", "log", "logline", "textpayload", "content")
_NOTE = re.compile(r"\s+[(\[][^()\[\]]*[)\]]$")
_UTC = re.compile(r"[\s_(\[]*(?:utc|gmt)[)\]]?$", re.IGNORECASE)
_HAS_ZONE = re.compile(r"(?:z|utc|gmt|:\d\d(?:[.,]\d+)? ?[+-][\d:]+)$", re.IGNORECASE)
_NO_VALUE = frozenset(("null", "none", "n/a", "#n/a", "na", "nan", "(empty)", "\\n"))


class Table:
    def __init__(self, columns: list[str], *, in_utc: bool) -> None:
        self._columns = columns
        self._in_utc = in_utc

    def _named(self, cells: Iterable[str]) -> Fields:
        """Return a row's cells by column, with separate date and time columns joined."""
        named: Fields = {}
        for name, cell in zip(self._columns, cells, strict=False):
            named.setdefault(name, []).append(cell)
        if "date" in named and "time" in named and ":" not in named["date"][0]:
            named["time"] = [f"{named.pop('date')[0]} {named['time'][0]}".strip()]
        for name in fields.TIME if self._in_utc else ():
            if name in named and ":" in (time := named[name][0]) and not _HAS_ZONE.search(time):
                named[name] = [f"{time}Z"]
        return named


class W3CTable(Table):
    def __init__(self, heading: str) -> None:
        names = heading[:_LONGEST_HEADING].removeprefix(W3C_HEADING).split()
        super().__init__([normalise_name(name) for name in names], in_utc=True)

    def cells(self, line: str) -> list[str]:
        cells = line.split("\t") if "\t" in line else line.split()
        if len(cells) != len(self._columns):
            raise BadLine(f"it has {len(cells)} values, and #Fields names {len(self._columns)}")
        return cells

    def fields(self, cells: list[str]) -> Fields:
        return self._named(cell.strip('"') for cell in cells)


class CSVTable(Table):
    def __init__(self, names: list[str], separator: str) -> None:
        columns = [_column(name) for name in names]
        in_utc = any(_UTC.search(name.strip()) for name in names)
        super().__init__(columns, in_utc=in_utc)
        self._separator = separator
        self._needed = max(
            (position for position, column in enumerate(columns, start=1) if column), default=0
        )
        self.unfinished = ""
        """The start of a row that has a line break inside quotes."""

    @classmethod
    def from_heading(cls, line: str, id_field: str | None) -> "CSVTable | None":
        """Return a table if the line names an id column or two other known ones, and otherwise None."""
        if len(line) > _LONGEST_HEADING or '":' in line:
            return None
        ids = {normalise_name(id_field)} if id_field else set(fields.ID)

        def score(table: CSVTable) -> int:
            known = fields.KNOWN_NAMES.intersection(table._columns)
            return len(known) + 2 * len(ids.intersection(table._columns)) + (WHOLE_LINE in table._columns)

        tables = (cls(_split(line, each) or [], each) for each in _SEPARATORS if each in line or each == ",")
        best = max(tables, key=score)
        return best if score(best) >= 2 else None

    def starts_row(self, line: str) -> bool:
        """Return whether the line is a whole row, which means that an unfinished one was truncated."""
        is_whole = line.count('"') % 2 == 0 and any(map(str.isdigit, line))
        return is_whole and len(_split(line, self._separator) or ()) >= max(self._needed, 2)

    def cells(self, line: str) -> list[str] | None:
        """Return a row's cells, or None if it is empty or continues on the next line."""
        text, self.unfinished = self.unfinished + line, ""
        if len(text) > _LONGEST_ROW or text.count("\n") >= _MOST_LINES_IN_A_ROW:
            raise BadLine(f"its row has over {_LONGEST_ROW:,} characters or {_MOST_LINES_IN_A_ROW} lines")
        if (cells := _split(text, self._separator)) is None:
            self.unfinished = f"{text}\n"
            return None
        if not "".join(cells).strip():
            return None
        # Some programs leave out the empty cells at the end of a row, and some add more.
        if len(cells) * 2 <= self._needed or "".join(cells[len(self._columns) :]).strip():
            raise BadLine(f"it has {len(cells)} values, and the heading names {len(self._columns)}")
        return cells

    def fields(self, cells: list[str]) -> Fields:
        named = self._named(map(_value, cells))
        for name in named.keys() & fields.ID:
            named[name] = [text.lower() for text in named[name]]
        return named


def _split(text: str, separator: str) -> list[str] | None:
    """Split a row into cells, or return None if the text ends inside quotes."""
    if '"' not in text:
        return text.split(separator)
    rows = csv.reader([text, ""], delimiter=separator, skipinitialspace=True)
    try:
        cells = next(rows)
    except csv.Error:
        return []
    return cells if rows.line_num == 1 else None


def _column(heading: str) -> str:
    """Return the normalised name of a column, without any unit or note in brackets."""
    name = normalise_name(_NOTE.sub("", _UTC.sub("", heading.strip()[:200])))
    # Log services name a header's column by its full path, which differs between them.
    if name == "requestuuid" or (name.endswith(fields.ID[0]) and "resp" not in name):
        return fields.ID[0]
    if name == "start":
        return "time"
    return WHOLE_LINE if name in _WHOLE_LINE_NAMES else name


def _value(cell: str) -> str:
    # A spreadsheet's apostrophe marks a cell as text.
    text = cell.strip().removeprefix("'")
    return "" if text.lower() in _NO_VALUE else text
