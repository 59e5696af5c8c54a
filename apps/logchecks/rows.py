"""One row of a check's result page: a stored line together with its record."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from apps.logchecks.models import SUSPICIOUS, Line, Note
from apps.records.addresses import mask_address
from apps.records.models import Record
from apps.tenants import sites
from ucap.urls import InvalidURL, Target, parse_target

FIELD_LABELS = {
    "method": "method",
    "url": "path or query",
    "source_ip": "address",
    "timestamp": "time",
    "host": "site",
}
_REDACTED_FIELDS = ("url", "source_ip")


@dataclass(frozen=True)
class Row:
    """A stored line, with its record if the caller may see it now."""

    line: Line
    record: Record | None

    @property
    def mismatches(self) -> list[str]:
        """Return the names of the fields that differ from the record, except those since redacted."""
        if not self.record:
            return []
        hidden = _REDACTED_FIELDS if self.record.redacted else ()
        return [name for name in self.line.mismatches.split() if name not in hidden]

    @property
    def differences(self) -> list[str]:
        """Return the mismatches as labels for people."""
        return [FIELD_LABELS[name] for name in self.mismatches]

    @property
    def not_compared(self) -> list[str]:
        """Return labels for the fields that were not compared, except the host and any with a note."""
        omitted = ("host", "source_ip") if Note.ANY_ADDRESS in self.line.notes else ("host",)
        return [FIELD_LABELS[name] for name in self.line.not_compared.split() if name not in omitted]

    @property
    def notes(self) -> list[str]:
        """Return the remarks on this line. That it names no site is said once, for the whole log."""
        return [str(Note(note).label) for note in self.line.notes.split() if note != Note.NO_HOST]

    @property
    def recorded_address(self) -> str:
        return (self.record and mask_address(self.record.source_ip)) or ""

    @property
    def address(self) -> str:
        """Return the logged address. The record's is never shown in its place."""
        return self.line.source_ip

    @property
    def host_and_target(self) -> str:
        """Return the host and target: as logged, or from the record if the line has none."""
        if not self.record or (self.line.target and not self.record.redacted):
            return self.line.host + self.line.target
        host, _, target = self.record.url.partition("://")[2].partition("/")
        host = self.line.host if "host" in self.mismatches else host
        return host + (self.line.target if "url" in self.mismatches else f"/{target}")

    @property
    def logged_path(self) -> str:
        """Return the line's path as records have it. It is empty for the root, or if there is none."""
        with suppress(InvalidURL):
            return parse_target(f"https://log.invalid{self.line.target}").path
        return ""

    @property
    def time(self) -> datetime | None:
        return self.line.timestamp or (self.record.timestamp if self.record else None)

    @cached_property
    def excludable_target(self) -> Target | None:
        """Return the URL to offer an exclusion for, or None if it is unknown or the request was not ours."""
        if self.line.result in SUSPICIOUS:
            return None
        if self.record:
            return None if self.record.redacted else parse_target(self.record.url)
        with suppress(InvalidURL):
            if self.line.site and self.line.target:
                return parse_target(sites.origin_of(self.line.site) + self.line.target)
        return None
