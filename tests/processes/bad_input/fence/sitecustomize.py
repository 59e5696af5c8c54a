"""Loaded through PYTHONPATH. The process can then reach one loopback port and nothing else."""

import os
import socket
import sys

PORT = int(os.environ["TEST_FENCE_PORT"])


def _keep_inside(event, arguments):
    if event in ("socket.connect", "socket.sendto") and arguments[0].family != socket.AF_UNIX:
        allowed = arguments[1][:2] == ("127.0.0.1", PORT)
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        allowed = arguments[0] == "127.0.0.1"
    else:
        return
    if not allowed:
        raise PermissionError("fenced in")


sys.addaudithook(_keep_inside)
