"""Finds the key that an agent publishes, for each of the three types of agent."""

from collections.abc import Callable

import msgspec

from ucap.documents import DIRECTORY_MEDIA_TYPE
from ucap.fetch import Fetcher
from ucap.origin.agents import Agent, AgentType, read_agent
from ucap.origin.cache import DocumentCache
from ucap.origin.jwks import PublicKey, read_keys

Keys = dict[str, PublicKey]


class _ClientMetadata(msgspec.Struct):
    """A Client ID Metadata Document."""

    client_id: str
    jwks: object = None
    jwks_uri: str | None = None


class Directories:
    """Fetches and caches agents' keys."""

    def __init__(self, fetcher: Fetcher, clock: Callable[[], float]) -> None:
        # Directories have a cache to themselves: URLs of the other types can be made up on the same host.
        accept = f"{DIRECTORY_MEDIA_TYPE}, application/json;q=0.9"
        self._directories = DocumentCache(fetcher, clock, accept, _read_key_set)
        self._key_sets = DocumentCache(
            fetcher, clock, "application/jwk-set+json, application/json", _read_key_set
        )
        self._client_metadata = DocumentCache(fetcher, clock, "application/json", _read_client_metadata)

    def key(self, agent: Agent, key_id: str) -> PublicKey | None:
        """Return the agent's key with this id, or None."""
        url = agent.url
        if agent.type is AgentType.CIMD:
            metadata = self._client_metadata.get(
                url, lambda metadata: isinstance(metadata, str) or key_id in metadata
            )
            if not isinstance(metadata, str):
                return metadata.get(key_id)
            url = metadata
        cache = self._directories if agent.type is AgentType.DIRECTORY else self._key_sets
        return cache.get(url, lambda keys: key_id in keys).get(key_id)


def _read_key_set(url: str, document: object) -> Keys:
    try:
        return read_keys(document)
    except ValueError:
        raise ValueError("not a JSON Web Key Set") from None


def _read_client_metadata(url: str, document: object) -> Keys | str:
    """Return the document's own keys, or the URL of its key set."""
    try:
        metadata = msgspec.convert(document, _ClientMetadata)
    except ValueError:
        raise ValueError("not a Client ID Metadata Document") from None
    if not (named := read_agent(metadata.client_id, AgentType.CIMD)) or named.url != url:
        raise ValueError("a document whose client_id is another URL")
    if metadata.jwks is not None and metadata.jwks_uri is None:
        return _read_key_set(url, metadata.jwks)
    if metadata.jwks is None and (key_set := read_agent(metadata.jwks_uri or "", AgentType.JWKS_URI)):
        return key_set.url
    raise ValueError("a document without exactly one of jwks and an HTTPS jwks_uri")
