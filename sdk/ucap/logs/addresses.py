"""Says what a line's address shows when the line has no record. The portal and `ucap` both ask here.

One log often serves several sites without naming them, so such a line may be a real one for another site.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network


class CrawlerAddresses:
    """The addresses that an operator publishes, and those of a log's lines that matched its records."""

    def __init__(self, published: Iterable[Sequence[str]] = ()) -> None:
        """`published` has each crawler class's ranges, in CIDR notation."""
        by_class = [[ip_network(text, strict=False) for text in ranges] for ranges in published]
        self._networks = {network for networks in by_class for network in networks}
        self.are_all_published = bool(by_class) and all(by_class)
        self.matched: set[str] = set()

    def __contains__(self, address: str) -> bool:
        if address in self.matched:
            return True
        with suppress(ValueError):
            parsed = ip_address(address)
            return any(parsed in network for network in self._networks)
        return False
