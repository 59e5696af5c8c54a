"""TXT lookups, through the configured resolvers or around their caches."""

import time
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address
from itertools import islice
from typing import Any

import dns.message
import dns.name
import dns.query
import dns.resolver
from django.conf import settings
from dns.exception import DNSException

from ucap.addresses import is_allowed_address
from ucap.resolver import find_addresses, make_resolver

LOOKUP_SECONDS = 5.0
AUTHORITATIVE_PORT = 53
MAX_SERVERS_ASKED = 2
MAX_ALIASES = 4


def txt_values(name: str) -> list[str] | None:
    """Return a name's TXT values, or None if the name does not exist.

    This follows CNAMEs, and retries over TCP when an answer is too big.
    """
    resolver = make_resolver(settings.UCAP_DNS_RESOLVERS)
    deadline, question = time.monotonic() + LOOKUP_SECONDS, dns.name.from_text(name)
    for _ in range(MAX_ALIASES):
        try:
            lifetime = deadline - time.monotonic()
            answer = resolver.resolve(question, "TXT", lifetime=lifetime, raise_on_no_answer=False)
        except dns.resolver.NXDOMAIN:
            return None
        # A server that does not recurse stops at an alias into another zone.
        if answer.rrset or answer.canonical_name == question:
            return _texts(answer)
        question = answer.canonical_name
    return []


def uncached_txt_values(name: str) -> list[str]:
    """Return the TXT values that the zone's own servers give, or none if they cannot be asked.

    A resolver may cache a missing record for longer than a challenge lasts.
    """
    deadline = time.monotonic() + LOOKUP_SECONDS
    with suppress(DNSException, OSError):
        for _ in range(MAX_ALIASES):
            chain = _ask_authority(name, deadline).resolve_chaining()
            if chain.answer or not chain.cnames:
                return _texts(chain.answer or ())
            name = chain.canonical_name.to_text(omit_final_dot=True)
    return []


def _ask_authority(name: str, deadline: float) -> Any:
    def remaining() -> float:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds

    resolver = make_resolver(settings.UCAP_DNS_RESOLVERS)
    zone = dns.resolver.zone_for_name(f"{name}.", resolver=resolver, lifetime=remaining())
    for server in islice(resolver.resolve(zone, "NS", lifetime=remaining()), MAX_SERVERS_ASKED):
        addresses = find_addresses(settings.UCAP_DNS_RESOLVERS, server.to_text(), remaining())
        for address in islice(filter(_may_be_asked, addresses), 1):
            # TCP, since without a validating resolver in between, a UDP answer could be forged.
            with suppress(DNSException, OSError, EOFError):
                query = dns.message.make_query(f"{name}.", "TXT")
                return dns.query.tcp(query, address, remaining() / 2, AUTHORITATIVE_PORT)
    raise DNSException


def _may_be_asked(text: str) -> bool:
    """Apply the fetcher's address guard to a name server, since anyone can choose a zone's servers."""
    return is_allowed_address(ip_address(text), settings.UCAP_TRUSTED_NETWORKS)


def _texts(records: Iterable[Any]) -> list[str]:
    return [b"".join(record.strings).decode(errors="replace").strip() for record in records]
