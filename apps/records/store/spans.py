"""Spans say which records a query reads: those of an origin or a domain, in a period."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from apps.records import queue
from apps.records.indexes import get_domain
from apps.records.models import Rollup
from apps.records.store.reindexing import uses_old_indexes
from apps.tenants import sites

# The resolution of a stored time.
MICROSECOND = timedelta(microseconds=1)
# Up to this many origins, it is quick to read the records of each apart.
FEW_ORIGINS = 500


class Span(NamedTuple):
    """An origin or a domain, and a period, which includes `since` and excludes `until`."""

    site: str
    since: datetime
    until: datetime
    # The origins and domains under `site` that are left out. None of them is under another.
    excluded: frozenset[str] = frozenset()

    def clip(self, since: datetime, until: datetime) -> "Span | None":
        """Return the part of the span that is within the period, or None."""
        since, until = max(self.since, since), min(self.until, until)
        return Span(self.site, since, until, self.excluded) if since < until else None

    def covers(self, key: str) -> bool:
        """Return whether the site is the span's, or is under it and not left out."""
        return sites.covers(self.site, key) and self.excluded.isdisjoint(sites.covering_keys(key))


class SpansBySite:
    """Finds the spans that cover a site, without trying each."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans: dict[str, list[Span]] = {}
        for span in spans:
            self._spans.setdefault(span.site, []).append(span)

    def find(self, key: str) -> list[Span]:
        """Return the spans that cover the site, as spans of only that site."""
        chain = sites.covering_keys(key)
        return [
            Span(key, span.since, span.until)
            for outer in chain
            for span in self._spans.get(outer, ())
            if span.excluded.isdisjoint(chain)
        ]


def split_wide_domains(spans: Sequence[Span]) -> Sequence[Span]:
    """Replace the spans of domains above those that the indexes know, such as `com`, with their origins'."""
    if uses_old_indexes():
        return _split(spans, {span.site for span in spans if sites.is_domain(span.site)}, None)
    return _split(spans, {span.site for span in spans if len(span.site) < _get_indexed_length(span)}, None)


def split_small_subdomains(spans: Sequence[Span]) -> Sequence[Span]:
    """Replace the spans of domains such as `eu.example.org` with their origins', if those are few.

    The index by domain would have to pass over the records of all the rest of `example.org`.
    """
    domains = {span.site for span in spans if len(span.site) > _get_indexed_length(span)}
    return _split(spans, domains, FEW_ORIGINS)


def _get_indexed_length(span: Span) -> int:
    """Return the length of the domain that the span's hosts are indexed by, or for an origin its own."""
    return len(get_domain(f"{span.site}host./") if sites.is_domain(span.site) else span.site)


def _split(spans: Sequence[Span], domains: set[str], limit: int | None) -> Sequence[Span]:
    if not domains:
        return spans
    # The queue is read first, so that a batch which is counted meanwhile is not missed.
    origins = queue.list_uncounted_sites(domains)
    counted = Rollup.objects.filter(sites.within_any(domains)).values_list("site", flat=True)
    origins.update(counted.distinct().order_by("site")[: limit and limit + 1])
    if limit and len(origins) > limit:
        return spans
    replaced = SpansBySite(span for span in spans if span.site in domains)
    kept = [span for span in spans if span.site not in domains]
    return kept + [span for origin in sorted(origins) for span in replaced.find(origin)]
