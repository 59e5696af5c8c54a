"""A search's records as CSV, written as they are read."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from apps.core import audit
from apps.core.api.pagination import Position
from apps.core.rate_limits import HOUR, Limit
from apps.records import addresses, disclosure
from apps.records.models import Record
from apps.tenants import sites
from apps.tenants.access import SiteCaller

# An export of a busy site keeps the server busy for a minute.
EXPORTS = Limit("exports", 30, HOUR)
RECORDS_PER_STEP = 5000
COLUMNS = ("request_uuid", "timestamp", "method", "url", "status", "crawler_class", "source_ip", "redacted")

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "\n")
# A spreadsheet that is set to split at semicolons would start a cell there, whatever the quotes.
# A host name may hold a quote, which a formula could follow.
_FORMULA_INSIDE = re.compile(r'(?<=;)["=+@-]')


def stream_csv(caller: SiteCaller, site: str | None = None, **filters: Any) -> Iterator[bytes]:
    """Refuses at once, before any of the file is sent, whatever the search would refuse."""

    def after(cursor: Position | None) -> list[Record]:
        return disclosure.search(caller, cursor, RECORDS_PER_STEP, site=site, **filters)

    def chunks(records: list[Record]) -> Iterator[bytes]:
        yield _encode_rows([COLUMNS])
        while records:
            yield format_csv_rows(records)
            caller.require_valid_credential()
            more = len(records) == RECORDS_PER_STEP
            records = after(records[-1].position) if more else []

    EXPORTS.increment(caller.tenant_id).enforce()
    first = after(None)
    audit.record(caller.actor, audit.Event.RECORDS_EXPORTED, sites.pattern(site) if site else "all sites")
    return chunks(first)


def format_csv_rows(records: Iterable[Record]) -> bytes:
    return _encode_rows(map(_to_row, records))


def _to_row(record: Record) -> list[object]:
    return [
        record.request_uuid,
        record.timestamp.isoformat().replace("+00:00", "Z"),
        record.method,
        _FORMULA_INSIDE.sub(lambda sign: f"%{ord(sign[0]):02X}", record.url),
        record.status,
        _escape_formula(record.crawler_class),
        addresses.mask_address(record.source_ip),
        "true" if record.redacted else "false",
    ]


def _escape_formula(cell: str) -> str:
    return f"'{cell}" if cell.startswith(_FORMULA_START) else cell


def _encode_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
