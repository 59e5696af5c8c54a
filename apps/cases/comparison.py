"""Compares a reporter's evidence with the operator's records, in the fields that both have."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from rest_framework.serializers import ValidationError

from apps.cases.models import Case, CitedRecord
from apps.core.api import fields
from apps.records.targets import hash_target, hide_secrets, strip_to_origin
from apps.tenants import sites
from ucap.logs.comparison import TIME_TOLERANCE, has_hidden_values
from ucap.urls import Target, parse_target

EvidenceItem = dict[str, Any]
# Returns whether the alleged value agrees with the record, or None if they cannot be compared.
Matcher = Callable[[str, CitedRecord], bool | None]
# These fields are shown only if the evidence has them.
_PARTS_OF_TARGET = ("Host", "Path")


class FieldComparison(NamedTuple):
    """One field as alleged and as recorded. `agrees` is None if they could not be compared."""

    label: str
    alleged: str
    recorded: str
    agrees: bool | None = None


@dataclass(frozen=True)
class RequestComparison:
    """The compared fields of one request, or of one piece of evidence that names no request."""

    request_uuid: UUID | None
    record: CitedRecord | None
    lines: list[FieldComparison]

    @property
    def differences(self) -> list[str]:
        return [line.label.lower() for line in self.lines if line.agrees is False]

    @property
    def summary(self) -> str:
        """Return the request in one line, using recorded values where there are any."""
        values = {line.label: line.recorded or line.alleged for line in self.lines}
        known = [values[label] for label in ("Time", "Method", "Target", "Status") if label in values]
        return " ".join(known) or str(self.request_uuid or "Other evidence")

    @property
    def compared(self) -> bool:
        return any(line.agrees is not None for line in self.lines)


def compare_with_records(case: Case, records: Sequence[CitedRecord]) -> list[RequestComparison]:
    """Compare each cited request and piece of evidence with its record. Differences come first."""
    by_id = {record.request_uuid: record for record in records}
    cited = list(map(UUID, case.request_uuids))
    evidence: dict[UUID | None, list[EvidenceItem]] = defaultdict(list)
    for item in case.evidence:
        evidence[_find_request_id(item, cited)].append(item)
    comparisons: list[RequestComparison] = []
    for uuid in dict.fromkeys([*cited, *evidence]):
        record = by_id.get(uuid) if uuid else None
        comparisons += (
            RequestComparison(uuid, record, _compare_fields(case, item, record))
            for item in evidence[uuid] or [{}]
        )
    return sorted(
        comparisons, key=lambda comparison: (not comparison.differences, comparison.request_uuid is None)
    )


def _find_request_id(item: EvidenceItem, cited: list[UUID]) -> UUID | None:
    """Return the id of the request that a piece of evidence is about, if that is known.

    Evidence in the protocol's own format has no id. It is matched only if the report cites one request.
    """
    if item.get("request_uuid"):
        with suppress(ValueError):
            return UUID(str(item["request_uuid"]).strip())
        return None
    describes_request = any(name in item for _, names, _, _ in _FIELDS for name in names)
    return cited[0] if len(cited) == 1 and describes_request and "log_line" not in item else None


def _compare_fields(case: Case, item: EvidenceItem, record: CitedRecord | None) -> list[FieldComparison]:
    rest = {name: _as_text(value) for name, value in item.items() if value not in (None, "")}
    if _find_request_id(item, []):
        del rest["request_uuid"]
    lines = []
    for label, names, show, matcher in _FIELDS:
        recorded = show(record) if record else ""
        for alleged in [rest.pop(name) for name in names if name in rest] or [""]:
            if alleged or (recorded and label not in _PARTS_OF_TARGET):
                agrees = _try_match(matcher, alleged, record) if record and alleged and recorded else None
                lines.append(FieldComparison(label, alleged, recorded, agrees))
    if record:
        lines += _compare_with_report(case, record)
    return lines + [
        FieldComparison(name.replace("_", " ").capitalize(), value, "") for name, value in rest.items()
    ]


def _compare_with_report(case: Case, record: CitedRecord) -> list[FieldComparison]:
    """Return a difference if the record is outside the site or period that the report names."""
    lines, origin = [], _target(record).origin
    if case.origin and sites.origin_key(case.origin) != sites.origin_key(origin):
        lines.append(FieldComparison("Site", case.origin, origin, False))
    early = case.since and record.timestamp < case.since - TIME_TOLERANCE
    if early or (case.until and record.timestamp > case.until + TIME_TOLERANCE):
        alleged = f"From {_format_time(case.since)}" if early else f"Until {_format_time(case.until)}"
        lines.append(FieldComparison("Period", alleged, _format_time(record.timestamp), False))
    return lines


def _try_match(matcher: Matcher, alleged: str, record: CitedRecord) -> bool | None:
    with suppress(ValueError, ValidationError):
        return matcher(alleged.strip(), record)
    return None


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format_time(at: Any) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _target(record: CitedRecord) -> Target:
    return parse_target(record.url)


def _same_url(alleged: str, record: CitedRecord, *, query_apart: bool = False) -> bool | None:
    if record.url == strip_to_origin(record.url):
        return None
    recorded = _target(record)
    target = parse_target(recorded.origin + alleged if alleged.startswith("/") else alleged)
    if sites.origin_key(target.origin) != sites.origin_key(recorded.origin):
        return False
    if query_apart and "?" not in alleged:
        return target.path == recorded.path
    if has_hidden_values(alleged):
        return hide_secrets(target.request_target) == recorded.request_target
    return hash_target(record.request_uuid.hex, target) == bytes(record.target_hash)


def _same_time(alleged: str, record: CitedRecord) -> bool:
    return abs(fields.DateTimeField().to_internal_value(alleged) - record.timestamp) <= TIME_TOLERANCE


# For each field: its label, its names in evidence, how to read it from a record, and how to compare it.
_FIELDS: list[tuple[str, tuple[str, ...], Callable[[CitedRecord], str], Matcher]] = [
    ("Time", ("timestamp", "time"), lambda record: _format_time(record.timestamp), _same_time),
    ("Method", ("method",), lambda record: record.method, lambda text, record: text.upper() == record.method),
    (
        "Host",
        ("host",),
        lambda record: _target(record).host,
        lambda text, record: parse_target(f"https://{text}").host == _target(record).host,
    ),
    ("Target", ("url", "target"), lambda record: record.url, _same_url),
    ("Path", ("path",), lambda record: _target(record).path, partial(_same_url, query_apart=True)),
    (
        "Address",
        ("source_ip", "ip"),
        lambda record: record.source_ip,
        lambda text, record: fields.canonical_address(text) == record.source_ip,
    ),
    (
        "Status",
        ("status",),
        lambda record: str(record.status or ""),
        lambda text, record: int(text) == record.status,
    ),
]
