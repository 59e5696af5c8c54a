"""The parts of HTTP message signatures (RFC 9421) that signing and verifying share."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import http_sf

from ucap.keys import PrivateKey
from ucap.urls import InvalidURL

TAG = "web-bot-auth"
REQUEST_ID_FIELD = "crawler-request-id"
# UCAP asks one signature to cover all of these, and Signature-Agent.
UCAP_COMPONENTS = ("@method", "@authority", "@target-uri", REQUEST_ID_FIELD)

_URL = re.compile(r"(https?)://(?:[^/?#]*@)?([^/?#@]+)([^#]*)", re.IGNORECASE)
_VISIBLE_ASCII = re.compile(r"[!-~]+")
# Cached because a signer repeats its names, key id and agent. Typed because a Token equals the same str.
_serialise_bare_item = lru_cache(maxsize=256, typed=True)(http_sf.ser)


class WireURL(NamedTuple):
    """A URL as a signature covers it. Unlike in matching, its path and query stay exactly as they are."""

    scheme: str
    authority: str
    request_target: str

    @classmethod
    def parse(cls, url: str) -> "WireURL":
        if not (parts := _URL.match(url)) or not _VISIBLE_ASCII.fullmatch(parts[0]):
            raise InvalidURL("This is not an absolute HTTP URL as it goes on the wire: ASCII, no spaces.")
        scheme, authority, target = parts[1].lower(), parts[2].lower(), parts[3]
        authority = authority.removesuffix(":443" if scheme == "https" else ":80")
        return cls(scheme, authority, target if target.startswith("/") else f"/{target}")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.request_target}"


def content_digest(body: bytes) -> str:
    """Return the value of the `Content-Digest` header for a body."""
    return http_sf.ser({"sha-256": hashlib.sha256(body).digest()})


def sign_fields(
    keys: Sequence[PrivateKey], covered: Mapping[str, str], parameters: Mapping[str, Any]
) -> dict[str, str]:
    """Return the `Signature-Input` and `Signature` headers, with one signature for each key.

    `covered` maps each component's serialised identifier to its value.
    """
    lines = "".join(f"{identifier}: {value}\n" for identifier, value in covered.items())
    inputs: list[str] = []
    signatures: dict[str, Any] = {}
    for number, key in enumerate(keys, start=1):
        own = serialise_input(list(covered), {**parameters, "keyid": key.key_id, "alg": "ed25519"})
        inputs.append(f"sig{number}={own}")
        signatures[f"sig{number}"] = key.sign(f'{lines}"@signature-params": {own}'.encode())
    return {"Signature-Input": ", ".join(inputs), "Signature": http_sf.ser(signatures)}


def serialise_input(identifiers: Sequence[str], parameters: Mapping[str, Any]) -> str:
    """Return the value of `@signature-params`, given the components' serialised identifiers."""
    return f"({' '.join(identifiers)}){_serialise_parameters(parameters)}"


def serialise_item(value: Any, parameters: Mapping[str, Any]) -> str:
    """Return a structured field item with its parameters, as RFC 9651 writes it."""
    return (
        _serialise_bare_item(value) + _serialise_parameters(parameters)
        if parameters
        else _serialise_bare_item(value)
    )


def _serialise_parameters(parameters: Mapping[str, Any]) -> str:
    text = ""
    for name, value in parameters.items():
        # Integers bypass the cache, because times differ in each request and would fill it.
        text += (
            f";{name}"
            if value is True
            else f";{name}={value if type(value) is int else _serialise_bare_item(value)}"
        )
    return text
