"""`ucap proxy` and `ucap run`, as real processes where that matters."""

import json
import os
import re
import signal
import ssl
import subprocess
import sys

import httpx
import pytest
from click.testing import CliRunner

from tests.sdk.fleet import TOKEN
from tests.support.waiting import eventually
from ucap.cli import main

CRAWLER = """
import json, os, signal, sys, urllib.request
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
print(json.dumps([urllib.request.urlopen(sys.argv[1]).read().decode(), dict(os.environ)]), flush=True)
signal.pause()
"""


@pytest.fixture
def environment(fleet, authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "sites.pem")
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "HOME": str(tmp_path),
        "UCAP_PORTAL_URL": fleet.url,
        "UCAP_FLEET_TOKEN": TOKEN,
        "UCAP_UPSTREAM_CA": str(tmp_path / "sites.pem"),
        "UCAP_ALLOW_NETWORK": "127.0.0.1/32",
    }


@pytest.fixture
def start(environment):
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "ucap.cli", *arguments]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        processes.append(subprocess.Popen(command, env=environment, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def test_run_signs_a_commands_requests_and_passes_on_a_signal_and_the_status(
    start, environment, site, fleet, verifier
):
    environment |= {"NO_PROXY": "*", "no_proxy": "127.0.0.1"}
    process = start("run", "--job", "nightly", "--", sys.executable, "-c", CRAWLER, site.url)
    body, seen = json.loads(process.stdout.readline())
    process.terminate()
    assert (body, process.wait(60), process.stderr.read()) == ("hello", 7, "")
    assert TOKEN not in json.dumps(seen)
    result = verifier.verify("GET", site.log[0].url, site.log[0].headers.items())
    assert [(each.request_uuid, each.job) for each in fleet.records] == [
        (str(result.request_uuid), "nightly")
    ]
    assert len(fleet.releases) == 1


def test_run_warns_of_a_command_that_never_used_the_proxy(start):
    process = start("run", "sh", "-c", "kill -9 $$")
    assert process.wait(60) == 128 + signal.SIGKILL
    assert "sent no request through the proxy" in process.stderr.read()


def test_run_says_when_a_command_came_without_the_password(start, environment, site):
    environment["UCAP_PROXY_PASSWORD"] = "hidden"
    script = (
        "import os, sys, urllib.request\n"
        "os.environ['https_proxy'] = os.environ['http_proxy'] = os.environ['http_proxy'].split('@')[1]\n"
        "urllib.request.urlopen(sys.argv[1])"
    )
    errors = start("run", sys.executable, "-c", script, site.url).communicate(timeout=60)[1]
    assert ("did not send the proxy's password" in errors, "ignores HTTPS_PROXY" in errors) == (True, False)


def test_the_proxy_finishes_a_request_after_sigterm_and_ships_its_record(start, site, fleet, tmp_path):
    process = start("proxy", "--listen", "127.0.0.1:0")
    url, certificate = re.search(r"(http://\S+)\. .* (\S+)$", process.stderr.readline()).groups()

    def respond(request):
        process.terminate()
        assert "Stopping" in process.stderr.readline()
        return 200, {}, b"late"

    site.respond = respond
    assert (
        httpx.get(site.url, proxy=url, verify=ssl.create_default_context(cafile=certificate), timeout=60).text
        == "late"
    )
    assert process.wait(60) == 0
    assert eventually(lambda: fleet.records)[0].url == f"{site.url}/"
    assert len(fleet.releases) == 1


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "message"),
    [
        (["--listen", "0.0.0.0:0"], {}, 2, "UCAP_PROXY_PASSWORD"),
        (["--listen", "8080"], {}, 2, "HOST:PORT"),
        (["--upstream-proxy", "socks5://me:hidden@127.0.0.1"], {}, 2, "http://HOST:PORT"),
        ([], {"UCAP_PROXY_PASSWORD": "hidden-ü"}, 2, "must be ASCII"),
        ([], {"UCAP_FLEET_TOKEN": ""}, 2, "UCAP_FLEET_TOKEN"),
        ([], {"UCAP_FLEET_TOKEN": "wrong"}, 3, "refused the fleet token"),
    ],
)
def test_a_mistake_is_named_before_anything_listens(
    environment, monkeypatch, arguments, variables, status, message
):
    monkeypatch.setattr("ucap.cli.proxy._log_to_standard_error", lambda: None)
    monkeypatch.setattr("ucap.proxy.commands.serve", None)
    result = CliRunner().invoke(
        main, ["proxy", *arguments], env={**environment, "XDG_STATE_HOME": None, **variables}
    )
    assert (result.exit_code, message in result.output, "hidden" in result.output) == (status, True, False)


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(start, environment, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    environment |= {"UCAP_SPOOL_DIR": "~/records", "UCAP_UPSTREAM_CA": "~/sites.pem"}
    assert start("run", "--ca-dir=~/trust", "true").wait(60) == 0
    assert list((tmp_path / "work").iterdir()) == []
    assert ((tmp_path / "trust" / "ca.pem").is_file(), (tmp_path / "records").is_dir()) == (True, True)


def test_ctrl_c_before_the_command_starts_has_the_usual_status(environment, fleet, monkeypatch):
    async def interrupt(proxy):
        raise KeyboardInterrupt

    monkeypatch.setattr("ucap.cli.proxy._log_to_standard_error", lambda: None)
    monkeypatch.setattr("ucap.proxy.commands._wait_for_lease", interrupt)
    result = CliRunner().invoke(main, ["run", "true"], env={**environment, "XDG_STATE_HOME": None})
    assert (result.exit_code, len(fleet.releases)) == (128 + signal.SIGINT, 1)
