"""Name resolution, through the system or through name servers that the caller chose."""

import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future

import dns.exception
from dns.nameserver import Do53Nameserver
from dns.resolver import NXDOMAIN, Resolver


def make_resolver(nameservers: Sequence[tuple[str, int]]) -> Resolver:
    """Return an uncached resolver for these `(address, port)` pairs, or for the system's name servers."""
    resolver = Resolver(configure=not nameservers)
    if nameservers:
        resolver.nameservers = [Do53Nameserver(address, port) for address, port in nameservers]
    return resolver


def find_addresses(nameservers: Sequence[tuple[str, int]], host: str, timeout: float) -> list[str]:
    """Return a host's addresses, which may be none. A failed lookup raises `TimeoutError` or `OSError`."""
    return _query_nameservers(nameservers, host, timeout) if nameservers else _query_system(host, timeout)


def _query_nameservers(nameservers: Sequence[tuple[str, int]], host: str, timeout: float) -> list[str]:
    resolver, deadline = make_resolver(nameservers), time.monotonic() + timeout
    found: list[str] = []
    try:
        for record_type in ("A", "AAAA"):
            # Some servers never answer for AAAA, so time is kept for using the addresses already found.
            lifetime = (deadline - time.monotonic()) / (4 if found else 1)
            answer = resolver.resolve(host, record_type, raise_on_no_answer=False, lifetime=lifetime)
            found += [record.to_text() for record in answer]
    except NXDOMAIN:
        pass
    except dns.exception.DNSException as error:
        if not found:
            raise (TimeoutError if isinstance(error, dns.exception.Timeout) else OSError)(error) from error
    return found


def _query_system(host: str, timeout: float) -> list[str]:
    result: Future[list[str]] = Future()

    def look_up() -> None:
        try:
            found = socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
            result.set_result([str(entry[4][0]) for entry in found])
        except OSError as error:
            if error.errno in (socket.EAI_NONAME, socket.EAI_NODATA):
                result.set_result([])
            else:
                result.set_exception(error)

    # getaddrinfo takes no timeout, so it runs in a daemon thread that can be abandoned.
    threading.Thread(target=look_up, name="ucap-resolve", daemon=True).start()
    return result.result(timeout)
