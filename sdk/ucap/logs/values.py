"""Parses the values of a log line, however the server writes them. An invalid value gives None."""

import re
from functools import lru_cache
from ipaddress import IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from ucap.logs.entry import BadLine
from ucap.origin.agents import AgentType, read_agent
from ucap.urls import MAX_URL_LENGTH
from ucap.wire import REQUEST_ID_PATTERN

# The middle of a version 4 UUID. It starts with a literal, which makes searching for it fast.
UUID_MIDDLE = re.compile(r"-4[0-9a-fA-F]{3}-[89abAB][0-9a-fA-F]{3}-")
UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
UUID_LENGTH = 36

_REQUEST_ID = re.compile(REQUEST_ID_PATTERN)
_STATUS = re.compile(r"[1-5][0-9][0-9](?:[.,]0+| [A-Za-z -]+)?")
_HOST = re.compile(r"(?:https?://)?([\w.-]{1,253}?|\[[0-9a-f:.]{2,45}\])\.?(?::[0-9]{1,5})?")
_ABSOLUTE = re.compile(r"https?://([^/?#]*)", re.IGNORECASE)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_WITH_PORT = re.compile(r"\[(.+)\](?::[0-9]+)?|([0-9.]+):[0-9]+")
_AGENT_URL = re.compile(r'https://[^\s"\\,;]+', re.IGNORECASE)
_PRIVATE_NETWORKS = [
    ip_network(network)
    for network in (
        *("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"),
        *("::1/128", "fc00::/7", "fe80::/10"),
    )
]
_ESCAPE = re.compile(rb'\\x([0-9A-Fa-f]{2})|\\(["\\])')
_FORWARDED_FOR = re.compile(r'for=[\\"]*+([^;,\\"]++)', re.IGNORECASE)
_PRODUCT = re.compile(r"[A-Za-z][\w .-]*+/[0-9v]")
# Traefik logs REDACTED for a header that it is configured to hide, and Varnish and Fastly log (null).
_NO_VALUE = frozenset(("", "-", "REDACTED", "null", "(null)", "None", "undefined"))
_LONGEST_ID = 64
_LONGEST_METHOD = 40
_LONGEST_VALUE = 300  # Keeps long junk out of the caches below.


def parse_request_id(text: str) -> tuple[str | None, str | None]:
    """Return the id if it is valid, and its start if it is malformed. A repeated id raises `BadLine`."""
    if (text := text.strip()) in _NO_VALUE:
        return None, None
    if _REQUEST_ID.match(text):
        return text, None
    if len(UUID_MIDDLE.findall(text)) > 1:
        raise BadLine("its Crawler-Request-ID is repeated")
    return None, _make_printable(text[:_LONGEST_ID])


def _make_printable(text: str) -> str:
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)


def unescape(text: str) -> str:
    """Undo the backslash escapes of nginx and Apache."""
    if "\\" not in text:
        return text
    escaped = text.encode(errors="replace")
    raw = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), escaped)
    return raw.decode(errors="replace")


def parse_method(text: str) -> str | None:
    """Return the method as it was logged. No crawler sends a garbled one, so that must not match."""
    return None if text in _NO_VALUE else _make_printable(text[:_LONGEST_METHOD])


def parse_status(text: str) -> int | None:
    return int(text[:3]) if _STATUS.fullmatch(text) else None


def split_request_line(text: str) -> tuple[str, str]:
    """Return the method and the target. Text without a space has neither."""
    verb, space, rest = text.partition(" ")
    if not space:
        return "", ""
    before, _, version = rest.rpartition(" ")
    return verb, before if version.startswith("HTTP/") else rest


def split_target(text: str) -> tuple[str | None, str | None]:
    """Return the host (if the target is an absolute URL), and the path with its query."""
    authority = None
    if not text.startswith("/"):
        if not (absolute := _ABSOLUTE.match(text)):
            return None, None
        authority, text = parse_host(absolute[1]), "/" + text[absolute.end() :].removeprefix("/")
    return authority, text if len(text) <= MAX_URL_LENGTH and not _CONTROL.search(text) else None


def parse_host(text: str) -> str | None:
    return _parse_host(text) if len(text) <= _LONGEST_VALUE else None


@lru_cache(maxsize=256)
def _parse_host(text: str) -> str | None:
    found = _HOST.fullmatch(text.lower()) if text not in ("", "-", "_") else None
    return found[1] if found else None


def parse_address(text: str) -> tuple[str | None, bool]:
    """Return the client's address, and whether it is private, which suggests the site's own proxy."""
    # A list is what X-Forwarded-For said, and starts with the client.
    return _parse_address(text[:_LONGEST_VALUE].partition(",")[0].strip())


def find_public_address(header: str) -> str | None:
    """Return the first public address in a header such as `X-Forwarded-For` or `Forwarded`."""
    header = header[:_LONGEST_VALUE]
    for text in ("=" in header and _FORWARDED_FOR.findall(header)) or header.split(","):
        address, is_private = _parse_address(text.strip())
        if address and not is_private:
            return address
    return None


@lru_cache(maxsize=4096)
def _parse_address(text: str) -> tuple[str | None, bool]:
    if with_port := _WITH_PORT.fullmatch(text):
        text = with_port[1] or with_port[2]
    try:
        found = ip_address(text.partition("%")[0])
    except ValueError:
        return None, False
    if isinstance(found, IPv6Address):
        found = found.ipv4_mapped or found
    return str(found), any(found in network for network in _PRIVATE_NETWORKS)


def parse_user_agent(text: str) -> str | None:
    # CloudFront writes a space as %20, and in older logs as %2520.
    if "%2" in text and " " not in text:
        text = unquote(text.replace("%25", "%"))
    return text[: 2 * _LONGEST_VALUE] if text not in ("", "-") else None


def is_product(text: str) -> bool:
    """Return whether the text starts as most user agents do, with a name and a version."""
    return bool(_PRODUCT.match(text))


def parse_agents(text: str) -> tuple[str, ...]:
    """Return the operators that a logged `Signature-Agent` names.

    It is not parsed as a structured field, because each server escapes its quotes in its own way.
    """
    return _parse_agents(text[: 10 * _LONGEST_VALUE])


@lru_cache(maxsize=64)
def _parse_agents(text: str) -> tuple[str, ...]:
    urls = _AGENT_URL.findall(text)
    found = (read_agent(url, AgentType.DIRECTORY) or read_agent(url, AgentType.JWKS_URI) for url in urls)
    return tuple(agent.operator for agent in found if agent)
