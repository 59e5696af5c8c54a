"""Turns a check's lines into the evidence of a report. A case makes its own copy of the records it cites."""

from collections.abc import Sequence
from typing import Any

import msgspec

from apps.cases.limits import MAX_EVIDENCE_BYTES, MAX_EVIDENCE_ITEMS
from apps.logchecks import wording
from apps.logchecks.models import CONFIRMED, LogCheck, Note, Result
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


def build_evidence(check: LogCheck, rows: Sequence[Row], total: int) -> list[dict[str, Any]]:
    """Return a summary item and one item for each row, as many as fit within a case's limits."""
    items: list[dict[str, Any]] = [{"source": "log check", "lines_of_this_kind_in_the_log": total}]
    if check.time_shift:
        items[0]["times_were_moved"] = wording.describe_shift(check.time_shift)
    for row in rows[: MAX_EVIDENCE_ITEMS - 1]:
        items.append(_build_item(row))
        if len(msgspec.json.encode(items)) > MAX_EVIDENCE_BYTES:
            return items[:-1]
    return items


def _build_item(row: Row) -> dict[str, Any]:
    """Describe one line. Its target and address are included only if no record has the same values."""
    line = row.line
    # A CDN's address would keep the case from finding the record of a line that matched without it.
    is_address_ignored = line.result in CONFIRMED and "source_ip" in line.not_compared.split()
    has_own_address = "source_ip" in row.mismatches or not (row.record or is_address_ignored)
    item = {
        "log_file": line.file,
        "log_line": line.number,
        "result": "matched by time and path" if Note.ANY_ADDRESS in line.notes else _RESULTS[line.result],
        "request_uuid": line.request_uuid and str(line.request_uuid),
        "timestamp": line.timestamp and line.timestamp.isoformat(),
        "method": line.method,
        "host": "" if "host" in line.not_compared.split() else line.host,
        "target": line.target[:_MAX_TARGET_LENGTH] if not row.record or "url" in row.mismatches else "",
        "source_ip": line.source_ip if has_own_address else "",
        "status": line.status,
        "differs_in": ", ".join(row.differences),
        "notes": " ".join(row.notes),
    }
    return {name: value for name, value in item.items() if value}
