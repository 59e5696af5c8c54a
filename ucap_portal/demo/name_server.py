"""A tiny DNS server on loopback, standing in for a site's DNS provider."""

import socketserver
import threading
from typing import Self

import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rrset


class NameServer(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Query)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.records: dict[dns.name.Name, list[dns.rrset.RRset]] = {}

    def publish(self, name: str, record_type: str, *values: str) -> None:
        """Replace a name's records of one type. Values are written as in a zone file."""
        owner = dns.name.from_text(name)
        new = dns.rrset.from_text_list(owner, 0, "IN", record_type, values)
        others = [old for old in self.records.get(owner, []) if old.rdtype != new.rdtype]
        self.records[owner] = [*others, new]

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()


class _Query(socketserver.DatagramRequestHandler):
    server: NameServer

    def handle(self) -> None:
        query = dns.message.from_wire(self.rfile.read())
        question = query.question[0]
        reply = dns.message.make_response(query, recursion_available=True)
        reply.flags |= dns.flags.AA
        records = self.server.records.get(question.name)
        if records is None:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        else:
            reply.answer.extend(found for found in records if found and found.rdtype == question.rdtype)
        self.wfile.write(reply.to_wire())
