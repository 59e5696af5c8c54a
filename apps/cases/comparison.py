"""Compares a reporter's evidence with the operator's records, in the fields that both have."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from msgspec import structs

from apps.cases.evidence import read_entry
from apps.cases.models import Case, CitedRecord
from apps.records.line_sites import WITHHELD_TOLERANCE
from apps.records.targets import has_target, strip_to_origin
from apps.tenants import sites
from ucap.logs.comparison import COMPARED_FIELDS, TIME_TOLERANCE, Recorded, compare
from ucap.logs.pairing import CandidatePool, group_by_time
from ucap.urls import Target, parse_target

EvidenceItem = dict[str, Any]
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
        """The labels, in lower case, of the fields that disagree with the record."""
        return [line.label.lower() for line in self.lines if line.agrees is False]

    @property
    def summary(self) -> str:
        """Return the request in one line, using recorded values where there are any."""
        values = {line.label: line.recorded or line.alleged for line in self.lines}
        known = [values[label] for label in ("Time", "Method", "Target", "Status") if label in values]
        return " ".join(known) or str(self.request_uuid or "Other evidence")

    @property
    def compared(self) -> bool:
        """Whether any field could be compared with the record. Having a record is not enough."""
        return any(line.agrees is not None for line in self.lines)


def compare_with_records(case: Case, records: Sequence[CitedRecord]) -> list[RequestComparison]:
    """Compare each cited request and piece of evidence with its record. Differences come first."""
    by_id = {record.request_uuid: record for record in records}
    cited = list(map(UUID, case.request_uuids))
    evidence: dict[UUID | None, list[EvidenceItem]] = defaultdict(list)
    uncited = CandidatePool((_describe(record), uuid) for uuid, record in by_id.items() if uuid not in cited)
    for item in case.evidence:
        evidence[_match_without_id(item, uncited) or _find_request_id(item, cited)].append(item)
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


def _match_without_id(item: EvidenceItem, pool: CandidatePool[UUID]) -> UUID | None:
    """Return the id of the withheld record that was copied into the case for this evidence, if one was."""
    windows = [] if item.get("request_uuid") else list(group_by_time([read_entry(item)]))
    match = pool.find_match(windows[0].lines[0], WITHHELD_TOLERANCE) if windows else None
    return match.record if match else None


def _find_request_id(item: EvidenceItem, cited: list[UUID]) -> UUID | None:
    """Return the id of the request that a piece of evidence is about, if that is known.

    Evidence in the protocol's own format has no id. It is matched only if the report cites one request.
    """
    if item.get("request_uuid"):
        with suppress(ValueError):
            return UUID(str(item["request_uuid"]).strip())
        return None
    describes_request = any(name in item for _, names, _ in _FIELDS for name in names)
    return cited[0] if len(cited) == 1 and describes_request and "log_line" not in item else None


def _compare_fields(case: Case, item: EvidenceItem, record: CitedRecord | None) -> list[FieldComparison]:
    rest = {name: _as_text(value) for name, value in item.items() if value not in (None, "")}
    if _find_request_id(item, []):
        del rest["request_uuid"]
    lines = []
    for label, names, show in _FIELDS:
        recorded = show(record) if record else ""
        for name, alleged in [(name, rest.pop(name)) for name in names if name in rest] or [("", "")]:
            if alleged or (recorded and label not in _PARTS_OF_TARGET):
                agrees = _compare_field(name, alleged, record) if record and alleged and recorded else None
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


def _compare_field(name: str, alleged: str, record: CitedRecord) -> bool | None:
    """Return whether one value of the evidence agrees with the record, or None if they cannot be compared."""
    if name == "status":
        return alleged.strip() == str(record.status) if alleged.strip().isdecimal() else None
    recorded = _describe(record)
    if name == "path" and "?" not in alleged:
        recorded = structs.replace(
            recorded, target=parse_target(record.url.partition("?")[0]), has_target=None
        )
    mismatches, not_compared = compare(read_entry({name: alleged}), recorded)
    return None if len(not_compared) == len(COMPARED_FIELDS) else not mismatches


def _describe(record: CitedRecord) -> Recorded:
    return Recorded(
        record.method,
        _target(record),
        record.source_ip,
        record.timestamp,
        record.url == strip_to_origin(record.url),
        partial(has_target, record.request_uuid, record.target_hash),
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _format_time(at: Any) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def _target(record: CitedRecord) -> Target:
    return parse_target(record.url)


# For each field: its label, its names in evidence, and how to read it from a record.
_FIELDS: list[tuple[str, tuple[str, ...], Callable[[CitedRecord], str]]] = [
    ("Time", ("timestamp", "time"), lambda record: _format_time(record.timestamp)),
    ("Method", ("method",), lambda record: record.method),
    ("Host", ("host",), lambda record: _target(record).host),
    ("Target", ("url", "target"), lambda record: record.url),
    ("Path", ("path",), lambda record: _target(record).path),
    ("Address", ("source_ip", "ip"), lambda record: record.source_ip),
    ("Status", ("status",), lambda record: str(record.status or "")),
]
