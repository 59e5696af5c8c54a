"""The formats of proxies, CDNs and log services, and the ways in which their lines get wrapped."""

import io
import json
import random
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from ucap.cli import main
from ucap.logs import LogError, LogParser, LogReader

SAMPLES = Path(__file__).with_name("logs") / "formats"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
# Nothing says which of this line's two addresses is the client's.
TWO_ADDRESSES = "peer-then-xff.log"
ID = "550e8400-e29b-41d4-a716-446655440000"
BOT = "Mozilla/5.0 (compatible; SearchBot/1.0)"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0"
HEAD = '192.0.2.40 - - [09/Oct/2026:21:59:50 +0000] "GET /a HTTP/1.1" 200 1'
LINE = f'{HEAD} "-" "{BOT}"'
TIME = datetime(2026, 10, 9, 21, 59, 50, tzinfo=UTC)
WRAPPERS = {
    "none": "{}".format,
    "grep -H": "/var/log/nginx/access.log.1:{}".format,
    "grep -n": "2345:{}".format,
    "grep -Hn": "site.example:17:{}".format,
    "findstr": r"C:\logs\access.log:17:{}".format,
    "syslog": "Oct  9 21:59:50 10.0.0.5 web[7]: {}".format,
    "CRI": "2026-10-09T21:59:50.125Z stdout F {}".format,
    "Compose": "web-1  | {}".format,
    "Docker": lambda line: json.dumps({"log": f"{line}\n", "stream": "stdout"}),
    "journald": lambda line: json.dumps({"MESSAGE": line, "_SYSTEMD_INVOCATION_ID": ID}),
    "Docker in Vector": lambda line: json.dumps({"message": json.dumps({"log": line})}),
    "CloudWatch": lambda line: json.dumps({"events": [{"message": line}]}),
}


def read(*lines, **options):
    reader = LogReader(io.BytesIO("\n".join(lines).encode()), user_agents=["SearchBot"], **options)
    return list(reader), reader


def get_lines(name):
    """The heading's lines, the crawler's line and a visitor's."""
    *heading, crawler, visitor = (SAMPLES / name).read_text().splitlines()
    return heading, crawler, visitor


def has(entry, **wanted):
    return {name: structs.asdict(entry)[name] for name in wanted} == wanted


@pytest.mark.parametrize("name", EXPECTED)
def test_each_sample_gives_the_crawlers_line_however_it_is_wrapped(name):
    wanted = EXPECTED[name] | {"timestamp": TIME, "proxied": name == TWO_ADDRESSES}
    if name == TWO_ADDRESSES:
        del wanted["source_ip"]
    heading, *lines = get_lines(name)
    wrappers = ["none", "grep -H", "grep -Hn"] if heading else list(WRAPPERS)
    if name == "haproxy.log":
        wrappers = [each for each in wrappers if each not in ("syslog", "CRI")]
    for wrapper in wrappers:
        entries, reader = read(*heading, *map(WRAPPERS[wrapper], lines), zone=UTC)
        found = [{key: getattr(entry, key) for key in wanted} for entry in entries]
        assert (wrapper, found, reader.notes) == (wrapper, [wanted], [])


@pytest.mark.parametrize("name", EXPECTED)
def test_a_line_is_found_in_any_block_and_after_any_other_format(name):
    heading, crawler, visitor = get_lines(name)
    for other in ("envoy-text.log", "haproxy.log", "google-cloud-lb.jsonl", "gandi.log"):
        parser = LogParser(user_agents=["SearchBot"], spare_visitors=True)
        lines = [*get_lines(other)[1:], *heading, visitor, crawler, visitor, crawler]
        chunks = [*(f"{line}\n".encode() for line in lines), b""]
        found = [entry.line for chunk in chunks for block in parser.feed(chunk) for entry in block]
        assert (found, parser.skipped) == ([1, len(lines) - 2, len(lines)], 0)


@pytest.mark.parametrize(
    ("line", "address"),
    [
        (f"12:{LINE}".replace("192.0.2.40", "2001:db8::1"), "2001:db8::1"),
        (f"2345:{LINE}".replace("192.0.2.40", "2001:db8::1"), "2001:db8::1"),
        (f"a.log:{LINE}".replace("192.0.2.40", "2a01:4f8::1"), "2a01:4f8::1"),
        (LINE.replace("192.0.2.40", "2600:3c00::1"), "2600:3c00::1"),
        (f"access.log-12-{LINE}", "192.0.2.40"),
        (f"    12\t{LINE}", "192.0.2.40"),
        (f'{LINE} "203.0.113.9"', "203.0.113.9"),
        (f'{LINE} "10.1.1.1, 203.0.113.9, 198.51.100.9"', "203.0.113.9"),
        (f'{HEAD} "{BOT}" "203.0.113.9"', "203.0.113.9"),
        (f'{HEAD} "example.org" "-" "{BOT}"', "192.0.2.40"),
        (f'{LINE} "-"', "192.0.2.40"),
        (f'{LINE} "198.51.100.9:8080"', "192.0.2.40"),
        (f'{LINE} forwarded="for=203.0.113.9;proto=https"', "203.0.113.9"),
        (
            json.dumps({"ua": BOT, "c-ip": "192.0.2.4", "x-edge-location": "A", "xff": "203.0.113.9"}),
            "192.0.2.4",
        ),
    ],
)
def test_the_clients_address_is_found_and_can_be_compared(line, address):
    (entry,), _ = read(line)
    assert has(entry, source_ip=address, proxied=False, user_agent=BOT)


@pytest.mark.parametrize("invented", ["12345", ID.upper(), ID.replace("-41d4", "-11d4"), "x" * 500])
@pytest.mark.parametrize(
    "lines",
    [
        [f'{HEAD} "-" "curl/8" crawler_request_id="ID"'],
        [WRAPPERS["Docker"](f'{HEAD} "-" "curl/8" crawler_request_id="ID"')],
        ['{"request": {"headers": {"Crawler-Request-Id": ["ID"]}}}'],
        ['{"httpRequest":{"headers":[{"name":"crawler-request-id","value":"ID"}]}}'],
        ["#Fields: cs-method cs(Crawler-Request-ID)", "GET -", "GET ID"],
    ],
    ids=["combined", "Docker", "Caddy", "AWS WAF", "W3C"],
)
def test_an_invented_id_gives_an_entry(lines, invented):
    (entry,), reader = read(
        *(line.replace('"ID', f'"{invented}').replace(" ID", f" {invented}") for line in lines)
    )
    assert has(entry, request_uuid=None, malformed_id=invented[:64], guessed_id=False)
    assert reader.skipped == 0


def test_an_invented_id_may_be_pasted_or_lack_a_label():
    version_1 = ID.replace("-41d4", "-11d4")
    entries, _ = read(
        version_1, "Crawler-Request-ID: 12345", f'{LINE} "{version_1}"', f'{LINE} "{ID}"', f'{LINE} "7"'
    )
    assert [(entry.malformed_id, entry.guessed_id) for entry in entries] == [
        (version_1, False), ("12345", False), (version_1, True), (None, True), ("7", True),
    ]  # fmt: skip


def test_envoys_trace_id_is_not_ours_but_an_added_id_is():
    _, crawler, visitor = get_lines("envoy-text.log")
    entries, _ = read(visitor.replace("Firefox", "Googlebot"), crawler, f'{crawler} "{ID}"')
    assert [(entry.line, entry.request_uuid) for entry in entries] == [(2, None), (3, ID)]


@pytest.mark.parametrize(
    "line",
    [
        f'[2026-10-09T21:59:50.125Z] "GET /a?b HTTP/2" 200 - via_upstream - "-" 0 9 4 3 "192.0.2.40" "{BOT}" '
        f'"{ID}" "example.org" "10.0.0.5:80" web 10.0.0.6:4 10.0.0.6:443 10.0.0.1:5 example.org -',
        "2026-10-09T21:59:50.125Z web 192.0.2.40:5 10.0.0.5:80 0.0 0.1 0.0 200 200 0 9 "
        f'"GET https://example.org:443/a?b HTTP/1.1" "{BOT}" - -',
        '[09/Oct/2026:21:59:50 +0000] 200 - GET https example.org "/a?b" [Client 192.0.2.40] [Length 9] '
        f'[Gzip -] "{BOT}" "-"',
        '[09/Oct/2026:21:59:50 +0000] - 502, 200 200 - GET https example.org "/a?b" [Client 192.0.2.40] '
        f'[Length 9] [Gzip -] [Sent-to web] "{BOT}" "-"',
        json.dumps({
            "timestamp": 1791583199000, "host": "x.vercel.app", "path": "/[slug]", "requestId": ID,
            "proxy": {
                "timestamp": 1791583190125, "method": "GET", "host": "example.org", "path": "/a?b",
                "userAgent": [BOT], "clientIp": "192.0.2.40", "statusCode": 200,
            },
        }),
        json.dumps({"records": [{"properties": {"userAgent": BROWSER, "clientIP": "203.0.113.9"}}, {
            "timeStamp": "2026-10-09T21:59:50+00:00",
            "properties": {
                "clientIP": "192.0.2.40", "httpMethod": "GET", "originalRequestUriWithArgs": "/a?b",
                "requestUri": "/rewritten", "userAgent": BOT, "httpStatus": 200, "host": "backend",
                "originalHost": "example.org",
            },
        }]}),
        json.dumps({"transaction": {
            "client_ip": "192.0.2.40", "time_stamp": "Fri Oct  9 23:59:50 2026",
            "request": {
                "method": "GET", "uri": "/a?b", "headers": {"Host": "example.org", "User-Agent": BOT},
            },
            "response": {"http_code": 200, "headers": {"Date": "Fri, 09 Oct 2026 21:59:50 GMT"}},
        }}),
    ],
    ids=["Istio", "classic balancer", "Proxy Manager", "retried", "Vercel", "Azure batch", "ModSecurity 3"],
)  # fmt: skip
def test_more_vendors(line):
    (entry,), _ = read(line)
    assert has(
        entry, request_uuid=None, method="GET", host="example.org", target="/a?b", source_ip="192.0.2.40",
        timestamp=TIME, status=200, proxied=False,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("word", "month"),
    [("Mär", 3), ("déc.", 12), ("juin", 6), ("juil.", 7), ("ago", 8), ("paź", 10), ("мая", 5), ("11月", 11)],
)
def test_a_month_may_have_its_local_name(word, month):
    (entry,), _ = read(LINE.replace("Oct", word))
    assert entry.timestamp == TIME.replace(month=month)


@pytest.mark.parametrize(
    "line",
    [
        json.dumps({"who": BOT, "path": "/a"}),
        json.dumps({"log": f"/a | {BOT}"}),
        json.dumps({"log": f"/a | crawler_request_id={ID}"}),
        f'{HEAD} "-" "-" client_software="{BOT}"',
        f"# {LINE[:20]} {BOT}",
    ],
)
def test_a_line_with_the_name_or_an_id_in_an_unknown_place_is_reported(line):
    entries, reader = read(LINE, line)
    assert (len(entries), [note.line for note in reader.notes]) == (1, [2])


def test_the_name_in_a_visitors_query_or_referer_is_no_reason_for_a_report():
    url = "https://example.org/?q=SearchBot"
    entries, reader = read(
        f'{HEAD.replace("/a", url)} "{url}" "{BROWSER}"',
        json.dumps({"url": url, "referer": url, "ua": BROWSER}),
    )
    assert (entries, reader.skipped) == ([], 0)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_line_with_the_name_or_an_id_is_never_dropped(name):
    """The line is cut, or its columns or keys are changed, and it follows a block of whole lines."""
    chance = random.Random(name)
    heading, crawler, visitor = get_lines(name)
    signs = ["SearchBot/1.0", EXPECTED[name]["request_uuid"] or "SearchBot/1.0"]
    for _ in range(150):
        start = chance.randrange(len(crawler))
        end = start + chance.choice([0, 1, 5, 20, len(crawler)])
        line = crawler[:start] + chance.choice(["", " ", " x ", ' "x" ', '"', "\t", "}"]) + crawler[end:]
        if not any(f"{before}{sign}" in line for sign in signs for before in (" ", '"', "|")):
            continue
        parser = LogParser(user_agents=["SearchBot"])
        chunks = ["\n".join([*heading, visitor, crawler, ""]).encode(), f"{line}\n".encode(), b""]
        found = [entry.line for chunk in chunks for block in parser.feed(chunk) for entry in block]
        assert parser.lines in found + [note.line for note in parser.notes], line


PIECES = st.sampled_from([*"\"\\[]{}():,;=|#%$ \n\t\x00é-'", ID, "\\x", "\\ud800", "#FF", "9" * 30, "10月"])


def damage(text, data):
    for _ in range(data.draw(st.integers(1, 6))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(PIECES) + text[start + data.draw(st.integers(0, 12)) :]
    return text


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(sorted(EXPECTED)), st.data())
def test_damaged_lines_never_crash_and_give_only_what_can_be_stored(name, data):
    with suppress(LogError):
        for entry in read(damage((SAMPLES / name).read_text(), data))[0]:
            for text in (entry.target, entry.malformed_id, entry.host, entry.method):
                assert b"\x00" not in (text or "").encode()


OWN_FORMATS = [
    (
        "log_format main escape=default '$host|$remote_addr|$time_iso8601|'  # a remark\n"
        "    '$request_method $uri$is_args$args|$status|$http_user_agent|$http_crawler_request_id';\n"
        "access_log /var/log/nginx/access.log main;",
        "example.org|192.0.2.40|2026-10-09T23:59:50+02:00|GET /a?b|200|{agent}|{id}",
    ),
    (
        "$time_local $remote_addr:$remote_port $request $http_user_agent $status ${host} "
        "$http_crawler_request_id",
        "09/Oct/2026:21:59:50 +0000 192.0.2.40:5 GET /a?b HTTP/2.0 {agent} 200 example.org {id}",
    ),
    (
        """log_format j escape=json '{"a":"$remote_addr","b":$msec,"c":"$request_method $scheme://$host'"""
        """ '$request_uri","d":$status,"e":"$http_user_agent","f":"$http_crawler_request_id"}';""",
        '{{"a":"192.0.2.40","b":1791583190.125,"c":"GET https://example.org/a?b","d":200,'
        '"e":"{agent}","f":"{id}"}}',
    ),
    (
        r'LogFormat "%{Host}i\t%a\t%{%Y-%m-%d %H:%M:%S %z}t\t%m\t%U%q\t%>s\t\"%{User-agent}i\"\t' + "\\\n"
        r'%{Crawler-Request-ID}i" mine' + "\nCustomLog ${APACHE_LOG_DIR}/access.log mine",
        'example.org\t192.0.2.40\t2026-10-09 21:59:50 +0000\tGET\t/a?b\t200\t"{agent}"\t{id}',
    ),
    (
        '"%{User-Agent}i" %{Crawler-Request-ID}i %V %h %t "%r" %>s 100%%',
        '"{agent}" {id} example.org 192.0.2.40 [09/Oct/2026:21:59:50 +0000] "GET /a?b HTTP/1.1" 200 100%',
    ),
]


@pytest.mark.parametrize("wrapper", ["none", "grep -Hn", "Docker"])
@pytest.mark.parametrize(("log_format", "line"), OWN_FORMATS)
def test_the_servers_own_format_line_describes_its_log(log_format, line, wrapper):
    lines = [line.format(agent=agent, id=logged) for agent, logged in [(BROWSER, "-"), (BOT, "-"), (BOT, ID)]]
    entries, reader = read(*map(WRAPPERS[wrapper], lines), log_format=log_format)
    assert ([entry.request_uuid for entry in entries], reader.notes) == ([None, ID], [])
    assert has(
        entries[1], method="GET", host="example.org", target="/a?b", source_ip="192.0.2.40", timestamp=TIME,
        status=200, user_agent=BOT,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("log_format", "message"),
    [
        ("combined", "has no values"),
        ('LogFormat "%h %l %u %t \\"%r\\" %>s %b" common', "neither the User-Agent"),
        ("$remote_addr$http_user_agent", "nothing between"),
        ("$http_user_agent $http_user_agent $status", "two user agents"),
        ("log_format a '$http_user_agent';\nlog_format b '$status';", "more than one"),
        ("$http_user_agent|$status", "No line fits"),
        ("$a " * 2000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_format_line_that_cannot_serve_says_why(log_format, message):
    with pytest.raises(LogError, match=message):
        read("some other line", log_format=log_format)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.sampled_from(OWN_FORMATS), st.data())
def test_a_damaged_format_line_is_used_or_refused(own, data):
    with suppress(LogError):
        entries, _ = read(own[1].format(agent=BOT, id=ID), log_format=damage(own[0], data))
        assert all(entry.request_uuid in (None, ID) for entry in entries)


def test_the_command_takes_a_format_line_and_shows_a_malformed_id():
    command = ["logs", "parse", "-", "--json", "--log-format", "$request_uri|$http_crawler_request_id"]
    result = CliRunner().invoke(main, command, f"/a|-\n/b|{ID}\n/c|12345\n")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["target"], row["request_uuid"], row.get("malformed_id")) for row in rows] == [
        ("/b", ID, None),
        ("/c", None, "12345"),
    ]


@pytest.mark.parametrize("line", [HEAD, re.sub(r"\{.*\} ", "", get_lines("haproxy.log")[1])])
def test_a_log_without_headers_does_not_pass_for_one_that_no_crawler_is_in(line):
    with pytest.raises(LogError, match="neither user agents nor request ids"):
        read(line, line)
    assert read(line, f'{HEAD} "-" "{BROWSER}"')[0] == []


@pytest.mark.parametrize(
    "line", [f"{LINE} {'a' * 1_000_000}= x", "SearchBot " + "[" * 19_000], ids=["label", "["]
)
def test_a_long_odd_line_is_read_or_reported(line):
    """A pattern that is tried again from each character would take many minutes over the first."""
    entries, reader = read(LINE, line)
    assert len(entries) + reader.skipped == 2
