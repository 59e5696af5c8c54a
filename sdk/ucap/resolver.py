"""DNS resolvers that ask the name servers their owner chose."""

from collections.abc import Sequence

from dns.nameserver import Do53Nameserver
from dns.resolver import Resolver


def make_resolver(nameservers: Sequence[tuple[str, int]]) -> Resolver:
    """A resolver without a cache that asks these `(address, port)` pairs or, given none, the system's."""
    resolver = Resolver(configure=not nameservers)
    if nameservers:
        resolver.nameservers = [Do53Nameserver(address, port) for address, port in nameservers]
    return resolver
