"""What is kept of a request's target: a redacted URL to show, and a keyed hash to match a log line."""

import re
import secrets
from collections.abc import Set
from functools import lru_cache
from urllib.parse import unquote_plus
from uuid import UUID

from django.conf import settings

from apps.core.hashing import keyed_hash
from ucap.urls import Target

REDACTED = "REDACTED"
MAX_NAME_LENGTH = 32
# The hash is keyed, so a wrong guess matches once in 2^64. Version 0.1.0 stored 8 more bytes of it.
TARGET_HASH_BYTES = 8
# With nothing after its "=", anything longer may be a token with base64's padding.
_MAX_EMPTY_PAIR_LENGTH = 7

_PARTS = re.compile(r"(https?://[^/]*|)([^?]*)(\??)(.*)", re.DOTALL)
_PATH_PARAMETER = re.compile(r"(?<=;)[^;/]+")
_BETWEEN_WORDS = re.compile(r"[-_.:$\[\] ]+")
# Lower case, upper case or camel case, with at most two digits at its end. Random tokens mix these.
_WORD = re.compile(
    r"(?:[A-Z]{0,16}|[A-Z]{0,5}[a-z]{1,16}(?:[A-Z][a-z]{2,15})*(?:[A-Z][A-Za-z]{0,2})?)[0-9]{0,2}"
)


def hide_secrets(url: str, kept_names: Set[str] | None = None) -> str:
    """Replace each query value and `;parameter` value with REDACTED, and each name that may be a secret.

    It takes a whole URL or a request target, and leaves its own result unchanged. `kept_names`, by default
    the operator's, keep their values.
    """
    if "?" not in url and ";" not in url:
        return url
    kept = settings.UCAP_KEPT_QUERY_NAMES if kept_names is None else kept_names
    _, origin, path, mark, query, _ = _PARTS.split(url, maxsplit=1)
    if ";" in path:
        path = _PATH_PARAMETER.sub(lambda pair: _redact_pair(pair[0], kept), path)
    return origin + path + mark + "&".join([pair and _redact_pair(pair, kept) for pair in query.split("&")])


def _redact_pair(pair: str, kept_names: Set[str]) -> str:
    """Return `name=REDACTED`, or just REDACTED if the name itself may be a secret."""
    name, equals, value = pair.partition("=")
    # Some servers also split a query on ";", so what follows one could be another name's value.
    if kept_names and unquote_plus(name) in kept_names and ";" not in value:
        return pair
    is_padded = value.startswith("=") or (not value and len(pair) > _MAX_EMPTY_PAIR_LENGTH)
    # An escaped character takes three, and the bound keeps the cache small.
    if equals and not is_padded and len(name) <= 3 * MAX_NAME_LENGTH and _looks_like_name(name):
        return f"{name}={REDACTED}"
    return REDACTED


@lru_cache(maxsize=4096)
def _looks_like_name(encoded: str) -> bool:
    name = unquote_plus(encoded)
    return len(name) <= MAX_NAME_LENGTH and all(map(_WORD.fullmatch, _BETWEEN_WORDS.split(name)))


def get_spelling(target: Target, kept_names: Set[str]) -> str:
    """Return the value for `Record.spelling`, which is nearly always just the redacted query, or ""."""
    url = hide_secrets(target.url, kept_names)
    rest = url.removeprefix(target.origin + target.path)
    return rest if rest[:1] in "/?" else url


def strip_to_origin(url: str) -> str:
    """Return a stored URL with all but its origin replaced by REDACTED."""
    return "/".join([*url.split("/", 3)[:3], REDACTED])


def escape_wildcards(path: str) -> str:
    """Return a stored path with `*` and `$` percent-encoded, since path filters refuse wildcards."""
    return path.replace("*", "%2A").replace("$", "%24")


def hash_target(request_hex: str, target: Target) -> bytes:
    """Return the keyed hash of a request's path and query.

    The host is left out, since many logs lack it. The id is included, so that equal targets have different
    hashes.
    """
    return keyed_hash("target", f"{request_hex}{target.request_target}".encode())[:TARGET_HASH_BYTES]


def has_target(request_uuid: UUID, target_hash: bytes | memoryview, target: Target) -> bool:
    """Return whether the request with this id and hash had exactly this path and query."""
    return secrets.compare_digest(hash_target(request_uuid.hex, target), target_hash[:TARGET_HASH_BYTES])
