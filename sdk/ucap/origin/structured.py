"""Parses structured fields, sparing the library what a signer sends again with every request."""

import re
from binascii import a2b_base64
from functools import lru_cache
from typing import Any

import http_sf

_LABEL = r"[a-z][a-z0-9_-]*+"
_ONE_ED25519_SIGNATURE = re.compile(rf"({_LABEL})=:([A-Za-z0-9+/]{{86}}==):")
_ONE_INPUT = re.compile(rf"({_LABEL}=\([^()]*+\));([!-~]++)")


def parse(name: str, value: str, kind: str) -> Any:
    """As `http_sf.parse` would. Parts of the result are shared, so it must not be changed."""
    if name == "signature-agent":
        return _parse_once(value, kind)
    if kind == "dictionary":
        if name == "signature" and (signature := _ONE_ED25519_SIGNATURE.fullmatch(value)):
            return {signature[1]: (a2b_base64(signature[2]), {})}
        if name == "signature-input" and (parts := _ONE_INPUT.fullmatch(value)):
            try:
                return _input(*parts.groups())
            except ValueError:
                pass  # It may have been cut inside a string.
    return _parse(value, kind)


def _input(start: str, rest: str) -> Any:
    """Only the times and the nonce change, so each parameter is parsed on its own."""
    ((label, (components, _)),) = _parse_once(start, "dictionary").items()
    parameters: dict[str, Any] = {}
    for parameter in rest.split(";"):
        parameters |= _parse_once(f"?1;{parameter}", "item")[1]
    return {label: (components, parameters)}


def _parse(value: str, kind: str) -> Any:
    return http_sf.parse(value.encode("ascii"), tltype=kind)


_parse_once = lru_cache(maxsize=256)(_parse)
