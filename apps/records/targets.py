"""What is kept of a request's target: a redacted URL to show, and a keyed hash to match a log line."""

from collections.abc import Set
from urllib.parse import unquote_plus

from apps.core.hashing import keyed_hash
from ucap.urls import Target

REDACTED = "REDACTED"


def redact(target: Target, kept_names: Set[str]) -> str:
    address, _, query = target.url.partition("?")
    if "=" not in query:
        return target.url
    pairs = []
    for pair in query.split("&"):
        name, equals, value = pair.partition("=")
        # Some servers also split on ";", so what follows one could be another name's value.
        kept = not equals or (kept_names and unquote_plus(name) in kept_names and ";" not in value)
        pairs.append(pair if kept else f"{name}={REDACTED}")
    return f"{address}?{'&'.join(pairs)}"


def spelling(target: Target, kept_names: Set[str]) -> str:
    """The redacted URL as `Record.spelling` has it: nearly always just the query, or nothing."""
    url = redact(target, kept_names)
    rest = url.removeprefix(target.origin + target.path)
    return rest if rest[:1] in "/?" else url


def bare_url(url: str) -> str:
    """What is left of a stored URL after a redaction."""
    return "/".join([*url.split("/", 3)[:3], REDACTED])


def as_prefix(path: str) -> str:
    """A stored path as a filter takes it, which refuses what looks like a wildcard."""
    return path.replace("*", "%2A").replace("$", "%24")


def target_hash(request_hex: str, target: Target) -> bytes:
    """Covers only the path and query, since many logs hold no host. The id keeps equal targets apart."""
    return keyed_hash("target", f"{request_hex}{target.request_target}".encode())
