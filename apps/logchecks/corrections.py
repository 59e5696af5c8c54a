"""Finds what is wrong with a whole log, rather than with a line: a CDN's addresses, or its time zone.

It uses the records that the caller may see. For withheld ones it has only what `probing` found.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.logchecks import access, other_sites
from apps.logchecks.models import UNMATCHED, LogCheck, Note
from apps.logchecks.probing import MIN_LINES, find_leader
from apps.logchecks.rows import Row
from apps.records import disclosure
from apps.tenants.access import SiteCaller

# Time zones differ by whole quarters of an hour, and by at most 26 hours.
SHIFT_STEP_MINUTES, MAX_SHIFT_MINUTES = 15, 26 * 60
_MAX_DRIFT = timedelta(seconds=30)
_SAMPLE_LINES = 200
_MAX_SEARCHES, _RECORDS_PER_SEARCH = 6, 200


class Correction(NamedTuple):
    """How to read a log's lines."""

    ignores_addresses: bool = False
    time_shift: int = 0
    """The minutes to add to each time."""


def suggest_correction(caller: SiteCaller, check: LogCheck) -> Correction | None:
    """Return what more to correct so that the check's unmatched lines would match, if the records show it."""
    if not check.is_mostly_unmatched:
        return None
    lines = access.visible_lines(caller, check)
    rows = access.list_rows(caller, list(lines.filter(result__in=UNMATCHED)[:_SAMPLE_LINES]))
    # One line that has the crawler's own address shows that the log has real addresses.
    misaddressed = sum(map(_has_other_address, rows))
    ignores_addresses = misaddressed >= MIN_LINES and not other_sites.list_matched_addresses(check)
    ignores_addresses = ignores_addresses or check.suggests_cdn
    time_shift = _find_time_shift(caller, rows) or check.suggested_shift
    if abs(check.time_shift + time_shift) > MAX_SHIFT_MINUTES:
        time_shift = 0
    return Correction(ignores_addresses, time_shift) if ignores_addresses or time_shift else None


def _is_otherwise_same(row: Row) -> bool:
    return bool(row.mismatches) and set(row.mismatches) <= {"source_ip", "timestamp"}


def _has_other_address(row: Row) -> bool:
    differs = _is_otherwise_same(row) and "source_ip" in row.mismatches
    return differs or Note.OTHER_ADDRESS in row.line.notes.split()


def _find_time_shift(caller: SiteCaller, rows: Sequence[Row]) -> int:
    """Return the one shift that would put most lines at the time of a record of theirs, or 0."""
    shifts = [
        _list_shifts(row.line.timestamp, [row.record.timestamp])
        for row in rows
        if row.record and row.line.timestamp and _is_otherwise_same(row)
    ] or _search_shifts(caller, [row for row in rows if not row.record])
    votes = Counter(shift for each in shifts for shift in each)
    return find_leader(votes, max(MIN_LINES, len(shifts) // 2 + 1)) or 0


def _search_shifts(caller: SiteCaller, rows: Sequence[Row]) -> list[set[int]]:
    """Return the possible shifts of a few lines, going by the listable records that have their paths."""
    times = {path: row.line.timestamp for row in rows if row.line.timestamp and (path := row.logged_path)}
    reach = timedelta(minutes=MAX_SHIFT_MINUTES) + _MAX_DRIFT
    shifts = []
    for path, at in list(times.items())[:_MAX_SEARCHES]:
        records = disclosure.search(
            caller, None, _RECORDS_PER_SEARCH, since=at - reach, until=at + reach, path_prefix=path
        )
        if recorded := [record.timestamp for record in records if record.path == f"{path}/"]:
            shifts.append(_list_shifts(at, recorded))
    return shifts


def _list_shifts(logged: datetime, recorded: Sequence[datetime]) -> set[int]:
    """Return the zone differences, in minutes, that turn the logged time into a recorded one."""
    step = timedelta(minutes=SHIFT_STEP_MINUTES)
    return {
        steps * SHIFT_STEP_MINUTES
        for at in recorded
        if abs(at - logged - (steps := round((at - logged) / step)) * step) <= _MAX_DRIFT
    }
