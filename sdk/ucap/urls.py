"""Normalises URLs. Crawlers and the portal share this code, so that they cannot disagree."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from ada_url import normalize_url

# Common servers refuse a request line past 8 KiB, so no real crawl needs more than this.
MAX_URL_LENGTH = 16_384
MAX_HOST_LENGTH = 253

_SEGMENT_CHARACTERS = "!$&'()*+,=:@"
# A path that is normalised already, but for a trailing slash: it has no escape, and no empty or dot segment.
_is_plain_path = re.compile(rf"(?:/(?!\.\.?(?:/|\Z))[\w.~{_SEGMENT_CHARACTERS}-]++)*+/?", re.ASCII).fullmatch


class InvalidURL(ValueError):
    """The text is not an absolute HTTP or HTTPS URL."""


class Target(NamedTuple):
    """A URL, taken apart for matching."""

    origin: str
    """The origin whose claim covers the URL: plain HTTP on port 80 counts as HTTPS on 443."""
    host: str
    path: str
    """The normalised path, without a trailing slash. The root is the empty string."""
    url: str
    """The WHATWG spelling of the URL, without userinfo or fragment."""
    request_target: str
    """The path and query of `url`."""


def parse_target(url: str) -> Target:
    """Parse and normalise an absolute HTTP or HTTPS URL, or raise `InvalidURL`."""
    if len(url) > MAX_URL_LENGTH:
        raise InvalidURL(f"The URL is longer than {MAX_URL_LENGTH} characters.")
    try:
        href = normalize_url(url)
    except ValueError:
        raise InvalidURL("This is not a valid absolute URL.") from None
    scheme, _, rest = href.partition("#")[0].partition("://")
    if scheme not in ("http", "https"):
        raise InvalidURL("The URL must start with https:// or http://.")

    # Slicing the normalised URL is much faster than calling the parser for each part, which slows ingest.
    slash = rest.index("/")
    authority, request_target = rest[:slash].rpartition("@")[2], rest[slash:]
    host, colon, port = authority.rpartition(":")
    if not colon or port.endswith("]"):
        host, port = authority, ""
    host = host.removesuffix(".")
    if not 0 < len(host) <= MAX_HOST_LENGTH or host.endswith("."):
        raise InvalidURL(f"A host name has 1 to {MAX_HOST_LENGTH} characters, and at most one final dot.")

    return Target(
        f"{scheme}://{host}:{port}" if port else f"https://{host}",
        host,
        _normalise_segments(request_target.partition("?")[0]),
        f"{scheme}://{authority}{request_target}",
        request_target,
    )


def normalise_path(path: str) -> str:
    """Return an absolute path in the form of `Target.path`."""
    if not path.startswith("/"):
        raise InvalidURL("A path starts with a slash.")
    return parse_target(f"https://host.invalid{path}").path


def _normalise_segments(path: str) -> str:
    """Drop `;parameters` and empty or dot segments, and give percent-escapes one spelling."""
    if _is_plain_path(path):
        return path.removesuffix("/")
    segments: list[str] = []
    for raw in path.split("/"):
        segment = quote(unquote_to_bytes(raw.partition(";")[0]), safe=_SEGMENT_CHARACTERS)
        # Dropping parameters can uncover a dot segment that the parser left alone: "..;x".
        if segment == "..":
            del segments[-1:]
        elif segment not in ("", "."):
            segments.append(segment)
    return "".join(f"/{segment}" for segment in segments)
