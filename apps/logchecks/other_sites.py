"""Keeps a check from calling a line an impostor's when it may be for a site that the owner has not proved.

One log often serves several sites without naming them. Only the log itself and the owner's own sites are
consulted, so this reveals nothing about anyone's records.
"""

from django.db.models import Q, Value
from django.db.models.functions import Replace

from apps.logchecks.models import Line, LogCheck, Note, Result
from apps.records.line_sites import get_www_twin
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller

_HAS_OWN_ADDRESS = ~Q(source_ip="") & ~Q(not_compared__contains="source_ip")


def mark_doubtful_lines(caller: SiteCaller, check: LogCheck) -> int:
    """Change to "not checked" the unrecognised lines that may well be the crawler's. Return how many.

    Call it once all lines are stored.
    """
    unknown = Line.objects.filter(log_check=check, result=Result.NOT_RECOGNISED, notes__contains=Note.NO_HOST)
    unknown = unknown.exclude(notes__contains=Note.OTHER_NAME)
    ours = check.lines.filter(_HAS_OWN_ADDRESS, result__in=(Result.RECOGNISED, Result.MATCHED))
    changed = unknown.filter(_HAS_OWN_ADDRESS, source_ip__in=ours.values("source_ip")).update(
        result=Result.UNCHECKED, notes=Replace("notes", Value(Note.NO_HOST), Value(Note.OTHER_SITE))
    )
    if check.site or _has_whole_site(caller):
        return changed
    # Where the log shows which addresses are the crawler's, another address is evidence enough.
    undecided = unknown.exclude(_HAS_OWN_ADDRESS) if ours.exists() else unknown
    return changed + undecided.update(
        result=Result.UNCHECKED, notes=Replace("notes", Value(Note.NO_HOST), Value(Note.WWW_UNPROVED))
    )


def _has_whole_site(caller: SiteCaller) -> bool:
    """Return whether the caller has proved some site together with its `www`, or one that has no `www`."""
    keys = OwnedSites(caller).keys
    for key in keys:
        name = sites.host_of(key).removeprefix("www.")
        twin = f"{sites.domain_key(get_www_twin(key))}/"
        if name != sites.registrable_domain(name) or any(sites.covers(other, twin) for other in keys):
            return True
    return False
