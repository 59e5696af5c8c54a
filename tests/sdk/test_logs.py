import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from tests.support.memory import measure_memory
from ucap.cli import main
from ucap.logs import Entry, LogError, LogParser, LogReader

SAMPLES = Path(__file__).with_name("logs")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
ID, TRACE = "550e8400-e29b-41d4-a716-446655440000", "0b418cdb-231e-4a22-9a98-aa46df815a01"
START = '192.0.2.40 - - [09/Oct/2026:23:59:50 +0200] "GET /a HTTP/1.1" 200 1 "-" "Bot"'
LINE = f'{START} "{ID}"'
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"
TIME = datetime(2026, 10, 9, 21, 59, 50, tzinfo=UTC)


def read(*lines, **options):
    reader = LogReader(io.BytesIO("\n".join(lines).encode()), **options)
    return list(reader), reader


def as_json(**members):
    return json.dumps({"crawler_request_id": ID, **members})


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n").rstrip(),
        lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["plain", "gzip", "windows", "powershell"],
)
def test_each_sample_says_what_is_expected(name, saved):
    result = CliRunner().invoke(main, ["logs", "parse", "-", "--json"], saved((SAMPLES / name).read_bytes()))
    assert [json.loads(line) for line in result.stdout.splitlines()] == EXPECTED[name]
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (f'{START} "203.0.113.9" "{ID}"', {"source_ip": "203.0.113.9", "proxied": False, "forwarded": True}),
        (f'{START} "-" {ID} 0.004', {"proxied": False, "timestamp": TIME}),
        (f"example.org:443 {LINE}", {"source_ip": "192.0.2.40"}),
        (f"Oct  9 23:59:50 web nginx[7]: {LINE}", {"source_ip": "192.0.2.40", "timestamp": TIME}),
        (LINE.replace("192.0.2.40", "::ffff:10.0.0.1"), {"source_ip": "10.0.0.1", "proxied": True}),
        (LINE.replace("192.0.2.40", "crawl.example.net"), {"source_ip": None}),
        (LINE.replace("- - [", "- a 203.0.113.9 b c ["), {"source_ip": "192.0.2.40"}),
        (LINE.replace("/a", r"/\x22\xC3\xA9\"{}"), {"target": '/"é"{}'}),
        (LINE.replace("/a", r"/\x00"), {"target": None}),
        (LINE.replace("/a", "http://Example.org:80/a?b"), {"host": "example.org", "target": "/a?b"}),
        (LINE.replace("GET /a HTTP/1.1", "-"), {"method": None, "target": None}),
        (LINE.replace("Bot", rf"Bot\" \"{TRACE}"), {}),
        (rf'{LINE} "sig1=\x22https://Bots.example\x22"', {"agents": ("https://bots.example",)}),
        (f'{START} "{TRACE}" crawler_request_id="{ID}" host="Example.ORG."', {"host": "example.org"}),
        (
            as_json(request="POST /a HTTP/2", time_local="09/Oct/2026:23:59:50 +0200"),
            {"method": "POST", "timestamp": TIME},
        ),
        (
            as_json(msec="1791583190.999", remote_addr="[2001:DB8::1]:80"),
            {"timestamp": TIME, "source_ip": "2001:db8::1"},
        ),
        (as_json(uri="/a b", args="q=1"), {"target": "/a b?q=1", "exact_target": False}),
        (as_json(request="/a b", query="?q=1"), {"target": "/a b?q=1", "exact_target": False}),
        (as_json(url="/a", query="q=1"), {"target": "/a?q=1", "exact_target": True}),
        (as_json(request_uri="/a", args="rewritten=1"), {"target": "/a"}),
        (as_json(status=200) + ",", {"status": 200}),
        (as_json(time="2026-10-09 21:59:50"), {"timestamp": None}),
        (as_json(time="09/Oct/2026:17:59:50.1 --0400"), {"timestamp": TIME}),
        (as_json(remote_addr="192.0.2.1", http_x_forwarded_for="203.0.113.9"), {"source_ip": "203.0.113.9"}),
        (as_json(request_uri="/a").replace("/a", r"/\x22\\x22"), {"target": '/"\\x22'}),
        (as_json(request={"headers": {"Status": "200", "Method": "PUT"}}), {"status": None, "method": None}),
        (
            json.dumps(
                {
                    "transaction": {
                        "client_ip": "192.0.2.4",
                        "time_stamp": "Fri Oct  9 23:59:50 2026",
                        "request": {"method": "GET", "uri": "/a", "headers": {"CRAWLER-REQUEST-ID": ID}},
                        "response": {"http_code": 403},
                    }
                }
            ),
            {"source_ip": "192.0.2.4", "timestamp": None, "target": "/a", "status": 403},
        ),
    ],
)
def test_lines_as_servers_write_them(line, wanted):
    (entry,), _ = read(line)
    assert structs.asdict(entry).items() >= {"request_uuid": ID, **wanted}.items()


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".jsonl")])
def test_json_may_be_indented_or_in_an_array(name):
    lines = (SAMPLES / name).read_text().splitlines()
    documents = [json.loads(line) for line in lines]
    for text in (
        json.dumps(documents, indent=2),
        json.dumps(documents),
        json.dumps(documents, separators=",:") + "\n",
        "\n".join(json.dumps(document, indent="\t") for document in documents),
        "```json\n[" + ",\n".join(lines) + "]\n```",
    ):
        entries, reader = read(text)
        assert [entry.target for entry in entries] == [each["target"] for each in EXPECTED[name]]
        assert reader.skipped == 0


def test_an_array_on_one_line_may_be_long_or_cut_short_and_each_item_counts_as_a_line():
    items = [as_json(url=f"/{number}}},{{", padding="x" * 1000) for number in range(1500)]
    entries, reader = read(f"[{','.join(items)}"[:-9])
    assert [(entry.line, entry.target) for entry in entries] == [(n + 1, f"/{n}}},{{") for n in range(1499)]
    assert [note.line for note in reader.notes] == [1500]


def test_a_log_that_was_truncated_in_place_starts_with_zeros():
    assert [entry.target for entry in read("\0" * 99 + LINE, LINE)[0]] == ["/a", "/a"]


def test_an_indented_object_keeps_its_inner_lines_and_one_that_is_cut_short_costs_only_itself():
    whole = [
        "{",
        ' "headers": [',
        '  {"name": "Host", "value": "example.org"}',
        " ],",
        f' "ucap_id": "{ID}"',
        "}",
    ]
    (entry,), reader = read(*whole[:3], *whole)
    assert (entry.line, entry.host, reader.notes) == (4, "example.org", [(1, "it is cut short")])


def test_traefik_json_has_the_target_as_it_was_sent():
    line = {
        "ClientAddr": "192.0.2.40:50100",
        "ClientHost": "192.0.2.40",
        "DownstreamStatus": 404,
        "OriginStatus": 0,
        "RequestAddr": "example.org:443",
        "RequestHost": "example.org",
        "RequestMethod": "GET",
        "RequestPath": "/caf%C3%A9?q=1",
        "RouterName": f"{TRACE}@docker",
        "StartUTC": "2026-10-09T21:59:50.125000321Z",
        "request_Crawler-Request-Id": ID,
        "request_User-Agent": "Bot",
        "time": "2026-10-09T23:59:58+02:00",
    }
    (entry,), _ = read(json.dumps(line))
    assert entry == Entry(
        line=1, request_uuid=ID, method="GET", host="example.org", target="/caf%C3%A9?q=1",
        source_ip="192.0.2.40", timestamp=TIME, status=404, user_agent="Bot",
    )  # fmt: skip


def test_traefik_common_lines_have_no_id_whatever_their_router_is_called():
    line = f'{START} 7 "{TRACE}@docker" "http://172.18.0.3:80" 3ms'
    entries, reader = read(line, line.replace(" - - ", ", 10.0.0.1 - - "), user_agents=["Bot"])
    said = [(entry.request_uuid, entry.source_ip, entry.timestamp, entry.proxied) for entry in entries]
    assert (said, reader.skipped) == ([(None, "192.0.2.40", TIME, False)] * 2, 0)


@pytest.mark.requirement("SIG-4")
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f'{START} "{ID}, {TRACE}"', "repeated"),
        (as_json(crawler_request_id=[ID, ID]), "repeated"),
        (as_json(other=ID).replace("other", "crawler_request_id"), "repeated"),
        (
            json.dumps({"httpRequest": {"headers": [{"name": "Crawler-Request-ID", "value": ID}] * 2}}),
            "repeated",
        ),
        (LINE[:-5], "cut short"),
        (LINE[:-1] + r"\"" * 400_000, "cut short"),
        (as_json()[:-1], "JSON"),
        (as_json(deep="X").replace('"X"', "[" * 100_000), "JSON"),
        (LINE + " " * 1_100_000, "longer"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_bad_line_is_skipped_with_its_reason_and_the_rest_is_read(line, reason):
    entries, reader = read(LINE, line, LINE)
    assert ([entry.line for entry in entries], reader.skipped, reader.notes[0].line) == ([1, 3], 1, 2)
    assert reason in reader.notes[0].reason


def test_other_uuids_are_not_request_ids():
    echoed = json.dumps({"x_request_id": ID, "resp_headers": {"Crawler-Request-Id": [ID]}})
    entries, reader = read(
        START.replace("Bot", ID), START.replace('"-"', f'"{ID}"'), f"{START} trace={ID}", echoed
    )
    assert (entries, reader.skipped, reader.lines) == ([], 0, 4)


def test_two_columns_of_uuids_are_not_guessed_between():
    lines = f'{START} "{TRACE}" "-"', f'{START} "{TRACE}" "{ID}"'
    with pytest.raises(LogError, match=r"Line 2: fields 1 and 2.*--id-field"):
        read(*lines)
    assert [entry.request_uuid for entry in read(*lines, id_field="2")[0]] == [ID]


@pytest.mark.parametrize(
    "lines", [[json.dumps({"Bot-Ref": ID})], [f"{START} bot_ref={ID}"], ["#Fields: BotRef", ID]]
)
def test_the_id_may_have_any_name(lines):
    assert [len(read(*lines, id_field=name)[0]) for name in (None, "bot-ref")] == [0, 1]


def test_w3c_columns_change_at_a_heading_and_only_there():
    entries, _ = read(
        "#Fields: cs-method cs(Crawler-Request-ID)", "GET -", f"GET {ID}", "/#Fields: -", f"PUT {ID}",
        "#Fields: Crawler-Request-ID cs-method", f"{ID} HEAD",
    )  # fmt: skip
    assert [(entry.line, entry.method) for entry in entries] == [(3, "GET"), (5, "PUT"), (7, "HEAD")]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"ref,colour\n{ID},red".encode(), "no known log format"),
        (gzip.compress(LINE.encode())[:-9], "cut short"),
        (gzip.compress(bytes(3_000_000)), "longer than 2,000,000"),
    ],
    ids=["other table", "cut", "bomb"],
)
def test_a_file_that_cannot_be_read_says_why(data, message):
    with pytest.raises(LogError, match=message):
        list(LogReader(io.BytesIO(data), max_length=2_000_000))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("size", [1, 7, 4096])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "parts",
    [
        (f"\ufeff{LINE.replace('/a', '/é')}\r\n", f"{LINE}\r{LINE}"),
        (f"\ufeff[{as_json(url='/é')}, ", f"{as_json(url='/a')},{as_json(url='/a')}]"),
    ],
    ids=["lines", "array"],
)
def test_bytes_may_arrive_in_pieces_of_any_size_and_gzip_files_may_be_joined(pack, size, encoding, parts):
    data = b"".join(pack(part.encode(encoding)) for part in parts)
    parser = LogParser()
    pieces = [*(data[start : start + size] for start in range(0, len(data), size)), b""]
    entries = [entry for piece in pieces for block in parser.feed(piece) for entry in block]
    assert [(entry.line, entry.target) for entry in entries] == [(1, "/é"), (2, "/a"), (3, "/a")]


def summarise(data):
    """The numbers of the crawler's lines, how many lines were skipped, and the bytes read."""
    reader = LogReader(io.BytesIO(data))
    return [entry.line for entry in reader], reader.skipped, reader.bytes_read


def test_a_line_without_an_end_takes_no_memory():
    data = gzip.compress(f"{LINE}\n".encode() + b"x" * 40_000_000, 1)
    summary, _, peak = measure_memory(summarise, data)
    assert summary == ([1], 1, len(data))
    assert peak < 10_000_000


def test_unreadable_lines_are_counted_with_samples_whoever_they_are_from():
    _, reader = read(START, "", "Segmentation fault", START[:60], '{"a": "b', "# a remark", START)
    assert (reader.lines, reader.skipped) == (7, 3)
    assert reader.samples == {3: "Segmentation fault", 4: START[:60], 5: '{"a": "b'}


@pytest.mark.parametrize(
    ("user_agent", "is_ours"),
    [
        ("SearchBot/1.0 (+https://bots.example/bot)", True),
        ("Mozilla/5.0 (compatible; searchbot/2)", True),
        ("İİİ SEARCHBOT", True),
        ("OAI-SearchBot/1.0", False),
        ("SearchBot-Images/1.0", False),
        ("Other/1.0 (+https://other.example/searchbot)", False),
    ],
)
def test_a_line_without_an_id_is_found_by_the_name_in_its_user_agent(user_agent, is_ours):
    for lines in (
        [START.replace("Bot", user_agent), START.replace("/a", "/SearchBot")],
        [json.dumps({"request": {"uri": "/a", "headers": {"User-Agent": [user_agent]}}})],
        ["#Fields: cs-uri-stem cs(User-Agent)", f"/a {user_agent.replace(' ', '+')}"],
        ["Path,User agent", f'/a,"{user_agent}"'],
    ):
        entries, reader = read(*lines, user_agents=["SearchBot"])
        assert [(entry.request_uuid, entry.target) for entry in entries] == [(None, "/a")] * is_ours
        assert (read(*lines)[0], reader.skipped) == ([], 0)


@pytest.mark.parametrize(
    ("user_agent", "rest", "is_a_visitor"),
    [
        (BROWSER, f'"{ID}"', True),
        ("okhttp/4.12.0", f'"{ID}"', True),
        (BROWSER, f"crawler_request_id={ID}", False),
        (BROWSER, rf'"{ID}" "sig1=\x22https://bots.example\x22"', False),
        (f"{BROWSER} (compatible; Fetcher/1.0)", f'"{ID}"', False),
        (f"{BROWSER} Gleaner/1.0", f'"{ID}"', False),
    ],
)
def test_a_crawler_that_looks_like_a_browser_is_not_hidden(user_agent, rest, is_a_visitor):
    line = f"{START.replace('Bot', user_agent)} {rest}"
    assert len(read(line)[0]) == 1
    assert len(read(line, user_agents=["Gleaner"], spare_visitors=True)[0]) == (not is_a_visitor)


def test_ids_may_be_listed_as_people_paste_them():
    entries, reader = read(
        f" {ID.upper()} ", f'"{ID}", "{TRACE}",', f"- {{{ID}}}", f"Crawler-Request-ID: {ID}"
    )
    assert [entry.request_uuid for entry in entries] == [ID, ID, TRACE, ID, ID]
    assert reader.skipped == 0


def test_a_long_log_is_read_in_flat_memory_and_its_lines_are_numbered():
    data = (f'{START} "-"\n' * 199 + f"{LINE}\n").encode() * 1000
    summary, _, peak = measure_memory(summarise, data)
    assert summary == (list(range(200, 200_001, 200)), 0, len(data))
    assert peak < len(data) / 5


@pytest.mark.parametrize("command", ["parse", "check"])
@pytest.mark.parametrize(("name", "message"), [("absent.log", "No such file"), (".", "Is a directory")])
def test_a_file_that_cannot_be_opened_is_a_failure_and_no_usage_error(tmp_path, command, name, message):
    result = CliRunner().invoke(main, ["logs", command, str(tmp_path / name), "--json"])
    assert result.exit_code == 3
    assert message in json.loads(result.stdout)["error"]


def test_a_log_cannot_steer_the_terminal():
    result = CliRunner().invoke(main, ["logs", "parse", "-"], LINE.replace("/a", "/\x9b2J\u202e"))
    assert r"/\x9b2J\u202e" in result.stdout


PIECES = st.sampled_from(
    [
        *'"\\[]{}:,;= \n\r\t\x00é#-',
        ID,
        "\\x",
        "\\ud800",
        "null",
        "1e999",
        "9" * 30,
        "#Fields: ",
        "\n{\n",
        "\nCrawler-Request-ID;time;url\n",
        "https://",
        "[]",
        "%",
    ]
)


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.sampled_from(sorted(EXPECTED)), st.data())
def test_damaged_logs_never_crash_and_give_only_what_can_be_sent(name, data):
    text = (SAMPLES / name).read_text()
    for _ in range(data.draw(st.integers(1, 12))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(PIECES) + text[start + data.draw(st.integers(0, 12)) :]
    with suppress(LogError):
        for entry in read(text, user_agents=["ExampleCrawler"])[0]:
            assert entry.request_uuid is None or entry.request_uuid in text.lower()
            assert entry.target is None or (entry.target.encode()[:1] == b"/" and "\x00" not in entry.target)
            assert entry.timestamp is None or entry.timestamp.tzinfo is UTC
