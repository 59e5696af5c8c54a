"""The manual's recipes crawl real nginx through the proxy, under a real portal."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import playwright
import pytest

from tests.processes.proxy.nginx_site import HEADERS, NginxSite
from tests.support.clients import enroll
from tests.support.examples import block_with
from tests.support.installing import ROOT, run_checked
from tests.support.waiting import eventually
from ucap import Verifier
from ucap.documents import DIRECTORY_PATH
from ucap.proxy.certificates import Authority

pytestmark = pytest.mark.full

RECIPES = "crawlers/recipes.md"
HERE = Path(__file__).parent
NEWEST_NODE = Path(playwright.__file__).parent / "driver" / "node"
LINKED = {"/robots.txt", "/", "/about", "/moved", "/arrived", "/moved-to-private"}
EXCLUDED = "reason=excluded"


@pytest.fixture(scope="module")
def site(stage, tmp_path_factory):
    with NginxSite(tmp_path_factory.mktemp("nginx")).serving(stage.authority) as site:
        yield site


@pytest.fixture(scope="module")
def owner(stage, stranger, site):
    owner = enroll(stranger, stage.dns, site.origin)
    owner.wait_for_status(owner.exclude("/private"), "active")
    return owner


@pytest.fixture(scope="module")
def variables(stage, fleet, tmp_path_factory):
    """The clients' environment, with `ucap` and the recipes' packages in it."""
    folder = tmp_path_factory.mktemp("tools")
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "packages"]
    run_checked(*pip, "--requirement", HERE / "requirements.txt", cwd=folder)
    (folder / "ucap").write_text(f'#!/bin/sh\nexec "{sys.executable}" "{HERE}/loopback_ucap.py" "$@"\n')
    (folder / "ucap").chmod(0o755)
    stage.authority.cert_pem.write_to_path(folder / "sites.pem")
    return {
        "PATH": os.pathsep.join([str(folder), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(folder / "packages"), os.environ.get("PYTHONPATH", "")]),
        "UCAP_PORTAL_URL": stage.portal.url,
        "UCAP_FLEET_TOKEN": fleet.token,
        "UCAP_UPSTREAM_CA": str(folder / "sites.pem"),
        "UCAP_ALLOW_NETWORK": "127.0.0.1/32",
        "RES_OPTIONS": "attempts:0",  # A client that went round the proxy would ask no name server.
    }


class Crawl:
    """Runs commands in an empty home folder, and compares nginx's log with the portal's records."""

    def __init__(self, stage, site, owner, variables, folder):
        self.site, self.owner, self.folder = site, owner, folder
        self._keys = {stage.operator.origin: owner.http.get(DIRECTORY_PATH).json()}
        self.variables = {**variables, "HOME": str(folder), "TEST_LOOKUPS": str(folder / "lookups")}
        self._earlier_lines, self._earlier_records = len(site.read_log()), self._list_all_records()

    def run(self, command, status=0):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def follow_recipe(self, words, *paths, status=0):
        return self.run(self.prepare_recipe(words, *paths), status)

    def prepare_recipe(self, words, *paths):
        """Return the manual's command that has these words, after saving the script that it names."""
        command = block_with(RECIPES, words)
        for name in re.findall(r"\w+\.(?:py|mjs)", command):
            (self.folder / name).write_text(block_with(RECIPES, f" {name}\n"))
        return command.replace(
            "https://example.org/", " ".join(urljoin(self.site.origin, each) for each in paths)
        )

    @contextmanager
    def shared_proxy(self):
        """Run `ucap proxy`, and give its process and the start of a curl command that uses it."""
        command = ["ucap", "proxy", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, env=self.variables, stderr=subprocess.PIPE, text=True) as process:
            try:
                listening = next(line for line in process.stderr if "Listening" in line)
                url, certificate = re.search(r"(http://\S+)\. .* (\S+)$", listening).groups()
                yield process, ["curl", "--silent", "--proxy", url, "--cacert", certificate]
            finally:
                process.terminate()

    def read_log(self):
        return self.site.read_log()[self._earlier_lines :]

    def list_records(self):
        earlier = {each["request_uuid"] for each in self._earlier_records}
        return [each for each in self._list_all_records() if each["request_uuid"] not in earlier]

    def await_records(self):
        logged = {line["crawler-request-id"] for line in self.read_log()}
        eventually(lambda: logged <= {each["request_uuid"] for each in self.list_records()})

    def check_log(self, lost_at_most=0):
        """Assert that each request was signed, recorded once and allowed. Return the paths."""
        records = self.list_records()
        # nginx logs a request after answering it.
        eventually(lambda: len(self.read_log()) >= len(records) - lost_at_most)
        log = self.read_log()
        for line in log:
            url = self.site.origin + line["target"]
            verifier = Verifier(directories=self._keys, clock=partial(float, line["time"]))
            result = verifier.verify(line["method"], url, {name: line[name] for name in HEADERS})
            assert (result.outcome, str(result.request_uuid)) == ("verified", line["crawler-request-id"]), (
                line
            )
            matching = [each for each in records if each["request_uuid"] == line["crawler-request-id"]]
            assert [(each["method"], each["url"]) for each in matching] == [(line["method"], url)]
        assert len({line["crawler-request-id"] for line in log}) == len(log)
        assert len({line["user-agent"] for line in log}) == 1
        assert [each["url"] for each in records if re.search("/private/|/basket", each["url"])] == []
        assert not (lookups := self.folder / "lookups").exists(), lookups.read_text()
        return {line["target"] for line in log}

    def get_protocol(self, target):
        (protocol,) = {line["protocol"] for line in self.read_log() if line["target"] == target}
        return protocol

    def _list_all_records(self):
        return self.owner.list_all("/requests", origin=self.site.origin)


@pytest.fixture
def crawl(stage, site, owner, variables, tmp_path):
    return Crawl(stage, site, owner, variables, tmp_path)


def test_wget_mirrors_all_but_what_is_refused(crawl):
    command = block_with(RECIPES, "wget --mirror")
    assert command.strip() in (ROOT / "README.md").read_text()
    crawl.follow_recipe("wget --mirror", "/", status=8)  # wget's status for any 403 or 404
    assert crawl.check_log() == LINKED | {"/style.css"}
    saved = [path.read_text() for path in crawl.folder.glob("shop.example*/**/*") if path.is_file()]
    assert "<h1>Another page</h1>" in saved
    assert not any("ucap proxy" in text for text in saved)
    assert crawl.get_protocol("/") == "HTTP/1.1"


def test_curl_follows_a_redirect_unless_it_is_excluded(crawl):
    output = crawl.follow_recipe("-- curl", "/moved", "/moved-to-private", status=22)
    assert (output, crawl.get_protocol("/arrived")) == ("<h1>Another page</h1>", "HTTP/2.0")
    assert crawl.check_log() == {"/robots.txt", "/moved", "/arrived", "/moved-to-private"}


def test_nodes_fetch(crawl):
    arrived, refused = crawl.follow_recipe("node fetch.mjs", "/moved", "/moved-to-private").splitlines()
    assert ("Another page" in arrived, EXCLUDED in refused) == (True, True)
    assert crawl.check_log() == {"/robots.txt", "/moved", "/arrived", "/moved-to-private"}


@pytest.mark.parametrize("node", ["node", NEWEST_NODE], ids=["installed", "newest"])
def test_nodes_other_clients_use_the_proxy_or_fail_even_with_a_password(crawl, stage, node):
    crawl.variables["UCAP_PROXY_PASSWORD"] = "p@ss word"
    shutil.copy(HERE / "node_clients.mjs", crawl.folder)
    output = crawl.run(f"ucap run -- {node} node_clients.mjs {crawl.site.origin} {stage.portal.url}/healthz")
    assert output.splitlines() == [
        "global agent 200 403",
        "own agent 200 403",
        "worker 200",
        "http2 ucap run: this client would reach shop.example round the proxy. "
        "Set its proxy to UCAP_PROXY_URL.",
        "no_proxy 200 200",
    ]
    assert crawl.check_log() == {"/robots.txt", "/global", "/own", "/worker"}


def test_chromium_with_frames_workers_sockets_and_udp(crawl):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        paths = ["/", "/moved-to-private", f"/app.html#{udp.getsockname()[1]}", "/moved"]
        paths.append(f"https://127.0.0.1:{crawl.site.port}/")  # The certificate is not for this address.
        home, refused, app, arrived, loopback = crawl.follow_recipe("python browse.py", *paths).splitlines()
        with pytest.raises(BlockingIOError):
            udp.recv(1, socket.MSG_DONTWAIT)
    assert home.endswith(" Home")
    assert EXCLUDED in refused
    assert app.endswith(" 200,403" * 4)
    assert arrived.endswith(" Another page")
    assert "ucap;" in loopback
    assert "certificate" in loopback.lower()
    probes = {f"/from/{name}" for name in ("frame", "dedicated", "shared", "service")}
    assert crawl.check_log() >= probes | {"/style.css", "/service.js", "/socket", "/arrived"}
    assert (crawl.get_protocol("/style.css"), crawl.get_protocol("/socket")) == ("HTTP/2.0", "HTTP/1.1")


def test_playwrights_own_http_client(crawl):
    script = (
        "import sys; from playwright.sync_api import sync_playwright; "
        "print(sync_playwright().start().request.new_context().get(sys.argv[1]).status)"
    )
    assert crawl.run(f"ucap run -- python -c '{script}' {crawl.site.origin}/moved-to-private") == "403\n"
    assert crawl.check_log() == {"/robots.txt", "/moved-to-private"}


def test_scrapy_playwright(crawl):
    output = crawl.follow_recipe("scrapy runspider", "/")
    assert sorted(output.replace(crawl.site.origin, "").splitlines()) == [
        "/ Home",
        "/about Another page",
        "/arrived Another page",
    ]
    assert crawl.check_log() - {"/favicon.ico"} == LINKED | {"/style.css"}


def test_crawlee(crawl):
    output = crawl.follow_recipe("python crawl.py", "/")
    assert sorted(output.replace(crawl.site.origin, "").splitlines()) == [
        "/ Home",
        "/about Another page",
        "/moved Another page",
    ]
    assert crawl.check_log() == LINKED


def test_a_killed_proxy_loses_no_record_and_its_clients_do_not_go_round_it(crawl):
    many = f"{crawl.site.origin}/many/[1-100000]"
    with crawl.shared_proxy() as (proxy, curl):
        command = [*curl, "--fail-early", "--parallel", "--parallel-max", "4", many]
        with subprocess.Popen(command, env=crawl.variables, stdout=subprocess.DEVNULL) as client:
            eventually(lambda: len(crawl.read_log()) > 20)
            proxy.send_signal(signal.SIGKILL)
            assert client.wait(60) != 0
    with crawl.shared_proxy() as (proxy, curl):
        subprocess.run([*curl, f"{crawl.site.origin}/about"], env=crawl.variables, check=True)
        crawl.await_records()
    # A request that was recorded as the proxy died may never have left.
    assert "/about" in crawl.check_log(lost_at_most=4)


def test_each_clients_request_keeps_its_record_when_its_proxy_is_killed(crawl):
    recipes = ["wget --mirror", "node fetch.mjs", "python browse.py", "python crawl.py"]
    with tempfile.TemporaryDirectory() as leftovers:
        options = {"cwd": crawl.folder, "env": crawl.variables | {"TMPDIR": leftovers}}
        for words in recipes:
            command = "exec " + crawl.prepare_recipe(words, "/unanswered")
            with (
                subprocess.Popen(command, shell=True, stdout=subprocess.PIPE, **options) as proxy,
                crawl.site.hold_request(),
            ):
                proxy.send_signal(signal.SIGKILL)
                proxy.communicate(timeout=120)  # The output ends when the client has given up.
    eventually(lambda: [line["target"] for line in crawl.read_log()].count("/unanswered") == len(recipes))
    with crawl.shared_proxy():
        crawl.await_records()
    assert crawl.check_log() == {"/robots.txt", "/unanswered"}


def test_the_manuals_command_prints_the_hash_that_chromium_takes(tmp_path):
    expected = Authority(tmp_path).key_hash
    assert run_checked("sh", "-c", block_with(RECIPES, "openssl x509"), cwd=tmp_path).strip() == expected
