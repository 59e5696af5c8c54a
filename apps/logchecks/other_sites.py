"""Keeps a check from calling a line an impostor's when it may be for a site that the owner has not proved.

It consults the log, the published addresses, and whether the crawlers have more addresses than the log shows.
So it reveals nothing about any one record or address.
"""

from itertools import islice

from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Replace

from apps.crawlers.models import CrawlerClass
from apps.logchecks import limits
from apps.logchecks.models import CONFIRMED, Line, LogCheck, Note, Result
from apps.records.addresses import has_only_addresses
from ucap.logs.addresses import CrawlerAddresses

_HAS_OWN_ADDRESS = ~Q(source_ip="") & ~Q(not_compared__contains="source_ip")


def mark_doubtful_lines(check: LogCheck) -> int:
    """Change to "not checked" the unrecognised lines that may well be the crawler's. Return how many.

    Call it once all lines are stored.
    """
    if Note.NO_HOST not in check.note_counts:
        return 0
    unknown = Line.objects.filter(log_check=check, result=Result.NOT_RECOGNISED, notes__contains=Note.NO_HOST)
    unknown = unknown.exclude(notes__contains=Note.OTHER_NAME)
    addresses = CrawlerAddresses(CrawlerClass.objects.values_list("addresses", flat=True))
    addresses.matched.update(list_matched_addresses(check))
    ours, changed = filter(addresses.__contains__, _list_addresses(unknown)), 0
    while some := list(islice(ours, limits.BATCH_LINES)):
        changed += _mark(unknown.filter(_HAS_OWN_ADDRESS, source_ip__in=some), Note.OTHER_SITE)
    if check.site or check.has_only_own_sites or not unknown.exists():
        return changed
    are_all_known = addresses.are_all_published or has_only_addresses(addresses.matched)
    undecided = unknown.exclude(_HAS_OWN_ADDRESS) if are_all_known else unknown
    return changed + _mark(undecided, Note.SITE_UNKNOWN)


def list_matched_addresses(check: LogCheck) -> list[str]:
    """Return the addresses of the lines that matched a record with their address compared."""
    return _list_addresses(check.lines.filter(result__in=CONFIRMED))


def _list_addresses(lines: QuerySet[Line]) -> list[str]:
    return list(lines.filter(_HAS_OWN_ADDRESS).values_list("source_ip", flat=True).distinct())


def _mark(lines: QuerySet[Line], note: Note) -> int:
    return lines.update(result=Result.UNCHECKED, notes=Replace("notes", Value(Note.NO_HOST), Value(note)))
