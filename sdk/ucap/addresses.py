"""Classifies IP addresses as public, trusted or loopback."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

# Everything else in IPv6 is local, reserved, or an embedded IPv4 address (mapped, NAT64).
_GLOBAL_UNICAST_V6 = ip_network("2000::/3")
# These are not public, but some or all versions of Python report them as `is_global`.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host agent
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "224.0.0.0/4",  # multicast
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
]


def is_public(address: Address) -> bool:
    """Return whether this is a public unicast address."""
    if address.version == 6 and address not in _GLOBAL_UNICAST_V6:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def is_allowed_address(address: Address, trusted: Iterable[IPv4Network | IPv6Network]) -> bool:
    """Return whether an address from untrusted input may be connected to: it is public or trusted."""
    return is_public(address) or any(address in network for network in trusted)


def is_loopback_host(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
