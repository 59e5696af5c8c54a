"""Parses structured fields with `http_sf`, caching the parts that a signer repeats in every request."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import http_sf

_ONE_INPUT = re.compile(r"([a-z][a-z0-9_-]*+=\([^()]*+\));([!-~]++)")


def parse(name: str, value: str, kind: str) -> Any:
    """Return what `http_sf.parse` would. Parts of the result are cached, so it must not be changed."""
    if name == "signature-agent":
        return _parse_cached(value, kind)
    if name == "signature-input" and kind == "dictionary" and (parts := _ONE_INPUT.fullmatch(value)):
        # The pattern may have split the field inside a string. The whole field is then parsed below.
        with suppress(ValueError):
            return _parse_input(*parts.groups())
    return _parse(value, kind)


def _parse_input(start: str, rest: str) -> Any:
    """Parse `Signature-Input` one parameter at a time, so that only its times and nonce miss the cache."""
    ((label, (components, _)),) = _parse_cached(start, "dictionary").items()
    parameters: dict[str, Any] = {}
    for parameter in rest.split(";"):
        parameters |= _parse_cached(f"?1;{parameter}", "item")[1]
    return {label: (components, parameters)}


def _parse(value: str, kind: str) -> Any:
    return http_sf.parse(value.encode("ascii"), tltype=kind)


_parse_cached = lru_cache(maxsize=256)(_parse)
