import ssl
from functools import partial

import pytest
import trustme

from tests.sdk.fleet import OPERATOR, TOKEN, Fleet
from tests.sdk.servers import Server
from ucap import Crawler, Verifier


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def server_tls(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "localhost", "site.test").configure_cert(context)
    return context


@pytest.fixture(scope="session")
def client_tls(authority):
    return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())


@pytest.fixture
def site(server_tls):
    with Server(server_tls) as server:
        yield server


@pytest.fixture
def fleet():
    with Fleet() as server:
        yield server


@pytest.fixture
def spool_dir(tmp_path):
    return tmp_path / "spool"


@pytest.fixture
def new_crawler(fleet, spool_dir):
    return partial(Crawler, fleet.url, TOKEN, spool_dir=spool_dir)


@pytest.fixture
def crawler(new_crawler):
    with new_crawler() as running:
        yield running


@pytest.fixture
def verifier(fleet):
    return Verifier(directories={OPERATOR: {"keys": [fleet.key.public_jwk]}})
