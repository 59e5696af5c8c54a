"""Picks the sites, IP addresses and request ids out of a mail's text."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit
from uuid import UUID

from django.conf import settings
from publicsuffixlist import PublicSuffixList

from apps.cases.limits import MAX_REQUEST_IDS
from apps.core.api.fields import canonical_address
from apps.core.http.converters import AnyCaseUUID
from apps.inbox.limits import MAX_ADDRESSES, MAX_SITES, MAX_TEXT_LENGTH
from apps.tenants import sites

T = TypeVar("T")

# Of each kind, so that a long log costs little.
MAX_CANDIDATES = 2000
# Not after "@", "/" or "+": those are mail addresses, paths, and the links in user agents.
_SITE = re.compile(
    r"(?<![\w@/+.=-])(?P<scheme>https?://)?(?P<host>(?:[\w-]{1,63}\.){1,8}[\w-]{2,63})(?P<port>:\d{2,5})?"
    r"(?![\w-]|\.\w|[\w.+-]{0,64}@)",
    re.IGNORECASE,
)
_IP_ADDRESS = re.compile(
    r"(?<![\w./])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)|(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}(?![\w:]|\.\d)",
    re.IGNORECASE,
)
# Abuse desks disarm links as hxxp://example[.]org.
_DISARMED = {"hxxp": "http", "[.]": ".", "(.)": ".", "[:]": ":"}
# Top-level domains that, with no scheme before them, more often end a file's name.
_FILE_ENDINGS = ("zip", "md", "py", "sh", "mov", "so")


class Mentions(NamedTuple):
    origins: list[str]
    addresses: list[str]
    request_uuids: list[UUID]


def find_mentions(texts: Iterable[str], sender: str) -> Mentions:
    """Return what the texts name, in order. Sites in the sender's own domain come first."""
    text = "\n".join(texts)[:MAX_TEXT_LENGTH]
    for disarmed, plain in _DISARMED.items():
        text = text.replace(disarmed, plain)
    own = sites.registrable_domain(sender.rpartition("@")[2])
    origins = sorted(_collect(_SITE, text, _read_origin), key=lambda origin: _get_domain(origin) != own)
    return Mentions(
        origins[:MAX_SITES],
        _collect(_IP_ADDRESS, text, lambda match: canonical_address(match[0]))[:MAX_ADDRESSES],
        _collect(re.compile(AnyCaseUUID.regex), text, lambda match: UUID(match[0]))[:MAX_REQUEST_IDS],
    )


def _collect(pattern: re.Pattern[str], text: str, read: Callable[[re.Match[str]], T]) -> list[T]:
    """Return each different value that `read` gives for a match without raising ValueError."""
    found = {}
    matches = {match[0]: match for match in pattern.finditer(text)}
    for match in islice(matches.values(), MAX_CANDIDATES):
        with suppress(ValueError):
            found[read(match)] = True
    return list(found)


def _read_origin(match: re.Match[str]) -> str:
    """Return the HTTPS origin of a site's name. Raise ValueError for our own, or for what names no site."""
    port = match["port"] if match["port"] != ":80" else ""
    target = sites.parse_address(f"https://{match['host']}{port or ''}").target
    ending = target.host.rpartition(".")[2]
    is_known = ending == "example" or _get_suffix_list().publicsuffix(ending)
    ours = [urlsplit(url).hostname for url in (settings.UCAP_BASE_URL, settings.UCAP_OPERATOR_URL)]
    if not is_known or (ending in _FILE_ENDINGS and not match["scheme"]) or target.host in ours:
        raise ValueError(match[0])
    return target.origin


def _get_domain(origin: str) -> str:
    return sites.registrable_domain(urlsplit(origin).hostname or "")


@cache
def _get_suffix_list() -> PublicSuffixList:
    return PublicSuffixList(accept_unknown=False, only_icann=True)
