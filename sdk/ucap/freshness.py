"""Reads the HTTP headers that say how long to cache a response, or to wait before a retry."""

import re
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz

_MAX_AGE = re.compile(r'(?:^|[ ,])max-age="?([0-9]{1,12})')
_SECONDS = re.compile(r"[0-9]{1,12}")
# Servers also send a fraction, and a repeated header arrives as a list.
_DELAY = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(?:,|\Z)")
_LONGEST_DELAY = 1e12  # Enough digits would make a float infinite.


def get_fresh_seconds(headers: Mapping[str, str], now: float, default: float) -> float:
    """Return how much longer a private cache may keep a response (RFC 9111)."""
    control = headers.get("cache-control", "").lower()
    if "no-store" in control or "no-cache" in control:
        return 0
    if max_age := _MAX_AGE.search(control):
        lifetime = float(max_age[1])
    elif "expires" in headers:
        lifetime = _seconds_until(headers["expires"], headers, now)
    else:
        lifetime = default
    age = headers.get("age", "")
    return max(lifetime - (int(age) if _SECONDS.fullmatch(age) else 0), 0)


def get_retry_seconds(headers: Mapping[str, str], now: float) -> float:
    """Return the wait that `Retry-After` asks for, or 0."""
    value = headers.get("retry-after", "")
    if delay := _DELAY.match(value):
        return min(float(delay[1]), _LONGEST_DELAY)
    return _seconds_until(value, headers, now)


def parse_http_time(text: str) -> float | None:
    """Return an HTTP date as a Unix time, or None if it is invalid."""
    try:
        parts = parsedate_tz(text)
        return float(mktime_tz(parts)) if parts else None
    except (ValueError, OverflowError):
        return None


def _seconds_until(date: str, headers: Mapping[str, str], now: float) -> float:
    # The server's own Date is preferred, since its clock may differ from ours.
    return max((parse_http_time(date) or 0) - (parse_http_time(headers.get("date", "")) or now), 0)
