"""CSV exports, and times as spreadsheets spell them."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.cli import main
from ucap.logs import LogReader
from ucap.logs.times import NO_ZONE, UNCLEAR_ORDER, UNKNOWN_SPELLING, TimeParser, read_zone

ID = "550e8400-e29b-41d4-a716-446655440000"
TIME = datetime(2026, 10, 9, 21, 59, 50, tzinfo=UTC)
ROW = ["2026-10-09T21:59:50Z", "192.0.2.40", "GET", "example.org", "/a,b;c", "200", 'Bot, "the" first', ID]
HEADINGS = [
    "Time,IP address,Method,Host,Path,Status,User agent,Crawler request ID",
    "EdgeStartTimestamp,ClientIP,ClientRequestMethod,ClientRequestHost,ClientRequestURI,"
    "EdgeResponseStatus,ClientRequestUserAgent,RequestHeaders.crawler-request-id",
    "@timestamp,source.ip,http.request.method,url.domain,url.original,http.response.status_code,"
    "user_agent.original,http.request.headers.Crawler-Request-ID",
    "_time,clientip,method,host,uri,status,useragent,http_crawler_request_id",
    "DATE/TIME (UTC), CLIENT IP , HTTP METHOD,HOST,URL,STATUS CODE,USER-AGENT,CRAWLER-REQUEST-ID",
]


def read(text, **options):
    reader = LogReader(io.BytesIO(text.encode()), **options)
    return list(reader), reader


def table(*rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("heading", HEADINGS, ids=lambda heading: heading[:9])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "above", ["", "\ufeff", "\ufeffsep=;\r\n", "Requests, by time\n,,,\nMade 10/10/2026\n\n"]
)
def test_an_export_is_read_whatever_its_names_separator_and_title(heading, separator, above):
    (entry,), reader = read(above + table(heading.split(","), ROW, [""] * 8, delimiter=separator))
    said = entry.timestamp, entry.source_ip, entry.method, entry.host, entry.target, entry.status
    assert said == (TIME, "192.0.2.40", "GET", "example.org", "/a,b;c", 200)
    assert (entry.request_uuid, entry.user_agent, reader.skipped) == (ID, ROW[6], 0)


def test_a_row_may_span_lines_and_one_that_is_cut_short_costs_only_itself():
    heading, row = table(HEADINGS[0].split(",")), table(ROW)
    entries, reader = read(
        heading + table([*ROW[:6], "two\nlines", ID]) + row[:75] + "\n" + row + heading + row
    )
    assert [entry.line for entry in entries] == [3, 5, 7]
    assert reader.notes == [(4, "it is cut short")]


def test_a_quote_that_never_closes_does_not_swallow_the_file():
    entries, reader = read('Note,Crawler-Request-ID\n"open\n' + '""\n' * 150 + f"x,{ID}\n")
    assert (len(entries), "100 lines" in reader.notes[0].reason) == (1, True)


def test_a_column_of_other_ids_is_not_taken_unasked():
    text = table(["Time", "URL", "Request ID"], [ROW[0], "/a", ID])
    assert [len(read(text, id_field=name)[0]) for name in (None, "request id")] == [0, 1]


def test_an_export_may_hold_the_servers_lines_whole():
    line = f'192.0.2.40 - - [09/Oct/2026:23:59:50 +0200] "GET /a HTTP/1.1" 200 1 "-" "Bot" "{ID}"'
    as_json = json.dumps({"crawler_request_id": ID, "uri": "/b"})
    entries, _ = read(table(["@timestamp", "@message"], [ROW[0], line], [ROW[0], as_json]))
    assert [entry.target for entry in entries] == ["/a", "/b"]


def test_a_date_and_a_time_may_have_a_column_each_and_the_heading_may_give_the_zone():
    (entry,), _ = read(table(["Date", "Time (UTC)", "Crawler-Request-ID"], ["9 Oct 2026", "21:59:50", ID]))
    assert entry.timestamp == TIME


@pytest.mark.parametrize(
    "text",
    [
        "2026-10-09 23:59:50",
        "2026/10/09 23:59:50.123",
        "2026-10-09 21:59:50 UTC",
        "2026-10-09 21:59:50,125 +0000 UTC",
        "20261009T215950Z",
        "09.10.2026 23:59:50",
        "9-Oct-26 23:59:50",
        "Oct 9, 2026 @ 23:59:50.125",
        "October 9th 2026, 11:59:50 PM",
        "Oct 10, 2026 12:59:50 a.m. GMT+3",
        "Fri, 09 Oct 2026 21:59:50 GMT",
        "Fri Oct  9 23:59:50 2026",
        "[09/Oct/2026:14:59:50 -0700]",
        "46304,999884259",
        "1791583190125",
    ],
)
def test_times_as_they_are_spelled(text):
    assert TimeParser(ZoneInfo("Europe/Paris")).parse_first([text], 1) == TIME


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("2026-10-09 21:59:50", NO_ZONE),
        ("2026-10-09 21:59:50 IST", NO_ZONE),
        ("10/09/2026 21:59:50Z", UNCLEAR_ORDER),
        ("2026-10-09", UNKNOWN_SPELLING),
        ("1.79158E+12", UNKNOWN_SPELLING),
    ],
)
def test_an_unclear_time_is_not_guessed_and_its_cause_is_named(text, reason):
    (entry,), reader = read(table(["Time", "Crawler-Request-ID"], [text, ID]))
    assert (entry.timestamp, reader.times.untimed, reader.times.example) == (None, 1, (2, text, reason))


def test_the_command_line_settles_unclear_times():
    text = table(["Time", "Path", "User-Agent"], ["10/09/2026 17:59:50", "/a", "ExampleBot/1.0"])
    command = ["logs", "parse", "-", "--json", "--user-agent", "examplebot"]
    assert '"10/09/2026 17:59:50" could have the day' in CliRunner().invoke(main, command, text).stderr
    result = CliRunner().invoke(main, [*command, "--month-first", "--time-zone", "america/new york"], text)
    assert (json.loads(result.stdout)["timestamp"], result.stderr) == ("2026-10-09T21:59:50Z", "")


def test_zones_as_they_are_typed():
    assert read_zone(" UTC+5:30") == read_zone("+0530") == timezone(timedelta(hours=5.5))
    assert [read_zone(text) for text in ("", "+99", "../etc", "Paris")] == [None] * 4


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*"0123:/.-+ T,٣", "2026", "12:30", "Oct", "pm", "UTC", "9" * 12]), max_size=12)
)
def test_any_text_is_a_time_of_this_millennium_or_counted(pieces):
    times = TimeParser(UTC, day_first=True)
    moment = times.parse_first(["".join(pieces)], 1)
    assert 1999 <= moment.year <= 3000 if moment else times.untimed == 1


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(st.text('ab ,;\t|"\n#', max_size=8), max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_spreadsheet_writes_in_other_cells_every_row_is_read(notes, separator):
    rows = [[ROW[0], "/a", "200", note, ID] for note in notes]
    heading = ["Time", "Path", "Status", "Note", "Crawler-Request-ID"]
    entries, reader = read(table(heading, *rows, delimiter=separator))
    assert ([entry.timestamp for entry in entries], reader.skipped) == ([TIME] * len(rows), 0)
