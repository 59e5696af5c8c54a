"""How much of a source address tenants see. Showing, comparing and filtering all use the same setting."""

from collections.abc import Set
from ipaddress import ip_network

from django.conf import settings

from apps.core.problems import Invalid
from apps.records.store.sampling import sample_source_addresses


def mask_address(address: str | None) -> str | None:
    """Return the address as tenants may see it: whole, as its network, or None if withheld."""
    shown = settings.UCAP_SOURCE_ADDRESSES
    if not address or shown == "withheld":
        return None
    if shown == "coarsened":
        return str(ip_network((address, 48 if ":" in address else 24), strict=False))
    return address


def has_only_addresses(known: Set[str]) -> bool:
    """Return whether the crawlers seem to use only these. It is False if the operator hides addresses."""
    if not known or any(mask_address(address) != address for address in known):
        return False
    return sample_source_addresses() <= known


def list_search_prefixes(address: str) -> list[str]:
    """Return the text prefixes of all addresses that `mask_address` shows the same as this one.

    A prefix that ends in a slash matches only the whole address.
    """
    shown = mask_address(address)
    if shown is None:
        raise Invalid({"/source_ip": "We do not show our IP addresses, so you cannot search by one."})
    if shown == address:
        return [f"{address}/"]
    network = ip_network(shown).network_address
    if network.version == 4:
        return [str(network).removesuffix("0")]
    groups = [f"{int(group, 16):x}" for group in network.exploded.split(":")[:3]]
    written_out = ":".join(groups) + ":"
    # Only a zero at the end of the prefix can be part of a "::".
    return [written_out, str(network)] if groups[2] == "0" else [written_out]
