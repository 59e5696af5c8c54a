"""Behind a real Caddy, which replaces `X-Forwarded-For` but passes `X_Forwarded_For` on."""

import ssl
from types import SimpleNamespace

import httpx
import pytest
import trustme

from tests.processes import web_servers
from tests.support.clients import Client, enroll, ok, refused
from ucap_portal.demo.name_server import NameServer
from ucap_portal.demo.portal import Portal, free_port

pytestmark = pytest.mark.full

VISITOR = "127.0.0.2"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("caddy"), free_port()
    authority, tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    url, transport = f"https://127.0.0.1:{port}", httpx.HTTPTransport(verify=tls, local_address=VISITOR)
    with NameServer() as dns:
        portal = Portal(
            folder, UCAP_BASE_URL=url, UCAP_DNS_RESOLVERS=dns.address, UCAP_TRUSTED_PROXIES="127.0.0.1"
        )
        backend = httpx.URL(portal.url).port
        with (
            portal.serving(),
            web_servers.configured("caddy", web_servers.CADDY, folder, port, backend=backend, snippet=""),
            httpx.Client(base_url=url, transport=transport, timeout=60) as http,
        ):
            yield SimpleNamespace(portal=portal, site=enroll(Client(http), dns, "https://example.org"))


def token_for(proxied, network):
    return proxied.site.create_child_token(
        name=network, permissions=["requests:read"], allowed_networks=[network]
    )


@pytest.mark.parametrize("name", ["X-Forwarded-For", "X_Forwarded_For", "X-Forwarded_For", "x_forwarded-for"])
def test_a_client_cannot_choose_its_address(proxied, name):
    claim = {name: "203.0.113.7"}
    assert token_for(proxied, "203.0.113.0/24").request("GET", "/requests", headers=claim).is_client_error
    ok(token_for(proxied, VISITOR).request("GET", "/requests", headers=claim))


def test_a_client_cannot_choose_its_scheme(proxied):
    ok(proxied.site.request("GET", "/requests", headers={"X_Forwarded_Proto": "http"}))
    plain = [("X-Forwarded-Proto", "http"), ("X_Forwarded_Proto", "https")]
    refused(
        httpx.get(f"{proxied.portal.url}/bot", headers=plain, trust_env=False, timeout=60),
        403,
        "https_required",
    )


def test_a_client_cannot_take_the_address_of_a_proxy_that_appends_to_its_header(proxied):
    token = token_for(proxied, "127.0.0.1").token
    headers = {"Authorization": f"Bearer {token}", "X-Forwarded-For": b"\xff, 203.0.113.7"}
    reply = httpx.get(f"{proxied.portal.url}/ucap/v1/requests", headers=headers, trust_env=False, timeout=60)
    refused(reply, 400, "bad_request")
