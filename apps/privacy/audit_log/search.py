"""Pages of the audit log. Each reads a bounded stretch of one index, however large the log is."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce

from apps.core.api.pagination import HTML_PAGE_SIZE
from apps.core.models import API_CALLS, AuditEntry

# How many entries one page may look at, for conditions that its index does not answer.
MAX_EXAMINED = 10_000
CHANGES = ~API_CALLS
_SEARCHABLE = ("tenant", "actor", "event", "subject")


class SearchResult(NamedTuple):
    entries: list[AuditEntry]
    # Where the next page starts, if there can be one. It is a time, since ids would tell of others' entries.
    searched_to: datetime | None


def search_entries(
    stretches: Sequence[Q],
    *,
    before: datetime | None = None,
    since: datetime | None = None,
    **conditions: Any,
) -> SearchResult:
    """Entries from any of `stretches`, each the start of an index, that also meet `conditions`."""
    log = AuditEntry.objects.order_by("-at")
    log = log.filter(at__lt=before) if before else log
    log = log.filter(at__gte=since) if since else log
    parts = [log.filter(stretch) for stretch in stretches]
    ends = [at for part in parts if conditions for at in part.values_list("at", flat=True)[MAX_EXAMINED:][:1]]
    floor = max(ends, default=None)

    def down_to(at: datetime | None, count: int | None) -> list[AuditEntry]:
        bounded = (part.filter(at__gte=at) if at else part for part in parts)
        entries = [entry for part in bounded for entry in filter_without_index(part, **conditions)[:count]]
        return sorted(entries, key=lambda entry: (entry.at, entry.pk), reverse=True)

    entries = down_to(floor, HTML_PAGE_SIZE + 1)
    if len(entries) <= HTML_PAGE_SIZE:
        return SearchResult(entries, floor)
    last = entries[HTML_PAGE_SIZE - 1].at
    # Entries of one instant stay on one page.
    return SearchResult(
        down_to(last, None) if entries[HTML_PAGE_SIZE].at == last else entries[:HTML_PAGE_SIZE], last
    )


def filter_without_index(entries: QuerySet[AuditEntry], **conditions: Any) -> QuerySet[AuditEntry]:
    """Like `filter`, but hides the columns from the planner, which might prefer a far longer index."""
    hidden = entries.alias(**{f"hidden_{name}": Coalesce(name, name) for name in _SEARCHABLE})
    sieved: QuerySet[AuditEntry] = hidden.filter(
        **{f"hidden_{key}": value for key, value in conditions.items()}
    )
    return sieved
