"""Works out the one URL that a request is for, and refuses a request that names two."""

import re
from functools import lru_cache
from typing import NamedTuple

from ucap.proxy.refusals import Refusal
from ucap.signatures import WireURL
from ucap.urls import MAX_HOST_LENGTH, MAX_URL_LENGTH, InvalidURL, parse_target
from ucap.wire import METHOD_PATTERN

_AUTHORITY = re.compile(r"(?:(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?", re.ASCII)
_ABSOLUTE_TARGET = re.compile(r"(https?|wss?)://([^/?#]*)(.*)", re.IGNORECASE)
_METHOD = re.compile(METHOD_PATTERN)
_HTTP_SCHEMES = {"ws": "http", "wss": "https"}


class Origin(NamedTuple):
    """A site, in the one spelling that is checked, connected to, sent as `Host` and signed."""

    scheme: str
    authority: str
    host: str  # Without brackets or a final dot, as in a certificate.
    port: int

    @property
    def host_and_port(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_origin(scheme: str, authority: str) -> Origin:
    """Parse a host with an optional port, or raise `Refusal`."""
    if len(authority) > MAX_HOST_LENGTH + len(".:65535"):  # Checked first, to keep the cache small.
        raise Refusal("bad_request", "The host name is too long.")
    return _parse_origin(scheme, authority)


def parse_connect_target(target: bytes, scheme: str = "https") -> Origin:
    """Parse the `host:port` of a CONNECT request."""
    if not target.rpartition(b":")[2].isdigit() or b":" not in target:
        raise Refusal("bad_request", "CONNECT takes a host and a port.")
    return parse_origin(scheme, target.decode("latin-1"))


def parse_request_url(target: bytes, host: bytes | None, tunnel: Origin | None) -> tuple[Origin, WireURL]:
    """Return a request's site and URL, given its target, its Host header and the tunnel that it came in."""
    text = target.decode("latin-1")
    if len(text) > MAX_URL_LENGTH:
        raise Refusal("bad_request", f"The URL is longer than {MAX_URL_LENGTH} characters.")
    if tunnel and text.startswith("/"):
        origin, path = tunnel, text
    elif parts := _ABSOLUTE_TARGET.fullmatch(text):
        scheme = parts[1].lower()
        origin, path = parse_origin(_HTTP_SCHEMES.get(scheme, scheme), parts[2]), parts[3]
    else:
        raise Refusal("bad_request", "The request's target is not an HTTP or HTTPS URL.")
    if tunnel and origin != tunnel:
        raise Refusal("bad_request", f"The URL names another site than the tunnel to {tunnel.authority}.")
    if host is not None and parse_origin(origin.scheme, host.decode("latin-1")) != origin:
        raise Refusal("bad_request", f"The Host header names another site than {origin.authority}.")
    return origin, WireURL.parse(f"{origin.scheme}://{origin.authority}{path}")


def parse_method(method: bytes) -> str:
    """Return a method that can be signed and recorded as it is spelled."""
    text = method.decode("latin-1")
    if not _METHOD.match(text) or not text.isupper() or text == "CONNECT":
        raise Refusal("bad_request", f"The method {text} cannot be sent to a site.")
    return text


@lru_cache(maxsize=4096)
def _parse_origin(scheme: str, authority: str) -> Origin:
    try:
        if not _AUTHORITY.fullmatch(authority):
            raise InvalidURL
        # This also gives an address its usual spelling: 0x7f.1 is 127.0.0.1.
        target = parse_target(f"{scheme}://{authority}/")
    except InvalidURL:
        raise Refusal("bad_request", f"'{authority}' is not a host with an optional port.") from None
    authority = target.url.split("/")[2]
    port = authority.rpartition("]")[2].partition(":")[2]
    return Origin(scheme, authority, target.host.strip("[]"), int(port or (443 if scheme == "https" else 80)))
