"""Parses a `Signature-Agent` into the URL of its keys and the name of its operator."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ucap.documents import DIRECTORY_PATH
from ucap.urls import InvalidURL, parse_target

_HTTPS_URL = re.compile(r"https://[^/?#@\\\s]{1,300}(?P<rest>[/?#][^\\\s]{0,2000})?", re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}")


class AgentType(StrEnum):
    DIRECTORY = "directory"
    JWKS_URI = "jwks_uri"
    CIMD = "cimd"


class Agent(NamedTuple):
    """The signer that a `Signature-Agent` names."""

    type: AgentType
    url: str
    """The document to fetch for the keys."""
    operator: str
    """A directory's origin. For the other types, which speak only for a path, the URL without its query."""


@lru_cache(maxsize=256)
def read_agent(url: str, agent_type: AgentType) -> Agent | None:
    """Return the agent, or None unless `url` is HTTPS and, for a directory, only an origin."""
    if not (parts := _HTTPS_URL.fullmatch(url)):
        return None
    try:
        target = parse_target(url)
    except InvalidURL:
        return None
    if agent_type is AgentType.DIRECTORY:
        is_origin = parts["rest"] in (None, "/")
        return Agent(agent_type, target.origin + DIRECTORY_PATH, target.origin) if is_origin else None
    path = target.request_target.partition("?")[0]
    one_spelling = _ESCAPE.sub(lambda escape: quote(unquote_to_bytes(escape[0]), safe=""), path)
    return Agent(agent_type, target.url, target.origin + one_spelling)
