"""Parses arguments as people type or paste them. Click shows a `ValueError` as a usage error."""

import re
from datetime import UTC, date, datetime, time, tzinfo
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit
from uuid import UUID

from ucap import site_addresses
from ucap.logs.times import TimeParser, read_zone
from ucap.urls import Target


def parse_uuid(text: str) -> str:
    try:
        return str(UUID(text.strip(" \t\r\n\"',")))
    except ValueError:
        raise ValueError(f"{text!r} is not a UUID.") from None


def parse_site(text: str) -> Target:
    """Parse a site's name, or a link to any of its pages."""
    address = site_addresses.parse_address(text)
    if address.looks_like_path:
        raise ValueError(f"{text!r} is only a path. Put the site's name before it.")
    return address.target


def parse_url_or_path(text: str) -> str:
    return text.strip() if text.lstrip().startswith("/") else parse_site(text).url


def parse_time(text: str) -> datetime:
    if not (found := TimeParser().parse_first([text.strip()], 1)):
        raise ValueError(f"{text!r} is not a time with its zone, such as 2026-10-09T15:30:00Z.")
    return found


def parse_period_start(text: str) -> datetime:
    return _day_at(text, time.min) or parse_time(text)


def parse_period_end(text: str) -> datetime:
    """Parse the end of a period. As in the API, a date alone includes all of that day."""
    return _day_at(text, time(23, 59, 59)) or parse_time(text)


def _day_at(text: str, clock: time) -> datetime | None:
    """Return that time of day in UTC if the text is a date alone, and otherwise None."""
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip())
    return datetime.combine(date.fromisoformat(text.strip()), clock, UTC) if is_date else None


def parse_zone(text: str) -> tzinfo:
    if not (found := read_zone(text)):
        raise ValueError(f"{text!r} is not a time zone, such as UTC, Europe/Paris or +02:00.")
    return found


def parse_address(text: str) -> str:
    return str(ip_address(text.strip()))


def parse_networks(text: str) -> list[str]:
    return [str(ip_network(part)) for part in text.replace(",", " ").split()]


def parse_resolvers(text: str) -> list[tuple[str, int]]:
    servers = [urlsplit(f"//{part}") for part in text.replace(",", " ").split()]
    return [(parse_address(server.hostname or ""), server.port or 53) for server in servers]


def parse_listen_address(text: str) -> tuple[str, int]:
    parts = urlsplit(f"//{text.strip().removeprefix('http://')}")
    if not parts.hostname or parts.port is None:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080.")
    return parts.hostname, parts.port
