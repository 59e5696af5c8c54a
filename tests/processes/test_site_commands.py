"""The `ucap` command and the client, against the real portal."""

import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from uuid import uuid4

import httpx
import pytest
from click.testing import CliRunner

from tests.processes.web_servers import await_port, web_server
from tests.support.examples import code_blocks
from tests.support.waiting import eventually
from ucap import Crawler
from ucap.cli import credentials, main
from ucap.client import Discovery
from ucap.fetch import Fetcher
from ucap.logs import LogReader
from ucap_portal.demo.portal import free_port
from ucap_portal.demo.websites import LoopbackTransport

pytestmark = pytest.mark.slow

EXAMPLE_ID = "550e8400-e29b-41d4-a716-446655440000"


@pytest.fixture(autouse=True)
def _home(stage, tmp_path, monkeypatch):
    stage.authority.cert_pem.write_to_path(tmp_path / "roots.pem")
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "UCAP_CONFIG_DIR": tmp_path,
        "UCAP_LOCAL": 1,
        "UCAP_CA_BUNDLE": tmp_path / "roots.pem",
    }.items():
        monkeypatch.setenv(name, str(value))


def run(command, exits=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return result


def ask(command, exits=0):
    return [json.loads(line) for line in run(f"{command} --json", exits).stdout.splitlines()]


def start(stage, command):
    (pending,) = ask(command, exits=4)
    stage.dns.publish(pending["challenge"]["name"], "TXT", f'"{pending["challenge"]["value"]}"')


def enroll(stage, site, operator=None):
    command = f"enroll {site} -o {operator or stage.operator.origin} --email admin@example.org"
    start(stage, command)
    run(f"{command} --wait 60")


def log_line(request_id, target, address="192.0.2.40", at=None):
    now = (at or datetime.now(UTC)).strftime("%d/%b/%Y:%H:%M:%S %z")
    return f'{address} - - [{now}] "GET {target} HTTP/1.1" 200 1 "-" "Bot" "{request_id}"\n'


def test_the_examples_of_the_docs(stage, fleet, monkeypatch, capsys):
    def here(text):
        return text.replace("https://bots.example.net", stage.operator.origin)

    said = {}
    for command in here("".join(code_blocks("api/command-line.md", "sh"))).replace("ucap ", "").splitlines():
        if command.startswith("enroll"):
            start(stage, command)
            fleet.crawl("https://example.org/page", request_uuid=EXAMPLE_ID)
            Path("access.log").write_text(log_line(EXAMPLE_ID, "/page"))
        said[command] = run(command).stdout
    assert "1 verified" in said["logs check access.log"]
    assert "excessive_rate" in said["report --list"]
    assert "active  https://example.org/private" in said["exclude --list"]
    assert "https://example.org again" in said["refresh-robots example.org"]
    *checks, last = said[here("doctor https://bots.example.net")].splitlines()
    assert {line.split()[0] for line in checks if "states no purpose" not in line} == {"ok"}
    assert last.split()[1] == "cloudflare"

    discovery = partial(Discovery, Fetcher(local=True, ssl_context=stage.tls))
    (token,) = credentials.load_account(discovery().discover(stage.operator.origin)).tokens
    monkeypatch.setattr("ucap.client.Discovery", discovery)
    request_id = fleet.crawl("https://example.org/later")
    (example,) = code_blocks("api/client.md", "python")
    exec(here(example).replace(EXAMPLE_ID, request_id), {"token": token.access_token})
    printed = capsys.readouterr().out.splitlines()
    assert (printed[0], printed[-1]) == ("https://example.org/later", "1 verified")
    assert printed[1].endswith("+00:00 https://example.org/later")


@pytest.mark.requirement("SIG-8")
def test_a_log_with_true_changed_and_forged_lines(stage, fleet):
    enroll(stage, "logs.example", stage.portal.url)
    ids = [fleet.crawl(f"https://logs.example/{name}?key=s3cret", source_ip="192.0.2.40") for name in "abc"]
    lines = [
        log_line(ids[0], "/a?key=s3cret"),
        log_line("-", "/a-visitor"),
        log_line(ids[1], "/admin"),
        log_line(uuid4(), "/" + "x" * 20_000, address="203.0.113.9"),
        log_line(ids[2], "/c?key=s3cret", address="203.0.113.9"),
    ]
    Path("access.log").write_text("".join(lines))
    *findings, last = ask("logs check access.log", exits=1)
    assert [(found["line"], found["result"], found["mismatches"]) for found in findings] == [
        (1, "verified", []),
        (3, "mismatch", ["url"]),
        (4, "not_found", []),
        (5, "mismatch", ["source_ip"]),
    ]
    assert last["summary"]["lines"] == 5
    assert ask("logs check access.log --behind-proxy", exits=1)[3]["result"] == "verified"
    for answer in (run(f"verify {ids[0].upper()}"), run("logs check access.log", exits=1)):
        assert "Anyone can copy an id. Only a valid signature" in answer.stderr
    assert ask(f"verify {ids[0]} --method post", exits=1)[0]["mismatches"] == ["method"]

    ours, terminal = pty.openpty()
    command = [sys.executable, "-m", "ucap.cli", "logs", "check", "access.log"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, text=True).stdout
    assert "line 3: mismatch (url)" in printed
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
        while data := screen.read(4096):
            shown += data
    assert b"100%" in shown


def test_a_log_from_before_the_proof(stage, fleet):
    at = datetime.now(UTC)
    a, b, _ = (
        fleet.crawl(f"https://early.example/{name}?key=1", at, source_ip="192.0.2.40") for name in "abc"
    )
    www = fleet.crawl("https://www.early.example/a", source_ip="192.0.2.40")
    lines = [
        log_line(a, "/a?key=1"),
        log_line(b, "/forged"),
        log_line("-", "/c?key=1", at=at),
        log_line("-", "/c?key=1", address="203.0.113.9", at=at),
        log_line(www, "/a").replace("\n", " host=www.early.example\n"),
    ]
    Path("access.log").write_text("".join(lines))
    enroll(stage, "early.example")
    *findings, _ = ask("logs check access.log --user-agent bot", exits=1)
    assert [(found["result"], found["mismatches"], found["matched_uuid"]) for found in findings] == [
        (result, [], None) for result in ("verified", "mismatch", "matched", "unmatched", "not_checked")
    ]


def test_lines_without_an_id_are_matched_with_the_listed_records(stage, fleet, monkeypatch):
    monkeypatch.setattr("ucap.client.log_check.MAX_BATCH", 4)
    enroll(stage, "weak.example")
    a, _, c = (fleet.crawl(f"https://weak.example/{name}?key=1", source_ip="192.0.2.40") for name in "abc")
    lines = [
        log_line(a, "/copied"),
        log_line("-", "/a?key=1"),
        log_line("-", "/b", address="203.0.113.9"),
        log_line("-", "/c"),
        log_line("-", "/a"),
        log_line(c, "/c?key=1"),
    ]
    Path("access.log").write_text("".join(lines))
    *findings, _ = ask("logs check access.log --user-agent bot", exits=1)
    assert [(found["result"], found["matched_uuid"], found["repeated"]) for found in findings] == [
        ("mismatch", None, False),
        ("matched", a, False),
        ("unmatched", None, False),
        ("matched", c, False),
        ("not_checked", None, False),
        ("verified", None, False),
    ]
    assert "2 matched: " in run("logs check access.log --user-agent bot", exits=1).stdout


def test_sites_enrolled_together_and_later_all_stay_usable(stage, fleet):
    commands = [
        f"enroll {name}.example -o {stage.operator.origin} --email a@example.org" for name in ("one", "two")
    ]
    for command in commands:
        start(stage, command)
    for command in commands:
        run(f"{command} --wait 60")
    enroll(stage, "three.example")
    assert len(ask("token rotate")) == 2

    for name in ("one", "two", "three"):
        request_id = fleet.crawl(f"https://{name}.example/")
        assert ask(f"verify {request_id}")[0]["result"] == "verified"
        (case,) = ask(f"report {request_id} --type Excessive-Rate")
        assert ask(f"report --reply {case['report_uuid']} -m Again.")[0]["history"][-1]["message"] == "Again."
        (exclusion,) = ask(f"exclude {name}.example")
    assert ask("exclude three.example", exits=3)[0]["status"] == 409
    assert ask(f"exclude --revoke {exclusion['exclusion_uuid']} --wait 60")[0]["status"] == "revoked"
    assert ask("exclude not-ours.example", exits=3)[0]["status"] == 403
    assert len(ask("token revoke --yes")) == 2
    assert "not enrolled" in run("report --list", exits=3).stderr


def test_a_domain_needs_the_mailed_code_and_can_then_be_excluded(stage):
    link = "https://whole.example/page?a=1"
    command = f"enroll {link} --domain -o {stage.operator.origin} --email owner@whole.example"
    start(stage, command)
    assert "--code" in run(f"{command} --wait 0", exits=4).stderr
    mail = re.compile(r"To: owner@whole.example.*?Code: (\w+)", re.DOTALL)
    code = eventually(lambda: mail.search(stage.portal.log.read_text()))[1]
    assert ask(f"{command} --code 0", exits=3)[0]["code"] == "wrong_code"
    run(f"{command} --code {code} --wait 60")
    assert ask("exclude https://whole.example/page --domain")[0]["scope"] == {"type": "domain"}
    (brief,) = ask("exclude <https://whole.example/sale?utm=1> --for PT1S")
    assert brief["scope"] == {"type": "path_prefix", "path": "/sale"}
    eventually(
        lambda: "its time ran out" in run(f"exclude --show {brief['exclusion_uuid']}").stdout, interval=0.5
    )
    (slow,) = ask("exclude whole.example/*.pdf$ --limit 6 --for P1D")
    assert (slow["scope"]["pattern"], slow["requests_per_minute"]) == ("/*.pdf$", 6)
    assert ask(f"exclude --extend {slow['exclusion_uuid']} --for indefinite")[0]["expires_at"] is None
    assert "limited to 2 a minute" in run(f"exclude --replace {slow['exclusion_uuid']} --limit 2").stdout
    (narrow,) = ask("exclude whole.example --pattern /a/?p=")
    (wider,) = ask(f"exclude whole.example/a --extend {narrow['exclusion_uuid']}")
    assert (wider["scope"], wider["action"]) == ({"type": "path_prefix", "path": "/a"}, "deny")
    assert ask("report --origin whole.example --since 2026-12-02 --type other")[0]["status"] == "received"


def test_a_domain_names_what_someone_else_holds(stage, tmp_path, monkeypatch):
    enroll(stage, "www.sold.example")
    monkeypatch.setenv("UCAP_CONFIG_DIR", str(tmp_path / "buyer"))
    command = f"enroll sold.example --domain -o {stage.operator.origin} --email buyer@buyer.example"
    start(stage, command)
    mail = re.compile(r"To: buyer@buyer.example.*?Code: (\w+)", re.DOTALL)
    code = eventually(lambda: mail.search(stage.portal.log.read_text()))[1]
    for each in (f"{command} --code {code} --wait 60", command):
        assert "https://www.sold.example, which someone else holds. It is in dispute." in run(each).stdout


def test_another_method_starts_another_challenge(stage):
    command = f"enroll file.example -o {stage.operator.origin} --email owner@file.example"
    assert "TXT record" in run(command, exits=4).stderr
    assert "https://file.example/.well-known/" in run(f"{command} --method HTTPS", exits=4).stderr


@pytest.mark.full
@pytest.mark.parametrize("server", ["nginx", "apache", "caddy"])
def test_requests_verify_behind_a_real_server_and_its_log_checks_out(stage, fleet, tmp_path, server):
    port, backend = free_port(), free_port()
    origin = f"https://{server}.example:{port}"
    enroll(stage, origin)
    stage.authority.issue_cert(f"{server}.example").private_key_and_cert_chain_pem.write_to_path("site.pem")
    granian = [
        sys.executable,
        "-m",
        "granian",
        "--interface",
        "asginl",
        "--host",
        "127.0.0.1",
        "--port",
        str(backend),
    ]
    answers = {}
    with ExitStack() as stack:
        stack.enter_context(web_server(server, tmp_path, port, backend))
        website = stack.enter_context(
            subprocess.Popen(
                [*granian, "website:app"],
                cwd=Path(__file__).parent,
                env=os.environ | {"PUBLIC_ORIGIN": origin},
            )
        )
        stack.callback(website.terminate)
        await_port(backend)
        client = stack.enter_context(httpx.Client(transport=LoopbackTransport(verify=stage.tls), timeout=30))
        with Crawler(stage.portal.url, fleet.token, spool_dir=tmp_path / "spool") as crawler:
            for target in ("/", "/caf%C3%A9/a%40b%2Fc?q=fish%26chips&sort=a+z", "//a;b=c/"):
                attempt = crawler.prepare("GET", origin + target)
                response = client.get(attempt.url, headers=attempt.headers)
                attempt.finish(status=response.status_code)
                answers[str(attempt.request_uuid)] = response.text
        client.get(f"{origin}/orders/{uuid4()}", headers={"User-Agent": f'"Browser" "{uuid4()}'})
        eventually(lambda: Path("access.log").read_text().count("\n") == 4)
    if server != "apache":  # which has no backend here
        assert list(answers.values()) == list(answers)
    *findings, _ = ask("logs check access.log")
    assert [(found["request_uuid"], found["result"], found["not_compared"]) for found in findings] == [
        (request_id, "verified", ["source_ip"]) for request_id in answers
    ]
    with Path("access.log").open("rb") as log:
        assert {entry.agents for entry in LogReader(log)} == {(stage.operator.origin,)}
