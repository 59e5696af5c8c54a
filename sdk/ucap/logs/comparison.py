"""Decides whether a log line is a recorded request. The portal and the `ucap` command both ask here.

A value that the log or the record lacks is never a mismatch.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address, ip_network
from typing import NamedTuple

from msgspec import Struct

from ucap.logs.entry import Entry
from ucap.urls import InvalidURL, Target, parse_target

# Servers' clocks drift, and many log a request when its response ends.
TIME_TOLERANCE = timedelta(minutes=5)
COMPARED_FIELDS = ("method", "url", "source_ip", "timestamp", "host")
# A target like this shows no sign of having been decoded, so it was most likely sent as it is.
_PLAIN_TARGET = re.compile(r"[A-Za-z0-9._~/-]*(?:\?[!-~]*)?")
_HIDDEN_VALUE = re.compile(r"[=?&;]REDACTED")


class Recorded(Struct, frozen=True, gc=False):
    """What is known of a request that the operator sent."""

    method: str | None
    target: Target | None
    """Its query values may be hidden."""
    source_ip: str | None
    """An address or a range."""
    timestamp: datetime | None
    redacted: bool = False
    """True if only the origin of `target` remains."""
    has_target: Callable[[Target], bool] | None = None
    """Tests a path and query against the exact ones. Without it, hidden values are not compared."""


class Details(NamedTuple):
    """The values of an entry that are reliable enough to compare."""

    method: str | None
    url: str | None
    source_ip: str | None
    timestamp: datetime | None


class Comparison(NamedTuple):
    """The names of the fields that differ, and of those that one side lacks."""

    mismatches: list[str]
    not_compared: list[str]


def compare(entry: Entry, recorded: Recorded, tolerance: timedelta = TIME_TOLERANCE) -> Comparison:
    """Compare a line with a request, field by field. The line's target may be a whole URL."""
    agreement = {
        "method": entry.method.upper() == recorded.method if entry.method and recorded.method else None,
        "url": _compare_targets(entry, recorded),
        "source_ip": _compare_addresses(entry, recorded),
        "timestamp": abs(entry.timestamp - recorded.timestamp) <= tolerance
        if entry.timestamp and recorded.timestamp
        else None,
        "host": _compare_hosts(entry, recorded),
    }
    mismatches, not_compared = [], []
    for name, agrees in agreement.items():
        if agrees is None:
            not_compared.append(name)
        elif not agrees:
            mismatches.append(name)
    return Comparison(mismatches, not_compared)


def get_details(entry: Entry) -> Details:
    """Return the entry's values to compare, without any that the server or a proxy may have changed."""
    target = entry.target if _has_target_as_sent(entry) else None
    return Details(entry.method, target, None if entry.proxied else entry.source_ip, entry.timestamp)


def parse_logged_target(entry: Entry) -> Target | None:
    """Parse the entry's target. Unless that is a whole URL, the host of the result is a placeholder."""
    return _parse_logged(entry.target) if entry.target else None


def has_whole_url(entry: Entry) -> bool:
    return bool(entry.target and not entry.target.startswith("/"))


def may_have_internal_host(entry: Entry) -> bool:
    """Return whether the line came through a proxy, which may have asked for a host name of its own."""
    return entry.proxied or entry.forwarded


def has_invented_id(entry: Entry) -> bool:
    """Return whether the line has an id that no crawler sends, so that it needs no comparing."""
    return bool(entry.malformed_id) and not entry.guessed_id


# A line is compared several times while its batch is checked.
@lru_cache(maxsize=2048)
def _parse_logged(target: str) -> Target | None:
    try:
        return parse_target(f"https://log.invalid{target}" if target.startswith("/") else target)
    except InvalidURL:
        return None


def _has_target_as_sent(entry: Entry) -> bool:
    target = entry.target or ""
    return bool(entry.exact_target or _PLAIN_TARGET.fullmatch(target)) and not _HIDDEN_VALUE.search(target)


def _compare_targets(entry: Entry, recorded: Recorded) -> bool | None:
    if not (entry.target and recorded.target) or recorded.redacted:
        return None
    logged, kept = parse_logged_target(entry), recorded.target
    if not logged or (has_whole_url(entry) and logged.origin != kept.origin):
        return False if entry.exact_target else None
    is_usable = _has_target_as_sent(entry)
    if is_usable and (
        recorded.has_target(logged) if recorded.has_target else logged.request_target == kept.request_target
    ):
        return True
    # A log that has the path and the query apart loses the "?" of an empty query.
    if is_usable and kept.request_target == f"{logged.request_target}?":
        return True
    if not entry.exact_target:
        return None
    # Where the log drops the query, or either side hides its values, the path can still be compared.
    has_query, had_query = "?" in logged.request_target, "?" in kept.request_target
    if has_query == had_query:
        is_unknown = not is_usable or bool(not recorded.has_target and _HIDDEN_VALUE.search(kept.url))
    else:
        is_unknown = had_query and entry.may_lack_query
    return None if is_unknown and logged.path == kept.path else False


def _compare_addresses(entry: Entry, recorded: Recorded) -> bool | None:
    if entry.proxied or not (entry.source_ip and recorded.source_ip):
        return None
    if entry.source_ip == recorded.source_ip:
        return True
    with suppress(ValueError):
        return ip_address(entry.source_ip) in ip_network(recorded.source_ip, strict=False)
    return None


def _compare_hosts(entry: Entry, recorded: Recorded) -> bool | None:
    if not (entry.host and recorded.target):
        return None
    return entry.host == recorded.target.host or (None if may_have_internal_host(entry) else False)
