"""Works out the URL that a client requested, which a proxy in front of the application hides."""

import re
from collections.abc import Iterable
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import quote

from ucap.fetch import Network
from ucap.origin.message import Message
from ucap.signatures import WireURL
from ucap.urls import parse_target

_ABSOLUTE = re.compile(r"([A-Za-z]+)://([^/?#]*)(.*)", re.DOTALL)


class PublicURL:
    def __init__(self, origins: str | Iterable[str], trusted_proxies: Iterable[Network]) -> None:
        self._origins = [_origin(url) for url in ([origins] if isinstance(origins, str) else origins)]
        self._proxies = [ip_network(network) for network in trusted_proxies]

    def resolve(self, message: Message, peer: str | None) -> str:
        """Return the request's URL, using the configured origins and the headers of a trusted proxy."""
        if not (self._origins or self._proxies):
            return message.url
        scheme, authority, target = "", message.field("host") or "", message.url
        if absolute := _ABSOLUTE.fullmatch(target):
            scheme, authority, target = absolute.groups()
        elif not target.startswith("/"):
            return target
        if self._is_proxy(peer):
            scheme = _last(message.field("x-forwarded-proto")) or scheme
            authority = _last(message.field("x-forwarded-host")) or authority
        if self._origins:
            # The request only chooses among our own origins, so one signed for another site cannot pass.
            asked = authority.lower().removesuffix(":443").removesuffix(":80")
            scheme, authority, _ = max(
                self._origins,
                key=lambda own: (
                    own.authority == asked,
                    _host(own.authority) == _host(asked),
                    own.scheme == scheme,
                ),
            )
        # A host with a path in it would hide part of the signed target from the application.
        return f"{quote(scheme, '')}://{quote(authority, ':[]')}{target}"

    def _is_proxy(self, peer: str | None) -> bool:
        if not (peer and self._proxies):
            return False
        try:
            address = ip_address(peer)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._proxies)


def _origin(url: str) -> WireURL:
    origin = WireURL.parse(parse_target(url).url)
    if origin.request_target != "/":
        raise ValueError(f"A public origin has no path, but {url!r} has.")
    return origin


def _last(values: str | None) -> str:
    """Return the last value of a list. Only the one that the nearest proxy added can be trusted."""
    return (values or "").rpartition(",")[2].strip()


def _host(authority: str) -> str:
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]
