"""Sets what a case's mail names beside what the operator knows of it. This is for staff only."""

from ipaddress import ip_address, ip_network
from typing import NamedTuple

from apps.cases.limits import MAX_REQUEST_IDS
from apps.cases.models import Case
from apps.crawlers.models import CrawlerClass
from apps.inbox.limits import MAX_ADDRESSES
from apps.inbox.models import ReceivedMail
from apps.tenants import ownership, sites

MAX_SITES_SHOWN = 10


class NamedSite(NamedTuple):
    origin: str
    is_enrolled: bool


class NamedAddress(NamedTuple):
    address: str
    is_in_cited_record: bool
    # The crawler classes that publish a range with this address.
    classes: list[str]


class NamedInMail(NamedTuple):
    sites: list[NamedSite]
    addresses: list[NamedAddress]
    # Those that the case does not cite. A reply adds a message, and nothing more.
    request_uuids: list[str]


def compare_mentions(case: Case) -> NamedInMail | None:
    """Return what the case's mail names, or None if it names nothing."""
    rows = list(
        ReceivedMail.objects.filter(case=case)
        .order_by("created_at")
        .values_list("origins", "addresses", "request_uuids")
    )
    origins, addresses, uuids = (
        list(dict.fromkeys(value for row in rows for value in row[column])) for column in range(3)
    )
    named = NamedInMail(
        [
            NamedSite(origin, ownership.find_holder(sites.origin_key(origin)) is not None)
            for origin in origins[:MAX_SITES_SHOWN]
        ],
        _compare_addresses(case, addresses[:MAX_ADDRESSES]) if addresses else [],
        [uuid for uuid in uuids if uuid not in case.request_uuids][:MAX_REQUEST_IDS],
    )
    return named if any(named) else None


def _compare_addresses(case: Case, addresses: list[str]) -> list[NamedAddress]:
    recorded = set(case.records.values_list("source_ip", flat=True))
    published = CrawlerClass.objects.order_by("name").values_list("name", "addresses")
    networks = {name: list(map(ip_network, ranges)) for name, ranges in published}
    return [
        NamedAddress(
            address,
            address in recorded,
            [
                name
                for name, ranges in networks.items()
                if any(ip_address(address) in each for each in ranges)
            ],
        )
        for address in addresses
    ]
