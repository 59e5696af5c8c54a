import io
import json
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from click.testing import CliRunner

from tests.sdk.service import Operator
from ucap.cli import credentials, main
from ucap.client import APIError, Client, ClientError, Discovery, check_entries
from ucap.client.models import Observed, Token
from ucap.fetch import Fetcher
from ucap.keys import PrivateKey
from ucap.logs import LogReader
from ucap.possession import check_call

ID = "550e8400-e29b-41d4-a716-446655440000"
REPORT = {"report_uuid": ID, "status": "received"}
RECORD = {"request_uuid": ID, "operator": "https://bots.example.net"}


@pytest.fixture
def operators(server_tls):
    with ExitStack() as stack:
        yield [stack.enter_context(Operator(server_tls)) for _ in range(2)]


@pytest.fixture
def operator(operators):
    return operators[0]


@pytest.fixture
def waits():
    return []


@pytest.fixture
def connect(client_tls, waits):
    discovery = Discovery(Fetcher(local=True, ssl_context=client_tls))
    return lambda operator, **options: Client(
        discovery.discover(operator.url), "secret", sleep=waits.append, **options
    )


def test_a_write_is_retried_with_one_key_a_new_proof_and_the_wait_asked_for(operator, connect, waits):
    key = PrivateKey.generate()
    hang_up = lambda request: 1 / 0  # noqa: E731
    operator.replies = [hang_up, (409, {}, {}), (429, {"Retry-After": "7"}, {}), *[(201, {}, REPORT)] * 2]
    client = connect(operator, key=key)
    assert client.report("other", [ID]) == client.report("other", [ID])
    keys = [call.headers["Idempotency-Key"] for call in operator.calls]
    assert (len(set(keys[:4])), len(set(keys)), waits[2]) == (1, 2, 7)
    nonces = {
        check_call(key.public_jwk, "POST", call.url, call.headers, call.body, time.time())
        for call in operator.calls
    }
    assert len(nonces) == 5


@pytest.mark.parametrize(
    ("reply", "tries", "message"),
    [
        ((503, {}, "down"), 5, "answered 503"),
        ((429, {"Retry-After": "3600"}, {}), 1, "Try again in 3600 s"),
        ((409, {}, {"detail": "It exists."}), 1, "It exists"),
        ((400, {}, {"errors": [{"pointer": "#/scope/path", "detail": "No."}]}), 1, "scope/path: No"),
        ((307, {"Location": "/elsewhere"}, {}), 1, "answered 307"),
    ],
)
def test_a_refusal_is_raised_with_its_reason(operator, connect, reply, tries, message):
    operator.replies = [reply] * 9
    with pytest.raises(APIError, match=message):
        connect(operator).exclude("https://example.org")
    assert len(operator.calls) == tries


@pytest.mark.requirement("DIS-6")
def test_pages_are_followed_only_within_the_service(operators, connect):
    ours, other = operators
    for last, message in ((other.url, "not its own"), ("?page=2", "circle")):
        ours.replies = [(200, {}, {"results": [REPORT], "next": link}) for link in ("?page=2", last)]
        reports = connect(ours).reports()
        assert next(reports) == next(reports)
        with pytest.raises(ClientError, match=message):
            next(reports)
    assert not other.log


@pytest.mark.requirement("API-11")
@pytest.mark.parametrize(
    ("headers", "retention", "seconds"),
    [
        ({}, 999, 60),
        ({"Cache-Control": "max-age=9999"}, 999, 60),
        ({"Cache-Control": "no-store"}, 999, 0),
        ({}, 5, 5),
    ],
)
def test_a_record_is_cached_briefly_so_that_its_deletion_shows(
    operator, connect, headers, retention, seconds
):
    now = 1_800_000_000
    until = datetime.fromtimestamp(now + retention, UTC).isoformat()
    operator.replies = [(200, headers, RECORD | {"record_retention_until": until}), (410, {}, {})]
    client = connect(operator, clock=lambda: now)
    record = client.lookup(ID)
    if seconds:
        now += seconds - 1
        assert client.lookup(ID.upper()) == record
        now += 1
    with pytest.raises(APIError, match="410"):
        client.lookup(ID)


def knowing(*known, **verdict):
    def respond(request):
        asked = [line["request_uuid"] for line in json.loads(request.body)["requests"]]
        results = [
            {"request_uuid": each, "result": "not_found"}
            | ({"result": "verified"} | verdict if each in known else {})
            for each in asked
        ]
        return 200, {}, {"results": results}

    return [respond] * 9


@pytest.mark.requirement("API-11")
@pytest.mark.parametrize("news", ["redacted", "expired", "listed"])
def test_a_cached_record_is_dropped_on_news_of_its_redaction_or_expiry(operator, connect, news):
    whole = RECORD | {"url": "https://example.org/ada"}
    redacted = RECORD | {"url": "https://example.org/REDACTED", "redacted": True}
    verdict = {"result": "verified", "record": redacted} if news == "redacted" else {"result": "expired"}
    operator.replies = [
        (200, {}, whole),
        (200, {}, {"results": [redacted if news == "listed" else {"request_uuid": ID, **verdict}]}),
        (200, {}, redacted),
    ]
    client = connect(operator, clock=lambda: 1_800_000_000)
    assert client.lookup(ID).url == client.lookup(ID).url == whole["url"]
    list(client.records() if news == "listed" else client.verify([Observed(ID)]))
    assert client.lookup(ID).url == redacted["url"]


def test_batches_are_bounded_by_count_and_by_size(operator, connect):
    operator.replies = knowing()
    asked = [Observed(str(uuid4())) for _ in range(1001)] + [Observed(ID, url="/" * 10_000)] * 100
    assert len(list(connect(operator).verify(asked))) == 1101
    assert [len(json.loads(call.body)["requests"]) for call in operator.calls] == [1000, 90, 11]


def check(clients, *lines, names=(), **options):
    text = "\n".join(json.dumps({"method": "GET", "request_uri": "/private", **line}) for line in lines)
    return list(check_entries(LogReader(io.BytesIO(text.encode()), user_agents=names), clients, **options))


def test_an_unknown_line_from_a_published_address_may_be_for_another_site(operator, connect):
    operator.publish_metadata(crawler_classes=[{"addresses": ["192.0.2.0/24"]}], has_unsigned_crawlers=True)
    operator.replies = [(404, {}, {})] * 9
    lines = ({"user_agent": "Bot", "ip": address} for address in ("192.0.2.7", "203.0.113.9"))
    findings = check([connect(operator)], *lines, names=["Bot"])
    assert [(found.result, found.reason, found.records_may_be_missing) for found in findings] == [
        ("not_checked", "other_site", False),
        ("unmatched", None, True),
    ]


@pytest.mark.parametrize("classes", [["search"], [{"addresses": ["nonsense"]}], {"a": 1}])
def test_crawler_classes_in_another_shape_publish_no_addresses(operator, connect, classes):
    operator.publish_metadata(crawler_classes=classes)
    assert check([connect(operator)], {"user_agent": "Bot"}, names=["Bot"])[0].result == "unmatched"


@pytest.mark.requirement("DIS-2", "SIG-7")
def test_each_operator_learns_only_of_its_own_lines(operators, connect):
    first, second = operators
    named, unnamed, forged, foreign = (str(uuid4()) for _ in range(4))
    first.replies, second.replies = knowing(named), knowing(unnamed)
    findings = check(
        [connect(first), connect(second)],
        {"crawler_request_id": named, "signature_agent": f'sig1="{first.url}"'},
        *({"crawler_request_id": each} for each in (unnamed, forged, forged)),
        {"crawler_request_id": foreign, "signature_agent": '"https://stranger.invalid"'},
    )
    assert [(found.result, found.operator, found.repeated) for found in findings] == [
        ("verified", first.url, False),
        ("verified", second.url, False),
        ("not_found", None, False),
        ("not_found", None, True),
        ("other_operator", None, False),
    ]
    for operator, own in ((first, named), (second, unnamed)):
        sent = [line for call in operator.calls for line in json.loads(call.body)["requests"]]
        assert {line["request_uuid"] for line in sent} == {own, unnamed, forged}
        assert [line["request_uuid"] for line in sent if "url" in line] == [own]


@pytest.mark.parametrize(
    ("line", "differs", "result", "not_compared"),
    [
        ({"host": "example.org:8443", "remote_addr": "192.0.2.1"}, [], "verified", set()),
        ({"host": "other.example", "remote_addr": "192.0.2.1"}, [], "mismatch", set()),
        ({"host": "backend", "remote_addr": "10.0.0.1"}, [], "verified", {"host", "source_ip"}),
        ({"remote_addr": "192.0.2.1"}, ["url"], "mismatch", {"host"}),
        ({"request_uri": "", "uri": "/index.php"}, ["url"], "verified", {"host", "source_ip", "url"}),
        ({"request_uri": "", "uri": "/café"}, [], "verified", {"host", "source_ip", "url"}),
    ],
)
def test_what_a_log_cannot_say_is_not_compared(operator, connect, line, differs, result, not_compared):
    record = RECORD | {"method": "GET", "url": "https://example.org/private", "source_ip": "192.0.2.1"}
    operator.replies = knowing(
        ID, result="mismatch" if differs else "verified", mismatches=differs, record=record
    )
    (finding,) = check([connect(operator)], {"crawler_request_id": ID, **line})
    assert (finding.result, set(finding.not_compared)) == (result, not_compared | {"timestamp"})


def test_a_log_is_checked_with_only_the_drafts_calls(operator, connect):
    at = "2026-10-09T15:00:00Z"
    record = RECORD | {"method": "GET", "url": "https://example.org/private?q=REDACTED", "timestamp": at}

    def respond(request):
        is_lookup = (request.method, request.target) == ("GET", f"/ucap/v1/requests/{ID}")
        return (200, {}, record) if is_lookup else (404, {}, {})

    operator.replies = [respond] * 20
    findings = check(
        [connect(operator)],
        {"crawler_request_id": ID, "request_uri": "/private?q=1", "time": at},
        {"crawler_request_id": ID, "request_uri": "/copied", "time": at},
        {"crawler_request_id": str(uuid4()), "host": "example.org"},
        {"user_agent": "ExampleBot", "time": at},
        names=["ExampleBot"],
    )
    assert [(found.result, found.mismatches) for found in findings] == [
        ("verified", []),
        ("mismatch", ["url"]),
        ("not_found", []),
        ("unmatched", []),
    ]
    assert "url" in findings[0].not_compared


def test_a_saved_token_goes_only_to_the_place_that_issued_it(tmp_path, monkeypatch):
    monkeypatch.setenv("UCAP_CONFIG_DIR", str(tmp_path))

    def run(*arguments, **variables):
        return CliRunner().invoke(main, ["report", "--list", "--local", *arguments], env=variables)

    with Operator(None) as ours, Operator(None) as other:
        with credentials.edit_account(Discovery(Fetcher(local=True)).discover(ours.url)) as account:
            account.tokens.append(Token("secret", ID))
        ours.replies = [(200, {}, {"results": [REPORT]})]
        assert run().stdout == f"{ID}  received\n"
        other.publish_metadata(operator=ours.url)
        assert "not enrolled" in run("-o", other.url).stderr
        assert run(UCAP_TOKEN="whose").exit_code == 2
        ours.publish_metadata(other.url)
        assert "so they were not sent" in run().stderr
    assert ([call.headers["Authorization"] for call in ours.calls], other.calls) == (["Bearer secret"], [])
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "operators", *tmp_path.rglob("*.json"))] == [
        0o700,
        0o600,
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("verify nonsense", 2, "is not a UUID"),
        (f"verify {ID} --time 2026-10-09T15:00", 2, "with its zone"),
        (f"verify {ID}", 3, "not enrolled"),
        (f"report {ID}", 2, "needs --type"),
        ("exclude", 2, "Give a URL"),
        ("exclude example.org/?b", 2, "use --pattern"),
        ("exclude /private", 2, "only a path"),
        ("discover http://bots.invalid", 3, "--local"),
        ("discover https://bots.invalid/bot", 3, "is an origin"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(tmp_path, arguments, code, message):
    result = CliRunner().invoke(main, arguments, env={"UCAP_CONFIG_DIR": str(tmp_path)})
    assert (result.exit_code, message in result.stderr) == (code, True)


@pytest.mark.parametrize(
    ("recorded", "differs", "result", "is_compared"),
    [
        ({"url": "https://example.org/private?"}, ["url"], "verified", True),
        ({"url": "https://example.org/private?a"}, ["url"], "mismatch", True),
        ({"url": "https://example.org/REDACTED", "redacted": True}, [], "verified", False),
    ],
)
def test_an_empty_query_is_no_difference_and_a_redacted_url_is_not_compared(
    operator, connect, recorded, differs, result, is_compared
):
    verdict = "mismatch" if differs else "verified"
    operator.replies = knowing(ID, result=verdict, mismatches=differs, record=RECORD | recorded)
    (finding,) = check([connect(operator)], {"crawler_request_id": ID})
    assert (finding.result, "url" not in finding.not_compared) == (result, is_compared)


def test_text_that_is_not_unicode_is_refused_before_anything_is_sent(operator, connect):
    with pytest.raises(ClientError, match="UTF-8"):
        connect(operator).report("other", [ID], message="caf\udce9")
    assert not operator.calls


@pytest.mark.parametrize(
    ("typed", "sent"),
    [(" example.org/a?b ", "https://example.org/a?b"), ("/a", "/a"), ("http://a.test/", "http://a.test/")],
)
def test_the_command_takes_a_url_as_it_prints_one(operator, authority, typed, sent):
    operator.replies = knowing(ID)
    with authority.cert_pem.tempfile() as roots:
        options = ["--local", "--ca-bundle", roots, "--operator", operator.url, "--url", typed]
        result = CliRunner().invoke(main, ["verify", ID, *options], env={"UCAP_TOKEN": "secret"})
    assert (result.exit_code, json.loads(operator.calls[0].body)["requests"][0]["url"]) == (0, sent)
