"""The private-address guard. The resolver and the connector are stand-ins, so nothing here is dialled."""

import socket

import pytest

from tests.sdk.proxy.parts import get_refusal
from tests.sdk.servers import Server
from ucap.proxy import dialer
from ucap.proxy.dialer import UpstreamProxy, connect_with_tcp

PUBLIC, PRIVATE = "93.184.216.34", "10.0.0.5"


class Network:
    """Answers lookups from `names`, and takes every connection to one loopback server."""

    def __init__(self, server):
        self.server, self.dialled = server, []
        self.names = {"public.test": [PUBLIC], "private.test": [PRIVATE], "mixed.test": [PRIVATE, PUBLIC]}

    async def resolve(self, host):
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self.names[host]

    async def connect(self, address, port):
        self.dialled.append(address)
        return await connect_with_tcp("127.0.0.1", self.server.port)


@pytest.fixture
def network():
    with Server() as server:
        yield Network(server)


@pytest.fixture
def start_guarded(start_proxy, network):
    return lambda allow=(), **options: start_proxy(
        allow=allow, resolve=network.resolve, connect=network.connect, **options
    )


def ask_for(proxy, host):
    return proxy.ask(f"GET http://{host}/ HTTP/1.0\r\n\r\n".encode())


def test_private_addresses_are_refused_however_they_are_named(start_guarded, network, fleet):
    fleet.promise(obeys_robots_txt=True)
    proxy = start_guarded()
    hosts = "private.test 10.0.0.5 127.0.0.1 0x7f.1 2130706433 0 169.254.0.1"
    hosts += " [::1] [::ffff:10.0.0.5] [64:ff9b::a00:5]"
    for host in hosts.split():
        assert get_refusal(ask_for(proxy, host)) == (403, "private_address"), host
    assert get_refusal(proxy.get("https://private.test/")) == (403, "private_address")
    assert get_refusal(ask_for(proxy, "unknown.test")) == (502, "dns_error")
    assert network.dialled == []


def test_only_a_checked_address_is_dialled(start_guarded, network):
    assert ask_for(start_guarded(), "mixed.test").content == b"hello"
    assert network.dialled == [PUBLIC]


def test_a_name_that_turns_private_after_the_first_check_is_refused(start_guarded, network, monkeypatch):
    monkeypatch.setattr(dialer, "DNS_CACHE_SECONDS", -1)
    answers = [[PRIVATE], [PUBLIC]]

    async def rebind(host):
        return answers.pop()

    network.resolve = rebind
    assert get_refusal(ask_for(start_guarded(), "public.test")) == (403, "private_address")
    assert network.dialled == []


def test_an_allowed_network_allows_only_itself(start_guarded, network):
    proxy = start_guarded(allow=["10.0.0.0/24"])
    assert ask_for(proxy, "private.test").content == b"hello"
    assert get_refusal(ask_for(proxy, "10.0.1.5")) == (403, "private_address")
    assert network.dialled == [PRIVATE]


def test_robots_txt_cannot_redirect_to_a_private_address(start_guarded, network, fleet):
    fleet.promise(obeys_robots_txt=True)
    network.server.respond = lambda request: (302, {"Location": "http://private.test/admin"}, b"")
    assert get_refusal(ask_for(start_guarded(), "public.test")) == (503, "host_paused")
    assert set(network.dialled) == {PUBLIC}


def test_behind_an_upstream_proxy_only_what_is_known_to_be_private_is_refused(start_guarded, network):
    proxy = start_guarded(upstream=UpstreamProxy.parse("10.9.9.9:3128"))
    for host in ("private.test", "mixed.test", "127.0.0.1"):
        assert get_refusal(ask_for(proxy, host)) == (403, "private_address")
    assert [ask_for(proxy, host).content for host in ("public.test", "unknown.test")] == [b"hello"] * 2
    assert network.dialled == ["10.9.9.9"] * 2
