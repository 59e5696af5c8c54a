"""One embedded node with no proxy in front, while tenants and strangers try its patience."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from select import select
from types import SimpleNamespace

import httpx
import pytest

from tests.processes.callers import callers
from tests.processes.deployment import PATIENCE, samples
from tests.support.clients import Client, Fleet, enroll, ok, record_line
from tests.support.waiting import eventually
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal

pytestmark = pytest.mark.full

METRICS_TOKEN = "m" * 32
# As CSV, several times what the sockets and the server can buffer.
RECORDS = 50_000


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with NameServer() as dns:
        portal = Portal(
            tmp_path_factory.mktemp("slow-clients"),
            UCAP_DNS_RESOLVERS=dns.address,
            UCAP_METRICS_TOKEN=METRICS_TOKEN,
            UCAP_RATE_LIMIT_FACTOR="1000",
            UCAP_TRUSTED_PROXIES="127.0.0.1",
        )
        with portal.serving(), httpx.Client(base_url=portal.url, trust_env=False, timeout=30) as http:
            site = enroll(Client(http), dns, "https://example.org")
            inside = callers(portal, site)
            yield SimpleNamespace(
                portal=portal,
                http=http,
                site=site,
                other=enroll(Client(http), dns, "https://other.example"),
                fleet=Fleet(http, inside["fleet_token"]),
                home=f"/o/{inside['organisation']}",
                member={"Cookie": inside["owner_cookie"]},
            )
        assert "Traceback" not in portal.log.read_text()


@pytest.fixture
def send(node):
    """Sends a request from an address, and leaves its connection open until `send.hang_up()`."""

    def send(address, method, path, headers, body=None):
        connection = stack.enter_context(closing(HTTPConnection(node.portal.bind, timeout=PATIENCE)))
        connection.sock = socket.socket()
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect((connection.host, connection.port))
        connection.request(method, path, body, {"X-Forwarded-For": address, **headers})
        return connection

    with ExitStack() as stack:
        send.hang_up = stack.close
        yield send


def assert_others_are_served(node):
    node.fleet.instance().acknowledge()
    node.fleet.crawl("https://other.example/")
    for path in ("/healthz", "/readyz", "/bot"):
        assert node.http.get(path).is_success, path
    ok(node.other.get("/requests"))


def counted(node, metric, **labels):
    text = node.http.get("/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).text
    return sum(n for name, found, n in samples(text) if name == metric and labels.items() <= found.items())


def test_slow_downloads_hold_no_thread_and_only_four_run_at_once(node, send):
    for _ in range(RECORDS // 5000):
        ok(node.fleet.ship(*(record_line(f"https://example.org/{'a' * 250}") for _ in range(5000))))
    path = f"{node.home}/traffic/requests.csv"
    replies = [send(f"192.0.2.{number}", "GET", path, node.member).getresponse() for number in range(8)]
    assert_others_are_served(node)
    assert [reply.status for reply in replies] == [200] * 4 + [503] * 4
    assert all(reply.headers["Retry-After"] for reply in replies[4:])
    assert counted(node, "ucap_http_requests_total", interface="pages", status="503") == 4
    assert node.http.get(f"{node.home}/settings/data", headers=node.member).is_success
    assert replies[0].read().count(b"\n") == RECORDS + 1

    send.hang_up()

    def statuses_of_four():
        statuses = [send("192.0.2.1", "GET", path, node.member).getresponse().status for _ in range(4)]
        send.hang_up()
        return statuses

    eventually(lambda: statuses_of_four() == [200] * 4, PATIENCE, interval=0.5)


def test_small_bodies_that_stall_hold_no_thread(node, send):
    json = {"Content-Type": "application/json", "Content-Length": 1000}
    form = json | {"Content-Type": "application/x-www-form-urlencoded", "Cookie": f"ucap-csrf={'a' * 32}"}
    for number in range(20):
        send(f"192.0.2.{number}", "POST", "/ucap/v1/authorizations", json, b"{")
        send(f"192.0.2.{number}", "POST", "/fleet/v1/sync", json, b"{")
        send(f"192.0.2.{number}", "POST", "/account/login/", form, b"a")
    assert_others_are_served(node)


def test_large_bodies_that_stall_take_only_some_of_the_threads_for_uploads(node, send):
    headers = {
        "Authorization": f"Bearer {node.site.token}",
        "Content-Type": "application/json",
        "Content-Length": 2**20,
    }
    lines = [record_line(f"https://other.example/{'a' * 300}") for _ in range(1000)]
    stalled = [send("192.0.2.1", "POST", "/ucap/v1/requests/verify", headers, b"{") for _ in range(10)]
    assert_others_are_served(node)
    assert len(node.other.check(*lines)) == 1000

    eventually(lambda: len(select([each.sock for each in stalled], [], [], 0)[0]) >= 7, PATIENCE)
    answered = select([each.sock for each in stalled], [], [], 0)[0]
    replies = [each.getresponse() for each in stalled if each.sock in answered]
    assert [reply.headers["Retry-After"] for reply in replies if reply.status == 503] == ["5"] * 7
    assert counted(node, "ucap_http_busy_total", pool="uploads") == 7
    assert counted(node, "ucap_http_requests_total", interface="site_api", status="503") == 7

    send.hang_up()
    assert len(node.site.check(*lines, headers={"X-Forwarded-For": "192.0.2.1"})) == 1000


def test_an_idle_connection_outlives_the_servers_default_of_30_seconds(node, send):
    connection = send("192.0.2.1", "GET", "/healthz", {})
    connection.getresponse().read()
    assert not select([connection.sock], [], [], 32)[0], "The server hung up."
    connection.request("GET", "/healthz")
    assert connection.getresponse().status == 200
