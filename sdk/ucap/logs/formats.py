"""Recognises each line's format, from the line itself and any heading above it."""

import re

from ucap.logs import combined, fields, indented, tables, values
from ucap.logs.entry import BadLine, Entry
from ucap.logs.matcher import CrawlerMatcher

# A JSON object, perhaps behind the prefix that syslog or a container runtime gave it.
_JSON_START = re.compile(r'[^"{]*+(?=\{\s*+")')
# These cheap patterns check a line's shape. Most lines pass, and are never parsed.
_COMBINED_SHAPE = r'[^\n"]*+(?<=\] )"[^\n"]*+" [0-9-]'
_JSON_SHAPE = r'[^\n"{]*+\{ *+".*+(?:(?<=\})|(?<=\},))'
UNUSUAL_LINE = re.compile(rf"\n(?!{_COMBINED_SHAPE}|{_JSON_SHAPE}|\n|\Z)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LIST_OF_IDS = re.compile(
    rf"(?:crawler-request-id\s*+[:=])?+(?:[\s,;\"'`<>(){{}}\[\]*•-]*+{_UUID.pattern})++\W*+", re.IGNORECASE
)
_HAS_DATA = re.compile(r"[0-9][:./-][0-9]")


class LineParser:
    """Parses lines in any supported format, and remembers headings and unfinished records."""

    def __init__(self, matcher: CrawlerMatcher) -> None:
        self._matcher = matcher
        self._combined = combined.CombinedParser(matcher)
        self.table: tables.W3CTable | tables.CSVTable | None = None
        self._object: indented.IndentedObject | None = None
        self.recognised = False
        """Whether any line has been a log's."""

    @property
    def has_unfinished_record(self) -> bool:
        """Whether a record continues on the next line, which must then be parsed whatever its shape."""
        return bool(self._object or (isinstance(self.table, tables.CSVTable) and self.table.unfinished))

    def read(self, line: str, number: int, *, is_candidate: bool) -> list[Entry]:
        """Return a line's entries, or raise `BadLine`.

        `is_candidate` is true if the line contains a UUID or a crawler's name.
        """
        text = line.strip().lstrip("\ufeff")
        if isinstance(self.table, tables.CSVTable) and self.table.unfinished:
            return self._read_row(self.table, line, number, is_candidate=True)
        if self._object:
            return self._continue_object(self._object, line)
        if text in indented.OPENINGS:
            self._object = indented.IndentedObject(line, number)
            return []
        if text.startswith(tables.W3C_HEADING):
            self.table, self.recognised = tables.W3CTable(text), True
            return []
        if not (is_candidate or (self.table and _HAS_DATA.search(text))) and self._read_heading(line):
            return []
        if text in ("", "[", "]") or text.startswith(("#", "```")):
            return []
        if isinstance(self.table, tables.CSVTable):
            return self._read_row(self.table, line, number, is_candidate=is_candidate)
        if (entries := self._read_server_line(text, number, is_candidate=is_candidate)) is not None:
            self.recognised = True
            return entries
        if self.table:
            cells = self.table.cells(text)
            return _as_list(
                fields.read_entry(self.table.fields(cells), number, self._matcher) if is_candidate else None
            )
        if _LIST_OF_IDS.fullmatch(text):
            self.recognised = True
            return [
                Entry(line=number, request_uuid=values.parse_request_id(found.lower()))
                for found in _UUID.findall(text)
            ]
        raise BadLine("it is in no known format")

    def drop_truncated_record(self, next_line: str | None, next_number: int) -> tuple[int, str] | None:
        """Drop an unfinished record if a new one starts or the log ends (`next_line` is None).

        Return the number and text of its first line, or None if nothing was dropped.
        """
        table, unfinished = self.table, self._object
        if unfinished and (next_line is None or next_line == "{"):
            self._object = None
            return unfinished.number, "{"
        if not (isinstance(table, tables.CSVTable) and (partial_row := table.unfinished)):
            return None
        if next_line is not None and not table.starts_row(next_line):
            return None
        table.unfinished = ""
        return next_number - partial_row.count("\n"), partial_row.partition("\n")[0]

    def _continue_object(self, unfinished: indented.IndentedObject, line: str) -> list[Entry]:
        self._object = None
        if (whole := unfinished.add(line)) is None:
            self._object = unfinished
            return []
        named = fields.parse_json_fields(whole)
        self.recognised = True
        return _as_list(fields.read_entry(named, unfinished.number, self._matcher))

    def _read_heading(self, line: str) -> bool:
        if table := tables.CSVTable.from_heading(line.lstrip("\ufeff"), self._matcher.id_field):
            self.table, self.recognised = table, True
        return bool(table)

    def _read_row(self, table: tables.CSVTable, line: str, number: int, *, is_candidate: bool) -> list[Entry]:
        if (cells := table.cells(line)) is None or not is_candidate:
            return []
        named = table.fields(cells)
        if entry := fields.read_entry(named, number, self._matcher):
            return [entry]
        return self._read_server_line(named.get(tables.WHOLE_LINE, [""])[0], number, is_candidate=True) or []

    def _read_server_line(self, text: str, number: int, *, is_candidate: bool) -> list[Entry] | None:
        """Return the entries of a JSON or combined-format line, or None if it is neither."""
        if "{" in text and (prefix := _JSON_START.match(text)):
            # It may be an item of an array, each on a line of its own.
            if not (text := text.rstrip("], ")).endswith("}"):
                raise BadLine("it is not one whole JSON object")
            if not (is_candidate and self._matcher.may_match(text)):
                return []
            return _as_list(
                fields.read_entry(fields.parse_json_fields(text[prefix.end() :]), number, self._matcher)
            )
        if parts := combined.LINE.match(text):
            return _as_list(self._combined.read(parts, number))
        return None


def _as_list(entry: Entry | None) -> list[Entry]:
    return [entry] if entry else []
