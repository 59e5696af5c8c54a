"""Streams the records of a search as CSV."""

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
    """Return the search's records as generate_chunks of CSV.

    The limit, permission and filters are checked in this call, so any error is raised before the download
    starts.
    """

    def fetch_page(cursor: Position | None) -> list[Record]:
        return disclosure.search(caller, cursor, RECORDS_PER_STEP, site=site, **filters)

    def generate_chunks(records: list[Record]) -> Iterator[bytes]:
        yield _encode_rows([COLUMNS])
        while records:
            yield format_csv_rows(records)
            caller.require_valid_credential()
            more = len(records) == RECORDS_PER_STEP
            records = fetch_page(records[-1].position) if more else []

    EXPORTS.increment(caller.tenant_id).enforce()
    first = fetch_page(None)
    audit.record(caller.actor, audit.Event.RECORDS_EXPORTED, sites.pattern(site) if site else "all sites")
    return generate_chunks(first)


def format_csv_rows(records: Iterable[Record]) -> bytes:
    """Return the records as CSV rows, without the header."""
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
    """Return the cell so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_START) else cell


def _encode_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
