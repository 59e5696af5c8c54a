"""The reader's time zone, which `site.js` puts in a cookie.

It is not activated as Django's current zone, since the API's fields and downloads would follow that.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from django.http import HttpRequest, HttpResponse

COOKIE_NAME = "time_zone"
UTC_ZONE = ZoneInfo("UTC")

_reader_zone = ContextVar("reader_zone", default=UTC_ZONE)
_zone_names = cache(available_timezones)


def get_reader_zone() -> ZoneInfo:
    """Return the zone of whoever asked for this page, or UTC if it is not known."""
    return _reader_zone.get()


def parse_zone(name: str) -> ZoneInfo | None:
    """Return the zone with this IANA name, or None if there is none."""
    return ZoneInfo(name) if name and name in _zone_names() else None


def describe_zone(zone: ZoneInfo) -> str:
    """Return a name for a label, such as "New York time" or "UTC"."""
    region, _, city = zone.key.rpartition("/")
    if region in ("", "Etc"):
        return format_zone(datetime.now(zone))
    return f"{city.replace('_', ' ')} time"


def format_zone(at: datetime) -> str:
    """Return the abbreviation of a time's zone, such as "CET", or "UTC+04:00" if it has none."""
    name, offset = f"{at:%Z}", f"{at:%z}"
    return name if name.isalpha() else f"UTC{offset[:3]}:{offset[3:5]}"


def format_time(at: datetime, precision: str = "minutes") -> str:
    """Format a time in the reader's zone, and name it. `precision` is the `timespec` of `isoformat`."""
    at = at.astimezone(get_reader_zone())
    return f"{at.day} {at:%b %Y}, {at.time().isoformat(precision)} {format_zone(at)}"


@contextmanager
def override_reader_zone(name: str) -> Iterator[None]:
    """Format times in the zone with this name, or in UTC if there is none."""
    token = _reader_zone.set(parse_zone(name) or UTC_ZONE)
    try:
        yield
    finally:
        _reader_zone.reset(token)


def use_reader_zone(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Middleware that sets the reader's zone. The staff console stays in UTC, which a whole team shares."""

    def middleware(request: HttpRequest) -> HttpResponse:
        name = "" if request.path_info.startswith("/staff/") else request.COOKIES.get(COOKIE_NAME, "")
        with override_reader_zone(name):
            return get_response(request)

    return middleware
