"""Site keys: origins and domains, spelled so that all of a domain sorts together.

    org.example.                  example.org and everything under it
    org.example.www./             https://www.example.org
    org.example.www./https:8443   https://www.example.org:8443

Of two keys that cover a site, the longer is the more specific.
"""

from functools import lru_cache

# Deeper than any real section of a site, and short enough for a database index.
MAX_PREFIX_LENGTH = 1024


def domain_key(host: str) -> str:
    """Return the key of a host and everything under it."""
    return ".".join(reversed(host.split("."))) + "."


@lru_cache(maxsize=65_536)
def origin_key(origin: str) -> str:
    """Return the key of an origin, which must be spelled as `Target.origin` is."""
    scheme, _, authority = origin.partition("://")
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        return f"{domain_key(authority)}/"
    return f"{domain_key(host)}/{scheme}:{port}"


def is_domain(key: str) -> bool:
    return key.endswith(".")


def host_of(key: str) -> str:
    return ".".join(reversed(key.partition("/")[0][:-1].split(".")))


def origin_of(key: str) -> str:
    """Return a key's origin. For a domain, that is the HTTPS origin of its own name."""
    scheme, _, port = key.partition("/")[2].partition(":")
    return f"{scheme}://{host_of(key)}:{port}" if port else f"https://{host_of(key)}"


def describe(key: str) -> str:
    """Return the site in words, for a page or a mail."""
    return f"{host_of(key)} and everything under it" if is_domain(key) else origin_of(key)


def pattern(key: str) -> str:
    """Return the site as the API writes it: an origin, or `*.example.org`."""
    return f"*.{host_of(key)}" if is_domain(key) else origin_of(key)


def main_addresses(key: str) -> list[str]:
    """Return the keys under a domain that its owner takes for the site itself: its own name and `www`."""
    return [f"{key}/", f"{key}www.", f"{key}www./"] if is_domain(key) else []


def covers(outer: str, inner: str) -> bool:
    """Return whether `outer` is the same site as `inner`, or a domain above it."""
    return inner.startswith(outer) if is_domain(outer) else inner == outer


def intersection(one: str, other: str) -> str | None:
    """Return the narrower of two keys if one covers the other, and otherwise None."""
    return other if covers(one, other) else one if covers(other, one) else None


def covering_keys(key: str) -> list[str]:
    """Return the key and each domain above it, the most specific first."""
    chain, end = [key], len(key) - 1
    while (end := key.rfind(".", 0, end)) >= 0:
        chain.append(key[: end + 1])
    return chain


def key_range(domain: str) -> tuple[str, str]:
    """Return the inclusive start and exclusive end of the keys under a domain.

    The end is the domain with "/" for its last ".", since "/" follows "." in ASCII.
    """
    return domain, f"{domain[:-1]}/"
