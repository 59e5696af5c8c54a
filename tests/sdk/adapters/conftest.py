from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sdk.adapters.clients import CLIENTS, Setup
from tests.sdk.fleet import TOKEN


@pytest.fixture(params=CLIENTS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def ca_file(authority):
    with authority.cert_pem.tempfile() as path:
        yield path


@pytest.fixture
def threads():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture
def new_client(kind, fleet, site, spool_dir, client_tls, ca_file, threads):
    """Closes its crawlers before `threads` ends, which frees any request that a failed test left waiting."""
    clients = []

    def make(proxy=None, retries=False, one_connection=False, **crawler_options):
        options = {"spool_dir": spool_dir, **crawler_options}
        setup = Setup(fleet.url, TOKEN, options, client_tls, ca_file, proxy, retries, one_connection)
        clients.append(CLIENTS[kind](setup))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


@pytest.fixture
def accounted(fleet, site, verifier):
    """Holds the site's log against the portal's records, and returns each request's target and status."""

    def check(client, log=site.log):
        seen = {verifier.verify(one.method, one.url, one.headers).request_uuid: one for one in log}
        assert None not in seen
        assert len(seen) == len(log)
        assert client.crawler.flush()
        records = {record.request_uuid: record for record in fleet.records}
        assert sorted(record.request_uuid for record in fleet.records) == sorted(seen)
        assert all(records[uuid].method == one.method for uuid, one in seen.items())
        return [(one.target, records[uuid].status) for uuid, one in seen.items()]

    return check
