"""Turns a check's lines into the evidence of a report. A case makes its own copy of the records it cites."""

from collections.abc import Sequence
from typing import Any

import msgspec

from apps.cases.limits import MAX_EVIDENCE_BYTES, MAX_EVIDENCE_ITEMS
from apps.logchecks.models import Result
from apps.logchecks.rows import Row

_MAX_TARGET_LENGTH = 300
# The reporter reads these on the case's page.
_RESULTS: dict[str, str] = {
    Result.RECOGNISED: "matched by its id and details",
    Result.MATCHED: "matched by time, path and address",
    Result.DIFFERENT: "a real id, but its details differ",
    Result.NOT_RECOGNISED: "no match",
    Result.WITHHELD: "a real id, from before the site was proved",
}


def build_evidence(rows: Sequence[Row], total: int) -> list[dict[str, Any]]:
    """Return a summary item and one item for each row, as many as fit within a case's limits."""
    items: list[dict[str, Any]] = [{"source": "log check", "lines_of_this_kind_in_the_log": total}]
    for row in rows[: MAX_EVIDENCE_ITEMS - 1]:
        items.append(_build_item(row))
        if len(msgspec.json.encode(items)) > MAX_EVIDENCE_BYTES:
            return items[:-1]
    return items


def _build_item(row: Row) -> dict[str, Any]:
    """Describe one line. Its target and address are included only if no record has the same values."""
    line = row.line
    item = {
        "log_file": line.file,
        "log_line": line.number,
        "result": _RESULTS[line.result],
        "request_uuid": line.request_uuid and str(line.request_uuid),
        "timestamp": line.timestamp and line.timestamp.isoformat(),
        "method": line.method,
        "host": "" if "host" in line.not_compared.split() else line.host,
        "target": line.target[:_MAX_TARGET_LENGTH] if not row.record or "url" in row.mismatches else "",
        "source_ip": line.source_ip if not row.record or "source_ip" in row.mismatches else "",
        "status": line.status,
        "differs_in": ", ".join(row.differences),
        "notes": " ".join(row.notes),
    }
    return {name: value for name, value in item.items() if value}
