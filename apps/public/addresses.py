"""Publishes the crawlers' address ranges, and says whether an address is in them."""

import re
from collections.abc import Iterable
from datetime import datetime
from ipaddress import get_mixed_type_key, ip_address, ip_network
from typing import NamedTuple

from django.utils import timezone
from msgspec import Struct

from apps.public.metadata import PublishedClass
from ucap.addresses import Address, is_public

MAX_ADDRESSES_CHECKED = 10
MAX_TEXT_LENGTH = 2000  # A whole log line fits.

# An IPv4 address after a word and a slash is a version, as in Chrome/120.0.0.0.
_ADDRESS = re.compile(
    r"(?<![\w.:])(?P<v6>[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7})(?![\w:]|\.\d)"
    r"|(?<![\w.])(?<!\w/)(?P<v4>[0-9]{1,3}(?:\.[0-9]{1,3}){3})(?!\w|\.\d)",
    re.IGNORECASE,
)


class Prefix(Struct, rename="camel", omit_defaults=True):
    ipv4_prefix: str = ""
    ipv6_prefix: str = ""


class AddressList(Struct, rename="camel"):
    """The format in which Google publishes Googlebot's addresses."""

    creation_time: datetime
    prefixes: list[Prefix]


class AddressCheck(NamedTuple):
    """An address, and the classes whose ranges hold it."""

    address: Address
    is_public: bool
    present: list[PublishedClass]
    retired: list[PublishedClass]


def build_address_list(classes: Iterable[PublishedClass]) -> AddressList:
    """Return the ranges of those classes that are not retired."""
    networks = {ip_network(text) for each in classes if not each.retired_at for text in each.addresses}
    prefixes = [
        Prefix(ipv4_prefix=str(network)) if network.version == 4 else Prefix(ipv6_prefix=str(network))
        for network in sorted(networks, key=get_mixed_type_key)
    ]
    return AddressList(timezone.now(), prefixes)


def check_addresses(text: str, classes: list[PublishedClass]) -> list[AddressCheck]:
    """Check the first addresses in pasted text, which may have ports, brackets or a log line around them."""
    networks = [(each, list(map(ip_network, each.addresses))) for each in classes]
    checks = []
    for address in find_addresses(text)[:MAX_ADDRESSES_CHECKED]:
        holders = [each for each, ranges in networks if any(address in network for network in ranges)]
        present = [each for each in holders if not each.retired_at]
        retired = [each for each in holders if each.retired_at]
        checks.append(AddressCheck(address, is_public(address), present, retired))
    return checks


def find_addresses(text: str) -> list[Address]:
    """Return the IP addresses in a text, each once. Abuse reports write dots as `[.]`."""
    found: list[Address] = []
    for match in _ADDRESS.finditer(text[:MAX_TEXT_LENGTH].replace("[.]", ".")):
        try:
            # Some logs pad each number with zeros.
            address = ip_address(match["v6"] or ".".join(str(int(part)) for part in match["v4"].split(".")))
        except ValueError:
            continue
        found.append(getattr(address, "ipv4_mapped", None) or address)
    return list(dict.fromkeys(found))
