"""What every test shares: the order of files, and a guard that keeps sockets on loopback."""

import gc
import socket
import sys
from collections import Counter

import pytest

from ucap_portal.garbage_collection import collect_less_often

LOOPBACK = ("127.0.0.1", b"127.0.0.1", "::1", "localhost", b"localhost", None)
# A long file that started last would keep one process busy while the others had nothing to do.
LONGEST_FIRST = (
    "tests/sdk/test_lowest_versions.py",
    "tests/processes/",
    "tests/portal/browser/",
    "tests/portal/tenants/test_ownership_over_time.py",
    "tests/portal/tenants/test_domains.py",
    "tests/portal/test_staff_only.py",
    "tests/sdk/test_worker_pools.py",
)
_refused_hosts = []


def _keep_to_loopback(event, arguments):
    """Refuse any lookup, connection or datagram that is not for loopback, in every thread."""
    if event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        _refused_hosts.append(host)
        raise PermissionError(f"A test tried to reach {host!r}.")


sys.addaudithook(_keep_to_loopback)
collect_less_often()


@pytest.fixture(autouse=True)
def _fail_on_refused_hosts():
    """Fail a test that tried to leave loopback, even if its code caught the error."""
    yield
    hosts, _refused_hosts[:] = list(_refused_hosts), []
    assert not hosts


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Run the files that are known to be long first, then those with the most tests."""
    sizes = Counter(item.path for item in items)

    def position(item):
        listed = (index for index, start in enumerate(LONGEST_FIRST) if item.nodeid.startswith(start))
        return next(listed, len(LONGEST_FIRST)), -sizes[item.path], item.path

    items.sort(key=position)


def pytest_collection_finish():
    """Keep the imported modules out of garbage collection, which would walk them again and again."""
    gc.freeze()
