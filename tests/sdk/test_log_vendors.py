"""What the vendors' documentation says of their formats, beyond the sample files."""

import io
import json
import zipfile
from datetime import UTC, datetime
from unittest.mock import Mock
from uuid import uuid4

import pytest

from ucap.logs import LogError, LogReader, json_lines
from ucap.logs.comparison import Recorded, compare
from ucap.logs.pairing import CandidatePool, group_by_time
from ucap.urls import parse_target

AT = datetime(2026, 10, 9, 21, 59, 50, tzinfo=UTC)
BOT, ADDRESS = "SearchBot/1.0", "192.0.2.40"
COMBINED = f'{ADDRESS} - - [09/Oct/2026:21:59:50 +0000] "GET /a?b=c HTTP/1.1" 200 5 "-" "{BOT}"\n'
WHEN = "2026-10-09T21:59:50.123456Z"
REQUEST = '"GET https://example.org:443/a?b=c HTTP/2.0"'
LINES = {
    "ALB over IPv4, blocked before a target": (
        f'h2 {WHEN} app/web/1 {ADDRESS}:50100 - -1 -1 -1 200 - 34 366 {REQUEST} "{BOT}" - - - "Root=1-5" "-"'
    ),
    "Classic ELB": f'{WHEN} web {ADDRESS}:1 10.0.0.1:80 0.1 0.1 0.1 200 200 0 57 {REQUEST} "{BOT}" - -',
    "Istio": (
        f'[{WHEN}] "GET /a?b=c HTTP/2" 200 - via_upstream - "-" 0 5 4 3 "{ADDRESS}" "{BOT}" "-" '
        '"example.org" "10.0.0.5:80" outbound|80||web 10.0.0.2:4 10.0.0.2:8443 10.0.0.1:5 example.org -'
    ),
    "Nginx Proxy Manager after a retry": (
        '[09/Oct/2026:21:59:50 +0000] - 502, 200 200 - GET https example.org "/a?b=c" '
        f'[Client {ADDRESS}] [Length 5] [Gzip -] [Sent-to 10.0.0.5] "{BOT}" "-"'
    ),
    "Traefik": {
        "StartUTC": WHEN, "ClientHost": ADDRESS, "ClientAddr": f"{ADDRESS}:1", "RequestHost": "example.org",
        "RequestMethod": "GET", "RequestPath": "/a?b=c", "OriginStatus": 0, "DownstreamStatus": 200,
        "request_User-Agent": BOT,
    },
    "Azure Application Gateway after a rewrite": {
        "timeStamp": WHEN,
        "properties": {
            "clientIP": ADDRESS, "httpMethod": "GET", "originalRequestUriWithArgs": "/a?b=c",
            "requestUri": "/new", "requestQuery": "d=e", "userAgent": BOT, "httpStatus": 200,
            "serverStatus": "404", "originalHost": "example.org", "host": "backend.example",
        },
    },
    "ModSecurity 2 at an offset of minus three and a half hours": {
        "transaction": {"time": "09/Oct/2026:18:29:50.075944 --03-30", "remote_address": ADDRESS},
        "request": {
            "request_line": "GET /a?b=c HTTP/1.1", "headers": {"Host": "example.org", "User-Agent": BOT},
        },
        "response": {"status": 200},
    },
    "AWS WAF": {
        "timestamp": 1791583190123, "responseCodeSent": 200,
        "httpRequest": {
            "clientIp": ADDRESS, "uri": "/a", "args": "b=c", "httpMethod": "GET",
            "headers": [
                {"name": "Host", "value": "example.org", "new": 1}, {"name": "user-agent", "value": BOT},
            ],
        },
    },
}  # fmt: skip


def read(content, **options):
    data = content if isinstance(content, bytes) else content.encode()
    reader = LogReader(io.BytesIO(data), user_agents=["SearchBot"], **options)
    entries = list(reader)
    assert not reader.skipped
    return entries


@pytest.mark.parametrize("name", LINES)
def test_each_value_is_taken_from_its_documented_place(name):
    [entry] = read(LINES[name] if isinstance(LINES[name], str) else json.dumps(LINES[name]))
    assert (entry.method, entry.host, entry.target) == ("GET", "example.org", "/a?b=c")
    assert (entry.source_ip, entry.timestamp, entry.status) == (ADDRESS, AT, 200)


@pytest.mark.parametrize(
    ("column", "logged", "sent"),
    [
        ("x-edge-location", "/caf%25C3%25A9/50%2525", "/caf%C3%A9/50%25"),
        ("s-sitename", "/café/menu+du+jour", "/caf%C3%A9/menu%20du%20jour"),
        ("s-sitename", "/c++", "/c++"),
    ],
)
def test_a_path_as_cloudfront_or_iis_spells_it_finds_its_record(column, logged, sent):
    log = f"#Fields: date time {column} cs-uri-stem cs(User-Agent)\n2026-10-09 21:59:50 A1 {logged} {BOT}\n"
    [window] = group_by_time(read(log))
    pool = CandidatePool([(Recorded("GET", parse_target(f"https://example.org{sent}"), None, AT), "record")])
    assert [found.record for found in pool.take_matches(window.lines).values()] == ["record"]


def test_vercels_messages_about_one_request_are_one_request():
    proxy = {"timestamp": 1791583190123, "method": "GET", "path": "/a?b=c", "userAgent": [BOT]}
    records = (
        {"deploymentId": "dpl_1", "requestId": key, "path": "/[page]", "message": "Hello", "proxy": proxy}
        for key in ("one", "one", "two")
    )
    entries = read("\n".join(map(json.dumps, records)))
    assert [(entry.line, entry.target) for entry in entries] == [(1, "/a?b=c"), (3, "/a?b=c")]


def test_vercels_exported_table_has_the_host_in_its_paths():
    heading = (
        "TimeUTC,timestampInMs,requestPath,requestMethod,requestQueryString,responseStatusCode,requestId,"
        "requestUserAgent,host,deploymentId,message\n"
    )
    row = f"2026-10-09 21:59:50,1791583190123,example.org/a,GET,b=c,200,one,{BOT},example.org,dpl_1,Hello\n"
    [entry] = read(heading + row * 2)
    assert (entry.host, entry.target, entry.timestamp, entry.status) == ("example.org", "/a?b=c", AT, 200)


def test_cloudflares_calls_to_serve_a_request_are_not_requests():
    record = {"ClientRequestURI": "/a", "ClientRequestUserAgent": BOT}
    sources = ("edgeWorkerCacheAPI", "edgeWorkerFetch", "eyeball", "earlyHintsCache")
    entries = read("\n".join(json.dumps({**record, "ClientRequestSource": each}) for each in sources))
    assert [entry.line for entry in entries] == [3]


def test_the_host_of_a_line_that_vector_has_parsed_is_the_client():
    record = {"agent": BOT, "host": ADDRESS, "message": "GET /a?b=c HTTP/1.1", "path": "/a?b=c"}
    [entry] = read(json.dumps(record))
    assert (entry.host, entry.source_ip, entry.target) == (None, ADDRESS, "/a?b=c")


@pytest.mark.parametrize("indent", [None, 4])
def test_a_message_that_journalctl_lists_as_bytes_or_leaves_out_is_not_dropped(indent):
    coloured, latin = f"\x1b[36mweb |\x1b[0m {COMBINED}\r", COMBINED.replace('"-"', '"https://\xe9.example"')
    messages = ["Started"] * 200 + [list(coloured.encode()), list(latin.encode("latin-1")), None]
    log = "\n".join(json.dumps({"__CURSOR": "s=1", "MESSAGE": each}, indent=indent) for each in messages)
    reader = LogReader(io.BytesIO(log.encode()), user_agents=["SearchBot"])
    assert [(entry.source_ip, entry.target) for entry in reader] == [(ADDRESS, "/a?b=c")] * 2
    assert ["--all" in note.reason for note in reader.notes] == [True]


@pytest.mark.parametrize(
    ("logged", "mismatches"), [("get", []), ("GET.", ["method"]), ("G\\x00T", ["method"])]
)
def test_a_garbled_method_is_a_mismatch(logged, mismatches):
    [entry] = read(COMBINED.replace("GET", logged))
    assert entry.method.isprintable()
    assert compare(entry, Recorded("GET", None, ADDRESS, AT)).mismatches == mismatches


def test_a_time_without_a_zone_is_kept_as_logged():
    [entry] = read(COMBINED.replace(" +0000", ""))
    assert (entry.timestamp, entry.local_time) == (None, AT.replace(tzinfo=None))


@pytest.mark.parametrize("before", ["", COMBINED])
def test_the_nuls_that_copytruncate_leaves_lose_no_line(before):
    entries = read(before + "\0" * 3_000_000 + COMBINED)
    assert [entry.source_ip for entry in entries] == [ADDRESS] * (2 if before else 1)


def test_wrapped_envoy_lines_are_passed_over_unless_they_have_an_id(monkeypatch):
    visitor = (
        f'[{WHEN}] "GET / HTTP/2" 200 - 0 5 4 3 "{ADDRESS}" "curl/8" "{uuid4()}" "example.org" "10.0.0.5:80"'
    )
    ids = [str(uuid4()), str(uuid4())]
    lines = [visitor] * 500 + [
        f'{visitor} "{ids[0]}"',
        f'{COMBINED.strip().replace(BOT, "Other")} "{ids[1]}"',
    ]
    parse = Mock(wraps=json_lines.parse_records)
    monkeypatch.setattr(json_lines, "parse_records", parse)
    entries = read("\n".join(json.dumps({"log": f"{line}\n", "stream": "stdout"}) for line in lines))
    assert [entry.request_uuid for entry in entries] == ids
    assert parse.call_count < 50


class Pipe(io.BytesIO):
    def seek(self, *args):
        raise OSError


class SmallReads(io.BytesIO):
    def read(self, size):
        return super().read(7)


def zip_to_pipe(files, *, zip64=False):
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for name, (text, compression) in files.items():
            info = zipfile.ZipInfo(name)
            info.compress_type = compression
            with archive.open(info, "w", force_zip64=zip64) as member:
                member.write(text.encode())
    return pipe.getvalue()


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("stream", [io.BytesIO, SmallReads])
def test_a_zip_from_a_pipe_may_hold_empty_files(stream, zip64):
    empty, log = ("", zipfile.ZIP_STORED), (COMBINED, zipfile.ZIP_DEFLATED)
    packed = zip_to_pipe({"a": empty, "b": empty, "c": log, "d": empty, "e": log, "f": empty}, zip64=zip64)
    reader = LogReader(stream(packed), user_agents=["SearchBot"])
    assert [entry.file for entry in reader] == ["c", "e"]
    assert [file.name for file in reader.files] == list("abcdef")


def test_a_member_of_no_stated_size_that_is_not_empty_is_not_skipped():
    with pytest.raises(LogError, match="kind of zip file cannot be read"):
        read(zip_to_pipe({"a": (COMBINED, zipfile.ZIP_STORED)}))


@pytest.mark.parametrize("name", ["ALB over IPv4, blocked before a target", "Istio"])
@pytest.mark.parametrize("end", ["", "\n", "\r\n"])
def test_a_wrapped_line_is_passed_over_only_if_it_is_whole(name, end, monkeypatch):
    ours, visitor = (json.dumps({"log": LINES[name].replace(BOT, each) + end}) for each in (BOT, "curl/8"))
    parse = Mock(wraps=json_lines.parse_records)
    monkeypatch.setattr(json_lines, "parse_records", parse)
    log = "\n".join([ours, *[visitor] * 200, visitor[:-1], visitor[:150], ours])
    reader = LogReader(io.BytesIO(log.encode()), user_agents=["SearchBot"])
    assert [entry.line for entry in reader] == [1, 204]
    assert [note.line for note in reader.notes] == [202, 203]
    assert parse.call_count < 50


@pytest.mark.parametrize("line", [COMBINED, *(line for line in LINES.values() if isinstance(line, str))])
@pytest.mark.parametrize("text", [" ", "GET ", " HTTP"])
def test_no_break_spaces_are_read_as_spaces(line, text):
    pasted = line.replace(text, text.replace(" ", "\xa0"))
    assert read(pasted) == read(line)
    assert read(json.dumps({"log": pasted})) == read(line)


@pytest.mark.parametrize("status", ["0", "000", "9", "999", "-", "-1"])
def test_a_line_with_no_real_status_keeps_its_other_values(status):
    [entry] = read(COMBINED.replace(" 200 ", f" {status} "))
    assert (entry.target, entry.source_ip, entry.timestamp, entry.status) == ("/a?b=c", ADDRESS, AT, None)


@pytest.mark.parametrize("before", [0, 1])
def test_a_damaged_line_is_never_taken_for_a_heading(before):
    uuid = str(uuid4())
    ours = f'{COMBINED.strip()} crawler_request_id="{uuid}"'
    visitors = ours.replace(BOT, "Firefox/140.0").replace(uuid, "-")
    damaged = [visitors[start:] for start in range(45, visitors.index("crawler") + 1)]
    damaged.append(visitors.replace(" 200 ", " OK "))
    if before:
        damaged.append(visitors[50:].replace("Firefox", "a, host, time, b"))
    for line in damaged:
        log = "\n".join([*[ours] * before, line, ours, visitors, ours])
        reader = LogReader(io.BytesIO(log.encode()), user_agents=["SearchBot"])
        assert [(entry.request_uuid, entry.target) for entry in reader] == [(uuid, "/a?b=c")] * (before + 2)
        assert reader.skipped == 1


def test_a_format_of_your_own_may_be_copied_with_no_break_spaces():
    log_format = '$remote_addr "$http_user_agent" $request_uri'.replace(" ", "\xa0")
    [entry] = read(f'{ADDRESS} "{BOT}" /a', log_format=log_format)
    assert (entry.source_ip, entry.target) == (ADDRESS, "/a")
