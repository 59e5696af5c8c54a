"""Recognises each line's format, from the line itself and any heading above it."""

import re
from collections.abc import Iterator, Sequence

from ucap.logs import combined, indented, json_lines, layouts, prefixes, tables, values
from ucap.logs.entry import BadLine, Entry
from ucap.logs.extras import ExtrasReader
from ucap.logs.fields import Fields, Record, read_entry
from ucap.logs.matcher import CrawlerMatcher
from ucap.logs.names import NO_HEADERS
from ucap.origin.replay import RecentKeys

# A JSON object, perhaps behind the prefix that syslog or a container runtime gave it.
_JSON_START = re.compile(r'[^"{]*+(?=\{\s*+")')
# A cheap check that a line is in the combined format or JSON, or is empty.
_USUAL_SHAPE = re.compile(
    r'\{".*+(?<=\})'  # The next line covers this too, but more slowly.
    r'|(?:[^"]*+"[^"]*+")??[^"]*+(?<=[\])-] )"[^"]*+" [0-9-]|[^"{]*+\{ *+".*+(?:(?<=\})|(?<=\},))|\Z',
    re.DOTALL,
)
_LIST_OF_IDS = re.compile(
    rf"(?:crawler-request-id\s*+[:=])?+(?:[\s,;\"'`<>(){{}}\[\]*•-]*+{values.UUID.pattern})++\W*+",
    re.IGNORECASE,
)
_ID_HEADER = re.compile(r"crawler-request-id\s*+:\s*+(\w[^\s,;]*+)", re.IGNORECASE)
_HAS_DATA = re.compile(r"[0-9][:./-][0-9]")
_CLOUDFLARE_SUBREQUESTS = ("edgeWorker", "earlyHintsCache", "imageResizing")
_MAX_WRAPPERS = 3
_LONGEST_KEY = 100
_UNKNOWN = "it is in no known format"
_NAME_ELSEWHERE = "it has the crawler's name, but not where a user agent is known to be"


class LineParser:
    """Parses lines in any supported format, and remembers headings and unfinished records."""

    def __init__(self, matcher: CrawlerMatcher, own_layout: layouts.Layout | None = None) -> None:
        self._matcher = matcher
        self._extras = ExtrasReader(matcher)
        self._own_layout = own_layout
        self.layout = own_layout
        """The format of the last line that was read, if it has fixed columns."""
        self._wrapped_layout: layouts.Layout | None = None
        self.table: tables.W3CTable | tables.CSVTable | None = None
        self._object: indented.IndentedObject | None = None
        self._vercel_requests = RecentKeys()
        self.recognised = False
        """Whether any line has been a log's."""
        self.lacks_headers: bool | None = None
        """Whether all the lines that were parsed are in a format with no request headers at all."""

    @property
    def has_unfinished_record(self) -> bool:
        """Whether a record continues on the next line, which must then be parsed whatever its shape."""
        return bool(self._object or (isinstance(self.table, tables.CSVTable) and self.table.unfinished))

    @property
    def may_have_unlabelled_ids(self) -> bool:
        """Whether any UUID may be an id. In fixed columns the others, such as Envoy's, need no parsing."""
        layout = self.layout or self._wrapped_layout
        return layout is None or layout.has_unlabelled_values

    def test_ordinary(self, lines: Sequence[str]) -> Iterator[object]:
        """Test quickly whether each line is well formed in the current format. Most are, and go unparsed.

        A line with something in its id column fails, where the format has such a column.
        """
        if self.layout:
            return self.layout.test_without_id(lines)
        if self.table:
            return map(self.table.has_no_id, lines)
        if self._wrapped_layout:
            return self._wrapped_layout.test_without_id(lines, wrapped=True)
        return map(_USUAL_SHAPE.match, lines)

    def read(self, line: str, number: int, *, is_candidate: bool) -> list[Entry]:
        """Return a line's entries, or raise `BadLine`.

        `is_candidate` is true if the line may have an id, or contains a crawler's name.
        """
        text = line.strip().lstrip("\ufeff")
        if isinstance(self.table, tables.CSVTable) and self.table.unfinished:
            return self._read_row(self.table, line, number)
        if self._object:
            return self._continue_object(self._object, line)
        if text in indented.OPENINGS:
            self._object = indented.IndentedObject(line, number)
            return []
        if tables.W3C_HEADING in text and (heading := prefixes.remove_prefix(text)).startswith(
            tables.W3C_HEADING
        ):
            self._start_table(tables.W3CTable(heading, self._matcher.id_name))
            return []
        if isinstance(self.table, tables.CSVTable) and self._read_heading(line):
            return []
        if text in ("", "[", "]", "--") or (text.startswith(("#", "```")) and not is_candidate):
            return []
        if isinstance(self.table, tables.CSVTable):
            return self._read_row(self.table, line, number)
        if self.table and not _USUAL_SHAPE.match(text) and (cells := self.table.split(text)):
            return self._read_fields(self.table.fields(cells), number)
        if (entries := self._read_server_line(text, number, is_candidate=is_candidate)) is not None:
            return entries
        if self._read_heading(line):
            return []
        if self.table:
            raise BadLine(self.table.describe_mismatch(text))
        return self._read_ids(text, number)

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
        return self._read_json(whole, unfinished.number, (), 0)

    def _read_heading(self, line: str) -> bool:
        if values.UUID_MIDDLE.search(line) or (self.recognised and _HAS_DATA.search(line)):
            return False
        table = tables.CSVTable.from_heading(line.lstrip("\ufeff"), self._matcher.id_name)
        if not table or (self.table and self._matcher.is_crawler_agent(line)):
            return False
        self._start_table(table)
        return True

    def _start_table(self, table: tables.W3CTable | tables.CSVTable) -> None:
        self.table, self.layout, self.recognised = table, None, True

    def _read_row(self, table: tables.CSVTable, line: str, number: int) -> list[Entry]:
        cells = table.cells(line)
        return [] if cells is None else self._read_fields(table.fields(cells), number)

    def _read_ids(self, text: str, number: int) -> list[Entry]:
        if _LIST_OF_IDS.fullmatch(text):
            logged = [found.lower() for found in values.UUID.findall(text)]
        elif header := _ID_HEADER.fullmatch(text):
            logged = [header[1]]
        else:
            raise BadLine(_UNKNOWN)
        self.recognised = True
        ids = map(values.parse_request_id, logged)
        return [Entry(line=number, request_uuid=valid, malformed_id=malformed) for valid, malformed in ids]

    def _read_server_line(
        self, text: str, number: int, *, is_candidate: bool, times: Sequence[str] = (), depth: int = 0
    ) -> list[Entry] | None:
        """Return the entries of a line as a server wrote it, or None if it is in no such format.

        `depth` counts the wrappers that it was in, and `times` are theirs.
        """
        layout, prefix = self._own_layout, _JSON_START.match(text) if "{" in text else None
        if not prefix:
            # Text that is copied from a web page or a mail has no-break spaces. Servers escape a real one.
            text = text.replace("\xa0", " ")
        fits = layout and (layout.is_json or not prefix)
        fields = layout.parse_line(text, number, self._extras) if layout and fits else None
        if fields is None and prefix:
            # It may be an item of an array, each on a line of its own.
            if not (text := text.rstrip("], ")).endswith("}"):
                raise BadLine("it is not one whole JSON object")
            if not depth:
                self.layout = None
            self.recognised, self.lacks_headers = True, False
            times = (*prefixes.find_times(prefix[0]), *times) if prefix.end() else times
            return self._read_json(text[prefix.end() :], number, times, depth) if is_candidate else []
        if fields is None:
            layout, fields = self._parse_text(text, number)
        if fields is None:
            return None
        if not depth:
            self.layout = layout
        is_vendors = layout and layout is not self._own_layout and not layout.has_unlabelled_values
        self._wrapped_layout = layout if depth == 1 and is_vendors else None
        self.recognised = True
        self.lacks_headers = self.lacks_headers is not False and NO_HEADERS in fields
        if layout and prefixes.starts_with_time(text):
            times = (*prefixes.find_times(text.partition(" ")[0]), *times)
        return self._read_fields(fields, number, times, _MAX_WRAPPERS)

    def _parse_text(self, text: str, number: int) -> tuple[layouts.Layout | None, Fields | None]:
        """Return a text line's layout and values. The combined format is the loosest, so it is last."""
        last = self.layout or self._wrapped_layout
        if last and (fields := last.parse_line(text, number, self._extras)):
            return last, fields
        for layout in () if combined.is_stock(text) else layouts.get_built_in():
            if fields := layout.parse_line(text, number, self._extras):
                return layout, fields
        return None, combined.parse_line(text, number, self._extras)

    def _read_json(self, text: str, number: int, times: Sequence[str], depth: int) -> list[Entry]:
        records = json_lines.parse_records(text)
        self.recognised = True
        return [entry for fields in records for entry in self._read_fields(fields, number, times, depth)]

    def _is_first_of_request(self, fields: Fields) -> bool:
        """Return whether the record is the request itself, and no repeat of it.

        Vercel repeats a request with each message, and Cloudflare with each call that it makes to serve it.
        """
        if "clientrequestsource" in fields:
            return not fields["clientrequestsource"][0].startswith(_CLOUDFLARE_SUBREQUESTS)
        if "deploymentid" not in fields or not (key := fields.get("requestid", [""])[0][:_LONGEST_KEY]):
            return True
        return self._vercel_requests.add(key)

    def _read_fields(
        self, fields: Fields, number: int, times: Sequence[str] = (), depth: int = 0
    ) -> list[Entry]:
        """Return the entries for a line's values, or for the server's line that is one of them."""
        record = Record(fields)
        if entry := read_entry(record, number, self._matcher, times):
            return [entry] if self._is_first_of_request(fields) else []
        for message in record.get_all("message") if depth < _MAX_WRAPPERS else ():
            if not self._matcher.is_candidate(message):
                continue
            outer = (*record.get_all("time"), *times)
            entries = self._read_server_line(message, number, is_candidate=True, times=outer, depth=depth + 1)
            if entries is not None:
                return entries
            if self._matcher.has_labelled_id(message):
                raise BadLine("the line that it wraps is in no known format")
        if record.names_crawler(self._matcher):
            raise BadLine(_NAME_ELSEWHERE)
        return []
