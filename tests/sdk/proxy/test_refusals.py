"""What the proxy answers itself."""

import ssl

import httpx
import pytest
import trustme

from tests.sdk.fleet import problem
from tests.sdk.proxy.parts import ask, get_refusal, read_to_end
from tests.sdk.servers import Server
from tests.support.waiting import eventually
from ucap.proxy import server


def test_an_exclusion_holds_on_an_open_tunnel_for_every_spelling_and_after_a_redirect(proxy, site, fleet):
    site.respond = lambda request: (302, {"Location": "/private/a"}, b"")
    with proxy.client() as client:
        client.get(site.url)
        fleet.exclude(site.url, "/private")
        eventually(fleet.acknowledged)
        assert get_refusal(client.get(site.url, follow_redirects=True)) == (403, "excluded")
    with proxy.tunnel(f"0x7f.1:{site.port}", "127.0.0.1") as tunnel:
        for target in ("/a/../private", "//private", "/%70rivate;x", f"{site.url}/private"):
            request = f"GET {target} HTTP/1.1\r\nHost: 127.0.0.1:{site.port}\r\n\r\n"
            assert get_refusal(ask(tunnel, request.encode())) == (403, "excluded")
    assert [each.target for each in site.log] == ["/", "/"]


def test_robots_txt_is_obeyed(start_proxy, site, fleet):
    fleet.promise(obeys_robots_txt=True)
    site.respond = lambda request: (200, {}, b"User-agent: *\nDisallow: /no")
    response = start_proxy().get(f"{site.url}/no")
    assert get_refusal(response) == (403, "disallowed")
    assert "not from the site" in response.text
    assert [each.target for each in site.log] == ["/robots.txt"]


def test_a_long_pause_gives_503_with_its_length(start_proxy, site, fleet):
    fleet.promise(backs_off=True)
    site.respond = lambda request: (429, {"Retry-After": "3600"}, b"")
    with start_proxy().client() as client:
        assert "Proxy-Status" not in client.get(site.url).headers
        response = client.get(site.url)
    assert get_refusal(response) == (503, "host_paused")
    assert 3400 < int(response.headers["Retry-After"]) <= 3610
    assert len(site.log) == 1


def test_a_new_client_works_while_the_portal_is_down_until_the_lease_ends(start_proxy, site, fleet):
    fleet.promise(obeys_robots_txt=True, host_delay_seconds=0.01)
    proxy = start_proxy()
    fleet.before_sync = fleet.before_records = fleet.before_turns = lambda: problem(503, "down")
    eventually(lambda: proxy.proxy.crawler.instance().lease.last_sync_error)
    assert proxy.get(site.url).text == "hello"
    proxy.proxy.crawler.max_portal_wait = 0
    fleet.lease_seconds, fleet.before_sync, fleet.before_records = 0, lambda: None, lambda: None
    eventually(lambda: not proxy.proxy.get_lease_seconds())
    assert get_refusal(proxy.get(site.url)) == (503, "no_lease")
    assert get_refusal(proxy.ask(b"GET /healthz HTTP/1.0\r\n\r\n")) == (503, "no_lease")
    assert [each.target for each in site.log] == ["/robots.txt", "/"]


def test_a_limit_holds_and_a_distant_turn_gives_503(start_proxy, site, fleet):
    fleet.limit(site.url, 1)
    with start_proxy(max_wait=30).client() as client:
        assert client.get(site.url).text == "hello"
        assert get_refusal(client.get(site.url)) == (503, "host_paused")
    assert len(site.log) == 1


def test_what_a_page_loads_does_not_wait_for_the_host_delay(start_proxy, site, fleet):
    fleet.promise(host_delay_seconds=600, renders_pages=True)
    with start_proxy().client() as client:
        destinations = ("document", "style", "image", "document")
        responses = [client.get(site.url, headers={"Sec-Fetch-Dest": each}) for each in destinations]
    assert [response.status_code for response in responses] == [200, 200, 200, 503]


def test_a_page_that_a_service_worker_passes_on_waits_for_the_host_delay(start_proxy, site, fleet):
    fleet.promise(host_delay_seconds=600, renders_pages=True)
    headers = {"Sec-Fetch-Dest": "empty", "Sec-Fetch-Mode": "navigate"}
    with start_proxy().client() as client:
        assert [client.get(site.url, headers=headers).status_code for _ in range(2)] == [200, 503]


def test_a_browsers_own_request_is_refused_and_a_pages_is_sent(proxy, site):
    def get(cause, mode, destination):
        headers = {"Sec-Fetch-Site": cause, "Sec-Fetch-Mode": mode, "Sec-Fetch-Dest": destination}
        return proxy.get(site.url, headers=headers)

    assert get_refusal(get("none", "no-cors", "empty")) == (403, "browser_background")
    assert (site.log, proxy.proxy.has_had_requests) == ([], False)
    assert get("none", "navigate", "document").text == "hello"
    assert get("cross-site", "no-cors", "empty").text == "hello"


def test_a_sites_certificate_is_verified(proxy, site):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with Server(context) as impostor:
        assert get_refusal(proxy.get(impostor.url)) == (502, "bad_certificate")
    assert get_refusal(proxy.get(f"https://other.test:{site.port}/")) == (502, "bad_certificate")
    assert site.log == impostor.log == []


def test_the_tunnel_the_server_name_the_host_and_the_url_must_agree(proxy, site):
    here = f"site.test:{site.port}"
    with pytest.raises(ssl.SSLError):
        proxy.tunnel(here, "other.test")
    with proxy.tunnel(here, "site.test") as tunnel:
        for line, host in [
            ("GET /", f"other.test:{site.port}"),
            ("GET /", "site.test"),
            ("GET /", f"other.test@{here}"),
            (f"GET https://other.test:{site.port}/", here),
            (f"GET http://{here}/", here),
            (f"CONNECT {here}", here),
            ("OPTIONS *", here),
            ("get /", here),
        ]:
            response = ask(tunnel, f"{line} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            assert get_refusal(response) == (400, "bad_request"), line
    assert site.log == []


def test_what_is_not_one_unambiguous_http_request_reaches_no_site(proxy, raw_site):
    post = lambda *lines: raw_site.request("POST", "/", *lines, body=b"0\r\n\r\n")  # noqa: E731
    for request in [
        post("Content-Length: 5", "Transfer-Encoding: chunked"),
        post("Content-Length: 5", "Content-Length: 0"),
        post("Content-Length: +5"),
        post("Transfer-Encoding: gzip, chunked"),
        post("Transfer-Encoding : chunked"),
        post("Transfer-Encoding: chunked").replace(b"HTTP/1.1", b"HTTP/1.0"),
        post("Host: other.test"),
        post("X: a\rContent-Length: 5"),
        post(f"Cookie: {'a' * 1_000_000}"),
        raw_site.request("GET", "/caf\xe9"),
        raw_site.request("GET", "/" + "a" * 17_000),
        raw_site.request().replace(b"http:", b"ftp:"),
        raw_site.request().replace(b"Host: 127.0.0.1", b"Host: other.test"),
        f"CONNECT {raw_site.authority} HTTP/1.1\r\nHost: x\r\n\r\nearly".encode(),
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
    ]:
        assert get_refusal(proxy.ask(request)) == (400, "bad_request"), request[:200]
    with proxy.tunnel(raw_site.authority) as tunnel:
        assert get_refusal(ask(tunnel, b"SSH-2.0-OpenSSH\r\n\r\n")) == (400, "bad_request")
    assert raw_site.connections == []


def test_the_unread_body_of_a_refused_request_is_not_taken_for_a_request(start_proxy, raw_site, fleet):
    fleet.exclude(raw_site.url, "/private")
    inner = raw_site.request()
    with start_proxy().connect() as connection:
        response = ask(
            connection, raw_site.request("POST", "/private", f"Content-Length: {len(inner)}", body=inner)
        )
        assert (response.status, response.headers["Connection"]) == (403, "close")
    assert raw_site.heads == []


def test_a_bad_response_is_a_502(proxy, raw_site):
    for raw_site.reply in [
        b"220 mail.example.org ESMTP\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 407 Password please\r\nContent-Length: 0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
        b"HTTP/1.1 101 Switching\r\nUpgrade: h2c\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nnot a size\r\n",
    ]:
        assert get_refusal(proxy.ask(raw_site.request("GET", "/", "Upgrade: h2c"))) == (502, "bad_response")


def test_too_many_connections_get_a_quick_refusal(proxy, raw_site, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    with proxy.connect(), proxy.connect() as second:
        assert get_refusal(ask(second, raw_site.request())) == (503, "too_many_connections")
        assert read_to_end(second) == b""


def test_health_metrics_and_the_ca_are_served_but_not_to_a_page(proxy, site, client_tls):
    proxy.get(site.url)
    with httpx.Client(base_url=proxy.url, trust_env=False, verify=client_tls) as direct:
        assert direct.get("/healthz").text == "ok\n"
        assert direct.get("/ca.pem").content == proxy.proxy.authority.certificate_path.read_bytes()
        assert get_refusal(direct.get("/ca-key.pem")) == (404, "not_found")
        for header in ({"Host": "rebound.test"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
            assert get_refusal(direct.get("/metrics", headers=header)) == (403, "forbidden")
        metrics = direct.get("/metrics").text
    assert 'ucap_proxy_responses_total{status="2xx"} 1.0' in metrics
    assert 'ucap_proxy_refusals_total{reason="forbidden"} 3.0' in metrics
    assert proxy.get(f"{proxy.url}/metrics").status_code == 502
    assert proxy.get(f"{site.url}/metrics").text == "hello"


def test_metrics_need_the_password_and_health_does_not(start_proxy, client_tls):
    proxy = start_proxy(password="secret")
    with httpx.Client(
        base_url=proxy.url, headers={"Host": "proxy"}, trust_env=False, verify=client_tls
    ) as direct:
        assert direct.get("/healthz").status_code == 200
        assert get_refusal(direct.get("/metrics")) == (401, "unauthorized")
        assert direct.get("/metrics", auth=("prometheus", "secret")).status_code == 200
