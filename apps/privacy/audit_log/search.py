"""Searches the audit log. Each page reads a bounded range of an index, however large the log is."""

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
    # Where the next page starts, if there can be one. It is a time, as ids would reveal others' entries.
    searched_to: datetime | None


def search_entries(
    index_filters: Sequence[Q],
    *,
    before: datetime | None = None,
    since: datetime | None = None,
    **conditions: Any,
) -> SearchResult:
    """Return a page of the newest entries that match one of `index_filters` and all `conditions`.

    Each of `index_filters` must fix the leading columns of an index.
    """
    log = AuditEntry.objects.order_by("-at")
    log = log.filter(at__lt=before) if before else log
    log = log.filter(at__gte=since) if since else log
    parts = [log.filter(index_filter) for index_filter in index_filters]
    ends = [at for part in parts if conditions for at in part.values_list("at", flat=True)[MAX_EXAMINED:][:1]]
    oldest_examined = max(ends, default=None)

    def fetch_since(at: datetime | None, count: int | None) -> list[AuditEntry]:
        bounded = (part.filter(at__gte=at) if at else part for part in parts)
        entries = [entry for part in bounded for entry in filter_without_index(part, **conditions)[:count]]
        return sorted(entries, key=lambda entry: (entry.at, entry.pk), reverse=True)

    entries = fetch_since(oldest_examined, HTML_PAGE_SIZE + 1)
    if len(entries) <= HTML_PAGE_SIZE:
        return SearchResult(entries, oldest_examined)
    last = entries[HTML_PAGE_SIZE - 1].at
    # Entries of one instant stay on one page.
    return SearchResult(
        fetch_since(last, None) if entries[HTML_PAGE_SIZE].at == last else entries[:HTML_PAGE_SIZE], last
    )


def filter_without_index(entries: QuerySet[AuditEntry], **conditions: Any) -> QuerySet[AuditEntry]:
    """Filter by `conditions`, wrapping the columns so that the planner cannot use their indexes.

    It might otherwise prefer an index with a far longer range than the one already chosen.
    """
    hidden = entries.alias(**{f"hidden_{name}": Coalesce(name, name) for name in _SEARCHABLE})
    filtered: QuerySet[AuditEntry] = hidden.filter(
        **{f"hidden_{key}": value for key, value in conditions.items()}
    )
    return filtered
