"""The Compose file's commands and settings, behind its proxy."""

import json
import re
import shutil
import ssl
import subprocess
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from http.client import HTTPSConnection
from uuid import uuid4

import httpx
import pytest
import redis

from tests.processes import web_servers
from tests.processes.callers import callers
from tests.processes.deployment import PATIENCE, deployed, replaced
from tests.support.clients import Client, Fleet, enroll, ok, record_line, refused
from tests.support.examples import block_with, code_blocks
from tests.support.services import Service, find_program
from tests.support.waiting import eventually
from ucap import Crawler, Verifier
from ucap.client.discovery import Discovery
from ucap.documents import DIRECTORY_PATH, METADATA_PATH
from ucap.fetch import Fetcher
from ucap_portal.demo.portal import free_port

pytestmark = pytest.mark.full

UPLOAD = f"/o/{uuid4()}/log-checks"
OPERATORS_WEBSITES = {
    "nginx": web_servers.NGINX.replace("{snippet}", "access_log off; gzip on; gzip_types *;").replace(
        "location / {{ {answer} }}", "{snippet} location / {{ return 404; }}"
    ),
    "caddy": web_servers.CADDY.replace("reverse_proxy 127.0.0.1:{backend}", "encode gzip\n    respond 404"),
    "apache": "".join(
        f"LoadModule {name}_module {{modules}}/mod_{name}.so\n"
        for name in ("proxy", "proxy_http", "headers", "env")
    )
    + web_servers.APACHE,
}


@pytest.fixture(scope="module")
def deployment():
    """Everything starts at once, on an empty database."""
    with deployed(UCAP_OPERATOR_URL=f"https://localhost:{free_port()}") as deployment:
        deployment.web, deployment.fleet = deployment.start("web"), deployment.start("fleet")
        deployment.workers = [deployment.start("worker") for _ in range(2)]
        nodes = {"web": deployment.web, "fleet": deployment.fleet}
        for name in nodes:
            deployment.dns.publish(name, "A", "127.0.0.1")
        deployment.start_proxy(
            {f"{name}:8000": node.portal.bind.replace("127.0.0.1", name) for name, node in nodes.items()}
        )
        deployment.await_ready(*nodes.values())
        eventually(lambda: deployment.log.read_text().count("worker started") == 2, timeout=PATIENCE)
        yield deployment


@pytest.fixture(scope="module")
def fleet(deployment):
    return Fleet(deployment.http, deployment.portal("web").command("crawler", "add", "search"))


@pytest.fixture(scope="module")
def site(deployment):
    return enroll(deployment.stranger, deployment.dns, "https://example.org")


def stall(deployment, stack, path, length=1000, **headers):
    connection = HTTPSConnection("localhost", deployment.port, context=deployment.tls, timeout=30)
    stack.enter_context(closing(connection))
    connection.request(
        "POST", path, b"{", {"Content-Length": length, "Content-Type": "application/json", **headers}
    )
    return connection


@pytest.mark.requirement("API-1")
def test_the_loop_holds_through_the_proxy(deployment, site, fleet, tmp_path):
    with Crawler(deployment.url, fleet.token, spool_dir=tmp_path, ssl_context=deployment.tls) as crawler:
        attempt = crawler.prepare("GET", f"{site.origin}/a")
        attempt.finish(200)
        assert crawler.flush()
        report = site.report(attempt.request_uuid)
        site.wait_for_status(site.exclude("/a"), "active")
        assert not crawler.allows(attempt.url)
    eventually(lambda: any(report[-36:] in mail.get_content() for mail in deployment.mailbox.to(site.email)))
    assert "max-age" in deployment.http.get("/bot").headers["Strict-Transport-Security"]
    assert deployment.http.get("/static/site.css").is_success


@pytest.mark.parametrize("service", ["web", "fleet", "worker", "postgresql", "redis"])
def test_the_health_checks_pass(deployment, service):
    kind, *command = deployment.services[service]["healthcheck"]["test"]
    environment = deployment.portal().environment | deployment.services[service]["environment"]
    if service in ("web", "fleet"):
        command[-1] = replaced(command[-1], {"127.0.0.1:8000": getattr(deployment, service).portal.bind})
    elif service == "postgresql":
        command = [find_program(command[0]), *command[1:], "--port", str(deployment.postgresql.port)]
    elif service == "redis":
        command = [replaced(command[0], {"redis-cli": f"redis-cli -p {deployment.redis.command[-1]}"})]
    else:
        environment = deployment.portal().environment
    subprocess.run(command, shell=kind == "CMD-SHELL", env=environment, check=True, capture_output=True)


def test_the_signing_proxy_starts_with_the_manuals_settings(deployment, fleet, tmp_path):
    service, address = deployment.services["signing-proxy"], f"127.0.0.1:{free_port()}"
    script = block_with("crawlers/proxy.md", "cat > signing-proxy.env").partition("docker compose")[0]
    subprocess.run(replaced(script, {"...": fleet.token}), shell=True, cwd=tmp_path, check=True)
    settings = dict(
        line.split("=") for line in (tmp_path / service["env_file"][0]["path"]).read_text().split()
    )
    machine = {"PATH": deployment.portal().environment["PATH"], "HOME": str(tmp_path)}
    environment = machine | settings | service["environment"] | {"UCAP_PORTAL_CA": str(deployment.roots)}
    command = [word.replace("0.0.0.0:8080", address) for word in service["command"]]
    check = [word.replace("127.0.0.1:8080", address) for word in service["healthcheck"]["test"][1:]]
    with Service(command, env=environment):
        web_servers.await_port(int(address.partition(":")[2]))
        subprocess.run(check, env=environment, check=True)
        tls = ssl.create_default_context(cadata=httpx.get(f"http://{address}/ca.pem", trust_env=False).text)
        proxy = f"http://job:{settings['UCAP_PROXY_PASSWORD']}@{address}"
        answer = httpx.get(deployment.url, proxy=proxy, verify=tls, timeout=PATIENCE)
    assert "reason=private_address" in answer.headers["Proxy-Status"]


def test_the_deployment_check_is_clean(deployment):
    said = deployment.portal("web").command("check", "--deploy", "--fail-level", "DEBUG")
    assert said == "System check identified no issues (3 silenced)."


@pytest.mark.requirement("API-10")
def test_each_node_serves_only_its_own_api(deployment, site, fleet):
    with (
        httpx.Client(base_url=deployment.web.portal.url, trust_env=False, timeout=60) as web_node,
        httpx.Client(base_url=deployment.fleet.portal.url, trust_env=False, timeout=60) as fleet_node,
    ):
        ok(Client(web_node, site.token).get("/origins"))
        refused(Client(fleet_node, site.token).get("/origins"), 404, "wrong_node")
        refused(fleet_node.get("/bot"), 404, "wrong_node")
        Fleet(fleet_node, fleet.token).crawl(site.origin)
        refused(Fleet(web_node, fleet.token).ship(record_line(site.origin)), 404, "wrong_node")


def test_two_workers_queue_periodic_work_once(deployment):
    """`propagate` is due twice a second."""
    with (
        redis.Redis.from_url(deployment.portal().settings["UCAP_REDIS_URL"]) as client,
        client.monitor() as seen,
    ):
        queued = []
        while len(queued) < 9:
            command = seen.next_command()
            if command["command"].startswith("LPUSH") and "tasks.propagate" in command["command"]:
                queued.append(command["time"])
    assert queued[-1] - queued[0] > 3


@pytest.mark.requirement("API-9")
def test_metrics_add_up_all_processes_and_stay_inside(deployment, site):
    def counted():
        found = deployment.metrics(deployment.web)
        return sum(n for name, labels, n in found if labels.get("route") == "/ucap/v1/members")

    for _ in range(20):
        site.request("GET", "/members", headers={"Connection": "close"})
    assert [counted() for _ in range(6)] == [20] * 6
    assert httpx.get(f"{deployment.web.portal.url}/metrics", trust_env=False, timeout=60).status_code == 401
    token = {"Authorization": f"Bearer {deployment.settings['UCAP_METRICS_TOKEN']}"}
    for path in ("/metrics", "/metrics?x", "/%6detrics"):
        assert deployment.http.get(path, headers=token).status_code == 404


def test_stalled_bodies_hold_no_thread(deployment, site):
    form = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": f"__Host-ucap-csrf={'a' * 32}"}
    with ExitStack() as stack:
        for _ in range(40):
            stall(deployment, stack, "/ucap/v1/authorizations")
            stall(deployment, stack, UPLOAD, Origin=deployment.url, **form)
        assert all(site.request("GET", "/origins", timeout=10).is_success for _ in range(10))


def test_bodies_are_small_except_where_they_must_be_large(deployment, site, fleet):
    with ExitStack() as stack:
        for path, limit in {
            "/account/login/": 2**19,
            "/ucap/v1/requests/verify": 2**22,
            "/fleet/v1/records": 2**24,
        }.items():
            reply = stall(deployment, stack, path, limit + 1).getresponse()
            assert (reply.status, json.load(reply)["code"]) == (413, "too_large")
        assert b"200 MB" in stall(deployment, stack, UPLOAD, 2**28).getresponse().read()
    lines = [record_line(f"{site.origin}/{'a' * 2000}") for _ in range(1000)]
    assert ok(fleet.ship(*lines))["accepted"] == 1000
    assert {line["result"] for line in site.check(*lines)} == {"verified"}


def test_an_upload_reaches_the_portal_as_it_is_sent(deployment):
    """It is refused while the first of 200 MB is on its way, so the proxy cannot have been storing it."""

    def status():
        with ExitStack() as stack:
            return stall(deployment, stack, UPLOAD, 200 * 2**20).getresponse().status

    eventually(lambda: status() in (302, 303, 403))


def test_a_large_log_is_checked_through_the_proxy(deployment, site, fleet):
    inside, token = callers(deployment.portal("web"), site), "a" * 32
    line = '192.0.2.1 - - [{:%d/%b/%Y:%H:%M:%S} +0000] "GET /logged HTTP/1.1" 200 5 "-" "Agent" "{}"\n'
    now = datetime.now(UTC)
    log = line.format(now, "-") * 200_000 + line.format(now, fleet.crawl(f"{site.origin}/logged"))
    headers = {
        "Cookie": f"{inside['owner_cookie']}; {inside['csrf_cookie']}={token}",
        "Origin": deployment.url,
    }
    reply = deployment.http.post(
        f"/o/{inside['organisation']}/log-checks",
        headers=headers,
        data={"csrfmiddlewaretoken": token},
        files={"file": ("access.log", log.encode())},
    )
    assert reply.is_redirect, reply.text
    eventually(
        lambda: "/logged" in deployment.http.get(reply.headers["Location"], headers=headers).text,
        PATIENCE,
        0.3,
    )


def test_the_logs_are_json_and_hold_no_secret(deployment, site, fleet):
    link = deployment.portal("web").command("staff", "add", "you@example.net")
    deployment.http.get(link, headers={"Referer": link})
    deployment.http.post(link, content=b"x" * 2**20)
    deployment.http.get("/account/login/", params={"next": link})
    site.get("/origins")
    deployment.http.get("/last")
    eventually(lambda: '"/last"' in deployment.proxy_log.read_text())
    logged = deployment.proxy_log.read_text() + deployment.log.read_text()
    assert all(isinstance(json.loads(line), dict) for line in logged.splitlines())
    passwords = [
        value for name, value in deployment.settings.items() if re.search("KEY|TOKEN|PASSWORD", name)
    ]
    for secret in (link.rstrip("/")[-20:], site.token, fleet.token, *passwords):
        assert secret not in logged


@pytest.mark.requirement("DIS-1", "DIS-6")
@pytest.mark.parametrize("server", OPERATORS_WEBSITES)
def test_an_operators_website_proxies_the_well_known_paths(deployment, fleet, tmp_path, server):
    operator = deployment.settings["UCAP_OPERATOR_URL"]
    deployment.authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "site.pem"
    )
    shutil.copy(deployment.roots, tmp_path)
    (snippet,) = code_blocks("operators/README.md", server)
    snippet = replaced(snippet, {"https://verify.bots.example.net": deployment.url})
    snippet = snippet.replace("/etc/ssl/certs/ca-certificates.crt", str(deployment.roots))
    with Crawler(
        deployment.url, fleet.token, spool_dir=tmp_path / "spool", ssl_context=deployment.tls
    ) as crawler:
        attempt = crawler.prepare("GET", "https://elsewhere.example/")
        attempt.cancel()
    local = {"trusted_networks": ["127.0.0.0/8", "::1/128"], "ssl_context": deployment.tls}
    port = httpx.URL(operator).port
    with web_servers.configured(server, OPERATORS_WEBSITES[server], tmp_path, port, snippet=snippet):
        assert Verifier(**local).verify("GET", attempt.url, attempt.headers).outcome == "verified"
        assert Discovery(Fetcher(**local)).discover(operator).base == f"{deployment.url}/ucap/v1"
        for path in (DIRECTORY_PATH, METADATA_PATH):
            headers = deployment.http.get(operator + path).raise_for_status().headers
            assert not {"strict-transport-security", "content-encoding"} & set(headers)
        assert deployment.http.get(f"{operator}/bot").is_client_error
