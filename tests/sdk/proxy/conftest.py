import ssl
from contextlib import ExitStack
from ipaddress import ip_network

import pytest

from tests.sdk.proxy.parts import RawSite, RunningProxy
from ucap.proxy.certificates import Authority
from ucap.proxy.dialer import Dialer, connect_with_tcp
from ucap.proxy.server import Proxy


@pytest.fixture(scope="session")
def proxy_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="session")
def http2_tls(authority):
    context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
    context.set_alpn_protocols(["h2", "http/1.1"])
    return context


@pytest.fixture
def start_proxy(new_crawler, proxy_authority, client_tls, http2_tls, caplog):
    """Start a proxy for which every name is 127.0.0.1, and which can dial nothing else."""

    async def resolve(host):
        return ["127.0.0.1"]

    async def connect(address, port):
        assert address == "127.0.0.1"
        return await connect_with_tcp(address, port)

    def start(
        password=None, allow=("127.0.0.0/8",), upstream=None, max_wait=300, signed_headers=(), **network
    ):
        crawler = stack.enter_context(
            new_crawler(max_host_wait=max_wait, max_portal_wait=max_wait, signed_headers=signed_headers)
        )
        network = {"resolve": resolve, "connect": connect, "http2_ssl_context": http2_tls, **network}
        dialer = Dialer(client_tls, [ip_network(each) for each in allow], upstream, **network)
        return stack.enter_context(RunningProxy(Proxy(crawler, proxy_authority, dialer, password)))

    with ExitStack() as stack:
        yield start
    assert [record for record in caplog.get_records("call") if record.levelname == "ERROR"] == []


@pytest.fixture
def proxy(start_proxy):
    return start_proxy()


@pytest.fixture
def raw_site():
    with RawSite() as server:
        yield server
