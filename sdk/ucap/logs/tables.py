"""Parses logs whose columns are named by a heading: the W3C format of IIS, and CSV exports."""

import csv
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

from ucap.logs.entry import BadLine
from ucap.logs.fields import Fields, join_date_and_time
from ucap.logs.names import ID_HEADER, get_meaning, normalise_name
from ucap.logs.prefixes import remove_grep_prefix

W3C_HEADING = "#Fields:"

_SEPARATORS = ",;\t|"
_LONGEST_HEADING = 20_000
_MOST_QUICK_COLUMNS = 200
_LONGEST_ROW = 100_000
_MOST_LINES_IN_A_ROW = 100  # Each costs another reading of those before it.
_W3C_CELL = re.compile(r'"[^"]*+"(?!\S)|\S++')
_WHOLE_LINE_NAMES = frozenset(("message", "raw", "log", "logline", "textpayload", "content"))
_NOTE = re.compile(r"\s+[(\[][^()\[\]]*[)\]]$")
_UTC = re.compile(r"[\s_(\[]*(?:utc|gmt)[)\]]?$", re.IGNORECASE)
# Such as the end of a server's line, `crawler_request_id="-"`.
_LABELLED_VALUE = re.compile(r'=|-"?$')
_NO_VALUE = frozenset(("null", "none", "n/a", "#n/a", "na", "nan", "(empty)", "\\n"))


class Table:
    def __init__(self, columns: list[str], id_name: str, *, in_utc: bool) -> None:
        self._columns = columns
        self._in_utc = in_utc
        self._id_columns = [
            index
            for index, name in enumerate(columns)
            if (name == id_name if id_name else get_meaning(name)[0] == "id")
        ]

    def _named(self, cells: Iterable[str]) -> Fields:
        """Return a row's cells by column, with separate date and time columns joined."""
        named: Fields = {}
        for name, cell in zip(self._columns, cells, strict=False):
            named.setdefault(name, []).append(cell)
        join_date_and_time(named, in_utc=self._in_utc)
        return named


class W3CTable(Table):
    def __init__(self, heading: str, id_name: str) -> None:
        names = heading[:_LONGEST_HEADING].removeprefix(W3C_HEADING).split()
        super().__init__([normalise_name(name) for name in names], id_name, in_utc=True)

    def has_no_id(self, line: str) -> bool:
        """Return whether the line is a whole row with nothing in its id column."""
        if "#" in line:
            return False
        if self._id_columns or '"' in line:
            return self._is_whole_without_id(_split_w3c(line))
        return line.count("\t" if "\t" in line else " ") == len(self._columns) - 1

    def _is_whole_without_id(self, cells: list[str]) -> bool:
        if len(cells) != len(self._columns):
            return False
        for index in self._id_columns:  # noqa: SIM110 (this runs for every line, and `all` is slower)
            if cells[index] not in ("", "-"):
                return False
        return True

    def split(self, line: str) -> list[str] | None:
        """Return a row's cells, or None if there is not one for each column."""
        cells = _split_w3c(remove_grep_prefix(line) if self._columns[:1] == ["date"] else line)
        return cells if len(cells) == len(self._columns) else None

    def describe_mismatch(self, line: str) -> str:
        return f"it has {len(_split_w3c(line))} values, and #Fields names {len(self._columns)}"

    def fields(self, cells: list[str]) -> Fields:
        return self._named([cell.strip('"') for cell in cells])


class CSVTable(Table):
    def __init__(self, names: list[str], separator: str, id_name: str) -> None:
        columns = [_column(name) for name in names]
        in_utc = any(_UTC.search(name.strip()[-20:]) for name in names)
        super().__init__(columns, id_name, in_utc=in_utc)
        self._separator = separator
        self._needed = max(
            (position for position, column in enumerate(columns, start=1) if column), default=0
        )
        self.unfinished = ""
        """The start of a row that has a line break inside quotes."""

    @classmethod
    def from_heading(cls, line: str, id_name: str) -> "CSVTable | None":
        """Return a table if the line names an id column or two other known ones, and otherwise None."""
        if len(line) > _LONGEST_HEADING or '":' in line:
            return None

        def score(table: CSVTable) -> int:
            meanings = [get_meaning(name)[0] for name in set(table._columns)]
            wraps_lines = not _WHOLE_LINE_NAMES.isdisjoint(table._columns)
            known = sum(meaning not in ("", "message") for meaning in meanings)
            return known + 2 * len(table._id_columns) + wraps_lines

        line = unicodedata.normalize("NFKC", line)  # East Asian keyboards have their own brackets.
        separators = (each for each in _SEPARATORS if each in line or each == ",")
        tables = (cls(_split(line, each) or [], each, id_name) for each in separators)
        best = max(tables, key=score)
        return best if score(best) >= 2 else None

    def has_no_id(self, line: str) -> bool:
        """Return whether the line is a whole row of data with nothing in its id column."""
        return ("/" in line or ":" in line) and bool(self._row_without_id.fullmatch(line))

    @cached_property
    def _row_without_id(self) -> re.Pattern[str]:
        separator = re.escape(self._separator)
        cell = rf'(?>"[^"]*+"(?:"[^"]*+")*+|(?! *+")[^{separator}]*+)'
        cells = ('(?:"-?"|-?)' if index in self._id_columns else cell for index in range(len(self._columns)))
        return re.compile(separator.join(cells) if len(self._columns) <= _MOST_QUICK_COLUMNS else "(?!)")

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
        for name in named.keys() & {self._columns[index] for index in self._id_columns}:
            named[name] = [text.lower() for text in named[name]]
        return named


def _split_w3c(line: str) -> list[str]:
    if "\t" in line:
        return line.split("\t")
    # IIS's Advanced Logging puts quotes around a value that has spaces.
    return _W3C_CELL.findall(line) if '"' in line else line.split()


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
    """Return the normalised name of a column, without any unit or note in brackets. A value has none."""
    text = _NOTE.sub("", _UTC.sub("", heading.strip()[:200]))
    name = "" if _LABELLED_VALUE.search(text) else normalise_name(text)
    return {"requestuuid": ID_HEADER, "start": "time"}.get(name, name)


def _value(cell: str) -> str:
    # A spreadsheet's apostrophe marks a cell as text.
    text = cell.strip().removeprefix("'")
    return "" if text.lower() in _NO_VALUE else text
