"""Sites: their keys, typed addresses, query conditions and public suffixes."""

from apps.tenants.sites.keys import (
    MAX_PREFIX_LENGTH,
    covering_keys,
    covers,
    describe,
    domain_key,
    host_of,
    intersection,
    is_domain,
    key_range,
    main_addresses,
    origin_key,
    origin_of,
    pattern,
)
from apps.tenants.sites.queries import any_of, within, within_any
from apps.tenants.sites.suffixes import (
    find_suffix_beneath,
    find_www_variant,
    is_public_suffix,
    registrable_domain,
)
from ucap.site_addresses import SiteAddress, parse_address

__all__ = [
    "MAX_PREFIX_LENGTH",
    "SiteAddress",
    "any_of",
    "covering_keys",
    "covers",
    "describe",
    "domain_key",
    "find_suffix_beneath",
    "find_www_variant",
    "host_of",
    "intersection",
    "is_domain",
    "is_public_suffix",
    "key_range",
    "main_addresses",
    "origin_key",
    "origin_of",
    "parse_address",
    "pattern",
    "registrable_domain",
    "within",
    "within_any",
]
