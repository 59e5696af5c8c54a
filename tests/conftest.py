import socket
import sys

import pytest

LOOPBACK = ("127.0.0.1", b"127.0.0.1", "::1", "localhost", b"localhost", None)
_strays = []


def _keep_to_loopback(event, arguments):
    """Whatever is broken, no thread of a test can look up, dial or send to anything else."""
    if event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    else:
        return
    if host not in LOOPBACK:
        _strays.append(host)
        raise PermissionError(f"A test tried to reach {host!r}.")


sys.addaudithook(_keep_to_loopback)


@pytest.fixture(autouse=True)
def _no_strays():
    yield
    strays, _strays[:] = list(_strays), []
    assert not strays
