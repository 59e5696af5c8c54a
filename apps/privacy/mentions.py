"""Finds a request's path and address in other people's text and JSON, and replaces them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from apps.cases.models import CitedRecord
from apps.records.models import Record
from apps.records.targets import REDACTED, strip_to_origin
from apps.tenants import sites
from ucap.urls import parse_target


@dataclass(frozen=True)
class RequestDetails:
    """What a record held before it was redacted."""

    site: str
    timestamp: datetime
    # Normalised, so the root is the empty string.
    path: str
    address: str

    @classmethod
    def from_record(cls, record: Record | CitedRecord) -> "RequestDetails | None":
        """Return the record's details, or None if it is already redacted."""
        if record.url == strip_to_origin(record.url):
            return None
        target = parse_target(record.url)
        return cls(sites.origin_key(target.origin), record.timestamp, target.path, record.source_ip)

    def is_in(self, text: str) -> bool:
        """Return whether the text mentions the request's path or its source address."""
        return self.path_is_in(text) or bool(self.address and self._address_pattern.search(text))

    def path_is_in(self, text: str) -> bool:
        return bool(self._path_pattern.search(unquote(text)))

    @cached_property
    def _path_pattern(self) -> re.Pattern[str]:
        """Match the path as whole segments, alone or after the host.

        Every path starts with the root, so the root matches only if a query or a parameter follows it.
        """
        host = re.escape(sites.host_of(self.site))
        path = rf"{re.escape(unquote(self.path))}(?!\.?[\w~-])" if self.path else r"/[?;]"
        return re.compile(rf"(?:(?<![\w/.~-])|(?i:{host})(?::\d+)?){path}")

    @cached_property
    def _address_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<![\w.]){re.escape(self.address)}(?!\.?\w)", re.IGNORECASE)


def strings_in(value: Any) -> Iterator[str]:
    """Yield every string in a JSON value, including the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from strings_in([*value, *value.values()])
    elif isinstance(value, list):
        for each in value:
            yield from strings_in(each)


def redact_strings(value: Any, is_sensitive: Callable[[str], bool]) -> Any:
    """Return a copy of a JSON value in which each sensitive string or key is REDACTED."""
    if isinstance(value, dict):
        return {
            redact_strings(key, is_sensitive): redact_strings(each, is_sensitive)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [redact_strings(each, is_sensitive) for each in value]
    return REDACTED if isinstance(value, str) and is_sensitive(value) else value
