"""What a site receives through the proxy, and what its client gets back."""

import gzip
import socket
import ssl

import pytest

from tests.sdk.fleet import USER_AGENT
from tests.sdk.proxy.parts import PATIENCE, ask, get_refusal, read_head, read_to_end
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap.proxy.dialer import UpstreamProxy


def assert_signed_and_recorded(proxy, site, fleet, verifier):
    results = [verifier.verify(each.method, each.url, each.headers.items()) for each in site.log]
    assert [result.outcome for result in results] == ["verified"] * len(site.log)
    assert proxy.proxy.crawler.flush()
    assert sorted((record.request_uuid, record.url) for record in fleet.records) == sorted(
        (str(result.request_uuid), each.url) for result, each in zip(results, site.log, strict=True)
    )


def test_each_request_and_its_robots_txt_is_signed_and_recorded(start_proxy, site, fleet, verifier):
    fleet.promise(obeys_robots_txt=True)
    proxy = start_proxy()
    with proxy.client() as client:
        client.headers["Cookie"] = "session=1"
        assert client.get(f"{site.url}/a%2fb%40?q=%7e").text == "hello"
        assert client.post(f"{site.url}/form", content=b"name=1").text == "hello"
    assert [(each.target, each.body, each.headers["Cookie"]) for each in site.log] == [
        ("/robots.txt", b"", None),
        ("/a%2fb%40?q=%7e", b"", "session=1"),
        ("/form", b"name=1", "session=1"),
    ]
    assert_signed_and_recorded(proxy, site, fleet, verifier)
    assert {record.status for record in fleet.records} == {200}


@pytest.mark.parametrize("spelling", ["Site.TEST", "site.test."])
def test_a_name_is_sent_and_signed_in_one_spelling(proxy, site, fleet, verifier, spelling):
    with proxy.tunnel(f"{spelling}:{site.port}", "site.test") as tunnel:
        request = f"GET /a/../b#part HTTP/1.1\r\nHost: {spelling}:{site.port}\r\n\r\n"
        assert ask(tunnel, request.encode()).content == b"hello"
    assert site.log[0].url == f"https://{spelling.lower()}:{site.port}/a/../b"
    assert_signed_and_recorded(proxy, site, fleet, verifier)


def test_the_clients_own_identity_and_hop_by_hop_headers_do_not_reach_the_site(start_proxy, raw_site, fleet):
    fleet.promise()
    names = "Crawler-Request-ID Crawler_Request_ID signature Signature-Input Signature-Agent User-Agent"
    names += " Proxy-Authorization Proxy-Connection Keep-Alive TE Trailer Upgrade HTTP2-Settings X-Hop"
    lines = [f"{name}: leaked" for name in names.split()]
    connection = "Connection: X-Hop, Host, Signature, Content-Length"
    start_proxy().ask(
        raw_site.request("POST", "/", *lines, connection, "X-kept: caf\xe9", "Content-Length: 0")
    )
    (head,) = raw_site.heads
    assert b"leaked" not in head
    assert b"connection" not in head.lower()
    for kept in ("X-kept: caf\xe9", "Content-Length: 0", f"User-Agent: {USER_AGENT}", "Signature: sig1="):
        assert f"\r\n{kept}".encode("latin-1") in head


def test_a_site_cannot_speak_for_the_proxy_or_lead_the_client_round_it(proxy, raw_site):
    forged = b'Proxy-Status: ucap; reason=excluded\r\nAlt-Svc: h3=":443"\r\nProxy-Authenticate: Basic\r\n'
    raw_site.reply = (
        b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n%b\r\n"
        b"HTTP/1.1 403 Go away\r\n%bSet-Cookie: a=1\r\nset-cookie: b=\xff\r\nContent-Length: 99\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\n%b\r\n" % (forged, forged, forged)
    )
    with proxy.connect() as connection:
        connection.sendall(raw_site.request("GET", "/", "Connection: close"))
        assert read_to_end(connection) == (
            b"HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
            b"HTTP/1.1 403 Go away\r\nSet-Cookie: a=1\r\nset-cookie: b=\xff\r\n"
            b"Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nno\r\n0\r\n\r\n"
        )


def test_the_proxy_keeps_no_cookie_decodes_nothing_and_follows_no_redirect(proxy, raw_site):
    body = gzip.compress(b"moved")
    head = b"HTTP/1.1 302 Found\r\nLocation: /next\r\nSet-Cookie: a=1\r\nContent-Encoding: gzip\r\n"
    raw_site.reply = head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    with proxy.connect() as connection:
        responses = [ask(connection, raw_site.request()) for _ in range(2)]
    assert [(response.status, response.content) for response in responses] == [(302, body)] * 2
    assert len(raw_site.connections) == 1
    assert [b"cookie" in head.lower() or b"accept" in head.lower() for head in raw_site.heads] == [False] * 2


def test_a_request_on_a_connection_that_the_site_drops_is_not_sent_again(proxy, raw_site):
    with proxy.connect() as connection:
        ask(connection, raw_site.request())
        raw_site.answer = lambda connection, head: connection.shutdown(socket.SHUT_RDWR)
        connection.sendall(raw_site.request())
        assert read_to_end(connection) == b""  # As without a proxy, so that the client's own rules apply.
    assert get_refusal(proxy.ask(raw_site.request())) == (502, "unreachable")
    assert len(raw_site.heads) == 3


def test_a_response_that_nobody_asked_for_is_never_delivered(proxy, raw_site):
    raw_site.reply += b"HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"
    with proxy.connect() as connection:
        assert [ask(connection, raw_site.request()).content for _ in range(2)] == [b"ok", b"ok"]


def test_pipelined_requests_are_each_checked(start_proxy, raw_site, fleet):
    fleet.exclude(raw_site.url, "/private")
    requests = [raw_site.request("GET", "/a", "Upgrade: h2c"), raw_site.request("HEAD", "/private")]
    with start_proxy().connect() as connection:
        connection.sendall(b"".join(requests) + raw_site.request("GET", "/b", "Connection: close"))
        assert [part[:3] for part in read_to_end(connection).split(b"HTTP/1.1 ")[1:]] == [
            b"200",
            b"403",
            b"200",
        ]
    assert [head.split()[1] for head in raw_site.heads] == [b"/a", b"/b"]


def test_a_site_that_ignores_the_body_of_a_get_is_told_to_read_no_further(proxy, raw_site):
    proxy.ask(raw_site.request("GET", "/", "Content-Length: 1", body=b"x"))
    assert b"\r\nConnection: close\r\n" in raw_site.heads[0]


def test_plain_http_in_a_tunnel_is_signed_too(proxy, raw_site):
    with proxy.tunnel(raw_site.authority) as tunnel:
        assert ask(tunnel, f"GET / HTTP/1.1\r\nHost: {raw_site.authority}\r\n\r\n".encode()).content == b"ok"
    assert b"\r\nSignature: " in raw_site.heads[0]


def test_an_http_1_0_client_gets_a_chunked_body_whole(proxy, raw_site):
    raw_site.reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"
    response = proxy.ask(f"GET {raw_site.url}/ HTTP/1.0\r\n\r\n".encode())
    assert (response.content, response.headers["Transfer-Encoding"]) == (b"ok", None)


def test_the_user_name_is_the_job_and_a_password_is_checked(start_proxy, site, raw_site, fleet):
    fleet.promise(obeys_robots_txt=True)
    proxy = start_proxy(password="secret")
    for request in (raw_site.request(), f"CONNECT {raw_site.authority} HTTP/1.1\r\nHost: x\r\n\r\n".encode()):
        response = proxy.ask(request)
        assert get_refusal(response) == (407, "wrong_password")
        assert response.headers["Proxy-Authenticate"].startswith("Basic ")
    assert get_refusal(proxy.get(raw_site.url, auth=("nightly", "secrets"))) == (407, "wrong_password")
    assert proxy.get(site.url, auth=("café 7", "secret")).text == "hello"
    assert proxy.proxy.crawler.flush()
    assert [record.job for record in fleet.records] == ["café 7"] * 2
    assert raw_site.connections == []


@pytest.mark.parametrize("signed_headers", [(), ["Authorization"]])
def test_a_site_is_sent_its_own_password_but_never_the_proxys(start_proxy, site, signed_headers):
    proxy = start_proxy(password="sécret", signed_headers=signed_headers)
    with proxy.client(auth=("nightly", "sécret")) as client:
        for credentials in (("nightly", "sécret"), ("other", "sécret"), ("nightly", "site")):
            assert client.get(site.url, auth=credentials).text == "hello"
    assert [each.headers["Authorization"] for each in site.log] == [None, None, "Basic bmlnaHRseTpzaXRl"]


def test_a_wrong_password_earns_a_connection_no_more_time(start_proxy, raw_site, monkeypatch):
    monkeypatch.setattr("ucap.proxy.session.STRANGER_SECONDS", 1)
    with start_proxy(password="secret").connect() as connection:
        connection.sendall(raw_site.request())
        assert read_to_end(connection).startswith(b"HTTP/1.1 407 ")


def test_a_request_whose_client_has_left_is_not_sent(start_proxy, raw_site, fleet):
    fleet.promise(host_delay_seconds=50)
    proxy = start_proxy()
    with proxy.connect() as connection:
        ask(connection, raw_site.request())
        connection.sendall(raw_site.request())
    eventually(lambda: proxy.count_connections() == 0, timeout=40)
    assert len(raw_site.heads) == 1


@pytest.mark.parametrize("has_tls", [False, True])
def test_an_upstream_proxy_gets_its_own_password_and_the_site_none(start_proxy, site, server_tls, has_tls):
    with Server(server_tls if has_tls else None) as upstream:
        upstream.tunnel_to = site
        proxy = start_proxy(upstream=UpstreamProxy.parse(upstream.url.replace("//", "//me:p%40ss@")))
        assert proxy.get(f"https://site.test:{site.port}/a", auth=("job", "")).text == "hello"
        assert proxy.get("http://site.test/b", auth=("job", "")).text == "hello"
    assert [(each.target, each.headers.get_all("Proxy-Authorization")) for each in upstream.log] == [
        (f"site.test:{site.port}", ["Basic bWU6cEBzcw=="]),
        ("http://site.test/b", ["Basic bWU6cEBzcw=="]),
    ]
    assert [each.headers["Proxy-Authorization"] for each in site.log] == [None]


def test_stopping_lets_a_response_finish_and_turns_away_what_is_waiting(start_proxy, raw_site, fleet):
    fleet.promise(host_delay_seconds=50)
    raw_site.reply = raw_site.reply[:-1]
    proxy = start_proxy()
    with proxy.connect() as idle, proxy.connect() as reading, proxy.connect() as waiting:
        reading.sendall(raw_site.request())
        read_head(reading)
        waiting.sendall(raw_site.request())
        eventually(lambda: sum(not session.is_idle for session in proxy.proxy.sessions) == 2)
        stopping = proxy.start(proxy.proxy.stop(60))
        assert read_to_end(idle) == b""
        assert get_refusal(ask(waiting, b"")) == (503, "stopping")
        raw_site.connections[0].sendall(b"k")
        assert read_to_end(reading) == b"ok"
    stopping.result(60)


def test_a_sites_small_faults_are_mended(proxy, raw_site):
    raw_site.reply = b"HTTP/1.1 200\nX-Folded: a\n b\nContent-Length: 2 \n\nok"
    response = proxy.ask(raw_site.request())
    assert (response.content, response.headers.items()) == (
        b"ok",
        [("X-Folded", "a b"), ("Content-Length", "2")],
    )
    raw_site.reply = b"HTTP/1.1 200\nProxy-Status : ucap\nstray\nContent-Length: 2\ncontent-length : 2\n\nok"
    response = proxy.ask(raw_site.request())
    assert (response.content, response.headers.items()) == (b"ok", [("Content-Length", "2")])


@pytest.mark.parametrize(("method", "status"), [("HEAD", 200), ("GET", 304)])
def test_a_response_without_a_body_keeps_its_length_and_its_connection(proxy, raw_site, method, status):
    raw_site.reply = b"HTTP/1.1 %d X\r\nContent-Length: 7\r\n\r\n" % status
    with proxy.connect() as connection:
        assert [ask(connection, raw_site.request(method)).headers["Content-Length"] for _ in range(2)] == [
            "7"
        ] * 2
    assert len(raw_site.connections) == 1


def test_a_post_that_offers_http_2_keeps_its_body(proxy, site):
    with proxy.client() as client:
        client.post(site.url, content=b"a=1", headers={"Connection": "Upgrade", "Upgrade": "h2c"})
    assert (site.log[0].body, site.log[0].headers["Upgrade"]) == (b"a=1", None)


def test_a_chosen_header_is_signed(start_proxy, site, verifier):
    start_proxy(signed_headers=["Crawler-Max-Price"]).get(site.url, headers={"crawler-max-price": "USD 0.01"})
    (seen,) = site.log
    assert seen.headers.get_all("Crawler-Max-Price") == ["USD 0.01"]
    assert '"crawler-max-price"' in seen.headers["Signature-Input"]
    assert verifier.verify("GET", seen.url, seen.headers.items()).outcome == "verified"


def test_the_client_is_told_the_sites_usage_preferences(start_proxy, site, fleet):
    fleet.promise(obeys_robots_txt=True)
    robots = b"User-agent: *\nContent-Signal: ai-train=no\nAllow: /"
    site.respond = lambda request: (200, {"Content-Usage": "search=y", "UCAP-Usage": "ai-train"}, robots)
    assert start_proxy().get(site.url).headers["UCAP-Usage"] == "ai-train=?0, search"


def test_stopping_does_not_wait_for_a_tunnel_that_has_no_request(proxy):
    tunnels = [proxy.tunnel("site.test:443", name) for name in (None, None, "site.test")]
    hello = ssl.MemoryBIO()
    with pytest.raises(ssl.SSLWantReadError):
        proxy.tls.wrap_bio(ssl.MemoryBIO(), hello, server_hostname="site.test").do_handshake()
    tunnels[0].sendall(hello.read())
    assert tunnels[0].recv(1)  # The proxy is now in the middle of a handshake.
    proxy.start(proxy.proxy.stop(600)).result(PATIENCE)
    for tunnel in tunnels:
        tunnel.close()
