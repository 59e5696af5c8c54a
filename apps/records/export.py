"""Writes CSV files: the records of a search, and the totals and paths of the traffic page."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from itertools import chain
from typing import Any

from apps.core import audit
from apps.core.api.pagination import Position
from apps.core.rate_limits import HOUR, Limit
from apps.records import access, addresses, disclosure
from apps.records.charts import OUTCOMES
from apps.records.models import Record
from apps.records.store import DAY
from apps.records.traffic import Traffic
from apps.tenants import sites
from apps.tenants.access import SiteCaller

# An export of a busy site keeps the server busy for a minute.
EXPORTS = Limit("exports", 30, HOUR)
RECORDS_PER_STEP = 5000
# The file of paths is held in memory until it has been read.
MAX_PATHS = 10_000
COLUMNS = ("request_uuid", "timestamp", "method", "url", "status", "crawler_class", "source_ip", "redacted")

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r", "\n")
# A spreadsheet that is set to split at semicolons would start a cell there, whatever the quotes.
# A host name may hold a quote, which a formula could follow.
_FORMULA_INSIDE = re.compile(r'(?<=;)["=+@-]')


def stream_csv(caller: SiteCaller, site: str | None = None, **filters: Any) -> Iterator[bytes]:
    """Return the search's records as chunks of CSV.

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
    _audit_export(caller, site)
    return generate_chunks(first)


def stream_totals_csv(
    caller: SiteCaller, site: str | None, first_day: date, last_day: date
) -> Iterator[bytes]:
    """Return the number of requests for each day or hour, origin, crawler class and class of status."""
    traffic = _start_traffic_export(caller, site, first_day, last_day)
    totals: Counter[tuple[int, str, str, int]] = Counter()
    for key, (column, name, outcome), requests in traffic.iterate_counts():
        totals[column, key, name, outcome] += requests
    heading, time_format = ("day_utc", "%Y-%m-%d") if traffic.width == DAY else ("hour_utc", "%Y-%m-%d %H:%M")
    rows = (
        [
            traffic.starts[column].strftime(time_format),
            _escape_url(sites.origin_of(key)),
            _escape_formula(name),
            OUTCOMES[outcome],
            requests,
        ]
        for (column, key, name, outcome), requests in sorted(totals.items())
    )
    return iter([_encode_rows(chain([[heading, "site", "crawler_class", "answer", "requests"]], rows))])


def stream_paths_csv(
    caller: SiteCaller, site: str | None, first_day: date, last_day: date
) -> Iterator[bytes]:
    """Return the most requested paths. The heading of their numbers says if those are only minimums."""
    ranking = _start_traffic_export(caller, site, first_day, last_day).top_paths(MAX_PATHS)
    headings = ["url", "requests" if ranking.exact else "requests_at_least"]
    rows = ([_escape_url(top.origin + top.path), top.requests] for top in ranking.paths)
    return iter([_encode_rows(chain([headings], rows))])


def format_csv_rows(records: Iterable[Record]) -> bytes:
    """Return the records as CSV rows, without the header."""
    return _encode_rows(map(_to_row, records))


def _start_traffic_export(caller: SiteCaller, site: str | None, first_day: date, last_day: date) -> Traffic:
    EXPORTS.increment(caller.tenant_id).enforce()
    if site:
        caller.require_site(site, in_good_standing=True)
    traffic = access.get_overview(caller, site, first_day, last_day).traffic
    _audit_export(caller, site)
    return traffic


def _audit_export(caller: SiteCaller, site: str | None) -> None:
    audit.record(caller.actor, audit.Event.RECORDS_EXPORTED, sites.pattern(site) if site else "all sites")


def _to_row(record: Record) -> list[object]:
    return [
        record.request_uuid,
        record.timestamp.isoformat().replace("+00:00", "Z"),
        record.method,
        _escape_url(record.url),
        record.status,
        _escape_formula(record.crawler_class),
        addresses.mask_address(record.source_ip),
        "true" if record.redacted else "false",
    ]


def _escape_url(url: str) -> str:
    """Return the URL so that no part of it becomes a formula in a spreadsheet that splits at semicolons."""
    return _FORMULA_INSIDE.sub(lambda sign: f"%{ord(sign[0]):02X}", url)


def _escape_formula(cell: str) -> str:
    """Return the cell so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.startswith(_FORMULA_START) else cell


def _encode_rows(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
