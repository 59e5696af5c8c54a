"""Reads a reporter's evidence as log lines, so that it is compared like any other line."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from msgspec import structs
from rest_framework.serializers import ValidationError

from apps.core.api import fields
from apps.records import matching
from apps.records.line_sites import LineSites
from apps.records.models import Record
from apps.tenants.access import SiteCaller
from ucap.logs import Entry
from ucap.urls import parse_target


def _read_target(text: str) -> str:
    """Return a path or a whole URL as it is, or raise `ValueError` for anything else."""
    return text if text.startswith("/") else parse_target(text).url


# For each name in evidence: the attribute of `Entry` that it gives, and how to read it.
_READERS: dict[str, tuple[str, Callable[[str], Any]]] = {
    **dict.fromkeys(("time", "timestamp"), ("timestamp", fields.DateTimeField().to_internal_value)),
    **dict.fromkeys(("path", "target", "url"), ("target", _read_target)),
    **dict.fromkeys(("ip", "source_ip"), ("source_ip", fields.canonical_address)),
    "method": ("method", str),
    "host": ("host", lambda text: parse_target(f"https://{text}").host),
}


def read_entry(item: dict[str, Any]) -> Entry:
    """Return what a piece of evidence says of a request, without its id or any value that cannot be read."""
    values = {}
    for name, (attribute, read) in _READERS.items():
        if isinstance(text := item.get(name), str) and text.strip():
            with suppress(ValueError, ValidationError):
                values[attribute] = read(text.strip())
    return Entry(line=0, request_uuid=None, **values)


def find_withheld_records(caller: SiteCaller, evidence: Sequence[Any], site: str) -> list[Record]:
    """Return the withheld records that evidence without ids fits, for staff to see.

    No budget of misses applies, so nothing that the reporter sees may depend on the result.
    """
    entries = [
        structs.replace(read_entry(item), line=number)
        for number, item in enumerate(evidence)
        if not item.get("request_uuid")
    ]
    entries = [entry for entry in entries if entry.timestamp and entry.target]
    if not entries:
        return []
    records = matching.match_lines(caller, entries, LineSites(caller, entries, site)).withheld.values()
    return list({record.pk: record for record in records}.values())
