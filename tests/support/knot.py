"""Knot, a real authoritative DNS server, on a free loopback port."""

from contextlib import contextmanager, suppress

import dns.exception
import dns.message
import dns.query

from tests.support.services import find_program, running_process
from tests.support.waiting import eventually
from ucap_portal.demo.portal import free_port

APEX = "$TTL 60\n@ SOA ns admin 1 60 60 60 86400\n@ NS ns\nns A 127.0.0.1\n"


@contextmanager
def knot(folder, zones):
    """Run the server, and yield its port. `zones` maps a zone's name to the records below its apex."""
    folder.mkdir(exist_ok=True)
    port = free_port()
    for name, records in zones.items():
        (folder / f"{name}.zone").write_text(APEX + records + "\n")
    (folder / "knot.conf").write_text(
        f"server:\n  rundir: {folder}\n  listen: 127.0.0.1@{port}\n"
        f"database:\n  storage: {folder}\n"
        f"control:\n  listen: knot.sock\n"
        f"template:\n  - id: default\n    storage: {folder}\n"
        "zone:\n" + "".join(f"  - domain: {name}\n" for name in zones)
    )

    def serves(name):
        with suppress(OSError, dns.exception.DNSException):
            return dns.query.tcp(dns.message.make_query(name, "SOA"), "127.0.0.1", 1, port).answer

    with running_process([find_program("knotd"), "--config", folder / "knot.conf"]):
        eventually(lambda: all(map(serves, zones)))
        yield port
