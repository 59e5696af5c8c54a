"""Tries a few unmatched lines without their addresses and in other time zones, to find a fault of the log.

Each try is a line that the owner could have sent. It gets only yes or no, and a miss spends the budget.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import product

from django.db.models import Q
from msgspec import structs

from apps.logchecks import other_sites
from apps.logchecks.filtering import CrawlerLine
from apps.logchecks.models import PAST_CORRECTING, UNMATCHED, LogCheck, Note
from apps.records import misses, verification
from apps.records.line_sites import LineSites
from apps.tenants.access import SiteCaller
from ucap.logs import Entry

# One line that fits is as likely to be a copy.
MIN_LINES = 2
_LINES_TRIED, _LINES_CONSIDERED = 4, 200
# The differences, in minutes, between UTC and the zones that are in common use.
_OFFSETS = (*range(60, 15 * 60, 60), 210, 270, 330, 345, 390, 570, 630)
_SHIFTS = tuple(sign * minutes for minutes in _OFFSETS for sign in (1, -1))


def find_fault(caller: SiteCaller, check: LogCheck, lines: Iterable[CrawlerLine]) -> tuple[bool, int]:
    """Return whether the addresses must be ignored, and the minutes to add, for the lines to match.

    `lines` are all of the check's, as it read them.
    """
    positions = _choose_positions(check)
    if len(positions) < MIN_LINES or not misses.can_spare_misses(caller, len(positions) * (len(_SHIFTS) + 2)):
        return False, 0
    # With its id, a line that fits would unlock its record.
    entries = [structs.replace(each.entry, request_uuid=None) for each in lines if each.position in positions]
    without_addresses = [structs.replace(entry, proxied=True) for entry in entries]
    # One line that has the crawler's own address shows that the log has real addresses.
    may_be_cdn = not (check.ignores_addresses or other_sites.list_matched_addresses(check))
    if may_be_cdn and _find_shift(caller, check, without_addresses, [0]) is not None:
        return True, 0
    shift = _find_shift(caller, check, without_addresses if may_be_cdn else entries, _SHIFTS)
    if shift is None:
        return False, 0
    return may_be_cdn and _find_shift(caller, check, entries, [shift]) is None, shift


def _choose_positions(check: LogCheck) -> set[int]:
    """Return the positions of a few unmatched lines, each for another page, that a correction may cure."""
    lines = check.lines.filter(result__in=UNMATCHED, timestamp__isnull=False).exclude(target="")
    lines = lines.filter(Q(request_uuid=None) | Q(notes__contains=Note.UNDISCLOSED))
    for note in (*PAST_CORRECTING, Note.OTHER_NAME):
        lines = lines.exclude(notes__contains=note)
    by_target = dict(lines.order_by("position").values_list("target", "position")[:_LINES_CONSIDERED])
    positions = list(by_target.values())
    return set(positions[:: max(1, len(positions) // _LINES_TRIED)][:_LINES_TRIED])


def _find_shift(
    caller: SiteCaller, check: LogCheck, entries: Sequence[Entry], shifts: Sequence[int]
) -> int | None:
    """Return the one shift, in minutes, at which most of the entries match, if enough do."""
    tries = list(product(entries, shifts))
    moved = [
        structs.replace(
            entry, line=index, timestamp=entry.timestamp and entry.timestamp + timedelta(minutes=shift)
        )
        for index, (entry, shift) in enumerate(tries)
    ]
    verdicts = verification.verify_lines(caller, moved, LineSites(caller, moved, check.site))
    votes = Counter(
        shift
        for (_, shift), verdict in zip(tries, verdicts, strict=True)
        if verdict.result is verification.Result.MATCHED
    )
    return find_leader(votes, MIN_LINES)


def find_leader(votes: Counter[int], least: int) -> int | None:
    """Return the shift with the most votes, if it has `least`.

    A page that is fetched every hour fits many shifts, so a tie has no leader.
    """
    leaders = [shift for shift, count in votes.items() if count == max(votes.values())]
    return leaders[0] if len(leaders) == 1 and votes[leaders[0]] >= least else None
