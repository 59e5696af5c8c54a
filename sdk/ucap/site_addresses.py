"""Reading a site's address as people type or paste it. Each field then decides which parts it allows."""

import re
from typing import NamedTuple

from ucap.urls import Target, parse_target

_INVISIBLE = " \ufeff\u200b"
# These are often copied along with an address.
_QUOTES = "<>\"'"
_PARTS = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*://)?(?P<slashes>[/\\]*)(?P<authority>[^/?#\\]*)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)


class SiteAddress(NamedTuple):
    """A typed address, as a URL and the facts about its spelling that the URL does not keep."""

    target: Target
    # The host began with "*.", which `target` leaves out.
    is_whole_domain: bool
    # The host had a user name before it, as an email address does. `target` leaves it out.
    has_user_name: bool
    # It began with a single slash, so the host of `target` may have been meant as a path.
    looks_like_path: bool


def parse_address(text: str, *, allow_wildcard: bool = False) -> SiteAddress:
    """Parse a host name, an origin or a page's URL, or raise InvalidURL. A missing scheme is HTTPS.

    With `allow_wildcard`, `*.example.org` means the whole domain. Without it, the star stays in the host.
    """
    text = text.strip().lstrip(_INVISIBLE)
    trimmed = text.lstrip(_INVISIBLE + _QUOTES)
    is_quoted = trimmed != text
    is_whole_domain = allow_wildcard and trimmed.startswith("*.")
    scheme, slashes, authority, rest = _PARTS.findall(trimmed[2:].lstrip() if is_whole_domain else trimmed)[0]
    if allow_wildcard and authority.startswith("*."):
        is_whole_domain, authority = True, authority[2:]

    url = f"{scheme or 'https://'}{authority}{rest}"
    # A path can really end in a quote, so that is kept unless the address also began with one.
    if is_quoted or not rest:
        url = url.rstrip(_INVISIBLE + _QUOTES)
    return SiteAddress(
        parse_target(url),
        is_whole_domain=is_whole_domain,
        has_user_name="@" in authority,
        looks_like_path=not scheme and slashes == "/",
    )
