"""The `ucap` command, for which the test's site is at 127.0.0.1. It logs any other name, and finds none."""

import os
import socket
from pathlib import Path

from ucap.cli import main

_getaddrinfo = socket.getaddrinfo


def getaddrinfo(host, *arguments, **options):
    if host not in ("127.0.0.1", "shop.example"):
        with Path(os.environ["TEST_LOOKUPS"]).open("a") as log:
            print(host, file=log)
        raise socket.gaierror(socket.EAI_NONAME, "Not a name of the test's.")
    return _getaddrinfo("127.0.0.1", *arguments, **options)


if __name__ == "__main__":
    socket.getaddrinfo = getaddrinfo
    main()
