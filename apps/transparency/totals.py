# ruff: noqa: S608  (the only name put into SQL here comes from a model)
"""Writes and reads the daily totals. Everything is counted once, on the day that it happened.

A request is added to `DailyTotal` in the transaction that takes it off the queue of arrivals. A case, policy
or breach can still change, so it is counted from its own row while that exists, and is added to `DailyTotal`
in the transaction that deletes it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

from django.db import models
from django.db.models import Count, F, QuerySet, Sum, Value, When
from django.db.models.functions import TruncDate

from apps.cases.models import Case, Milestone
from apps.cases.states import CLOSED
from apps.cases.statistics import MINUTES_AS_SHOWN
from apps.core.database import prepared
from apps.exclusions.models import Breach, Policy, Status
from apps.records.queue import QueuedRecord
from apps.records.rollups import classify_status
from apps.transparency.models import DailyTotal, Measure, PolicyKind

STILL_OPEN, ADDED, REJECTED = "open", "added", "rejected"

Totals = Counter[tuple[str, str, str]]
"""Counts by measure, kind and detail."""

_INCREMENT = (
    f"INSERT INTO {DailyTotal._meta.db_table} AS kept (day, measure, kind, detail, count) "
    "VALUES (%s, %s, %s, %s, %s) "
    "ON CONFLICT (day, measure, kind, detail) DO UPDATE SET count = kept.count + excluded.count"
)


class _Source(NamedTuple):
    """The rows that a measure counts, and the expressions by which it groups them."""

    measure: Measure
    rows: QuerySet[Any]
    # The name of the date or time that decides a row's day.
    when: str
    kind: Any
    detail: Any = Value("")


def add_requests(records: Sequence[QueuedRecord], **kwargs: Any) -> None:
    """Add newly arrived records to the totals of the days on which they were sent."""
    counts = Counter(
        (record.timestamp.date(), record.crawler_class, classify_status(record.status)) for record in records
    )
    _increment(
        [(day, Measure.REQUESTS, name, outcome, count) for (day, name, outcome), count in counts.items()]
    )


def keep_totals_of(model: type[models.Model], keys: Sequence[Any]) -> None:
    """Add rows, and what is deleted with them, to the totals. Lock them first, and then delete them."""
    cases, policies, breaches = (
        each.objects.filter(pk__in=keys if each is model else []) for each in (Case, Policy, Breach)
    )
    if model is Policy:
        breaches = Breach.objects.filter(policy__in=keys)
    milestones = Milestone.objects.filter(case__in=keys if model is Case else [])
    for source in _list_sources(cases, milestones, policies, breaches):
        day = F("day") if source.when == "day" else TruncDate(source.when, tzinfo=UTC)
        groups = source.rows.values_list(day, source.kind, source.detail).annotate(count=Count("*"))
        _increment([(day, source.measure, kind, detail, count) for day, kind, detail, count in groups])


def sum_period(first_day: date, last_day: date) -> Totals:
    """Return the totals of these days and those between."""
    kept = _sum_kept(first_day, last_day)
    while True:
        live = _count_live(first_day, last_day)
        before, kept = kept, _sum_kept(first_day, last_day)
        # If retention moved rows meanwhile, they may have been counted twice or not at all.
        if all(before[key] == count for key, count in kept.items() if key[0] != Measure.REQUESTS):
            return kept + live


def find_first_day_of_requests() -> date | None:
    days = DailyTotal.objects.filter(measure=Measure.REQUESTS).values_list("day", flat=True)
    return days.order_by("day").first()


def _sum_kept(first_day: date, last_day: date) -> Totals:
    rows = DailyTotal.objects.filter(day__range=(first_day, last_day))
    groups = rows.values_list("measure", "kind", "detail").annotate(total=Sum("count"))
    return Counter({(measure, kind, detail): int(total) for measure, kind, detail, total in groups})


def _count_live(first_day: date, last_day: date) -> Totals:
    start = datetime.combine(first_day, time(), UTC)
    end = datetime.combine(last_day, time(), UTC) + timedelta(days=1, microseconds=-1)
    totals: Totals = Counter()
    everything = (Case.objects.all(), Milestone.objects.all(), Policy.objects.all(), Breach.objects.all())
    for source in _list_sources(*everything):
        period = (first_day, last_day) if source.when == "day" else (start, end)
        rows = source.rows.filter(**{f"{source.when}__range": period})
        for kind, detail, count in rows.values_list(source.kind, source.detail).annotate(count=Count("*")):
            totals[source.measure.value, kind, str(detail)] += count
    return totals


def _list_sources(
    cases: QuerySet[Any], milestones: QuerySet[Any], policies: QuerySet[Any], breaches: QuerySet[Any]
) -> Iterator[_Source]:
    outcome = models.Case(When(status__in=CLOSED, then="status"), default=Value(STILL_OPEN))
    yield _Source(Measure.REPORTS, cases, "created_at", "type", outcome)
    yield _Source(Measure.UNVERIFIED, cases.filter(tenant=None), "created_at", "type")
    for stage, measure, late in (
        (Milestone.Stage.RESPONDED, Measure.RESPONSES, Measure.LATE_RESPONSES),
        (Milestone.Stage.CLOSED, Measure.CLOSURES, Measure.LATE_CLOSURES),
    ):
        yield _Source(measure, milestones.filter(stage=stage), "day", "type", MINUTES_AS_SHOWN)
        yield _Source(late, milestones.filter(stage=stage, late=True), "day", "type")
    fate = models.Case(When(status=Status.REJECTED, then=Value(REJECTED)), default=Value(ADDED))
    yield _Source(Measure.POLICIES, policies, "created_at", _policy_kind(""), fate)
    yield _Source(Measure.BREACHES, breaches, "timestamp", _policy_kind("policy__"))


def _policy_kind(prefix: str) -> models.Case:
    return models.Case(
        When(models.Q((f"{prefix}by_operator", True)), then=Value(PolicyKind.BLOCK.value)),
        When(models.Q((f"{prefix}requests_per_minute__gt", 0)), then=Value(PolicyKind.LIMIT.value)),
        default=Value(PolicyKind.EXCLUSION.value),
    )


def _increment(rows: list[tuple[date, Measure, str, object, int]]) -> None:
    values = [
        (day.isoformat(), measure.value, kind, str(detail), n) for day, measure, kind, detail, n in rows
    ]
    if values:
        # In one order, so that workers cannot deadlock.
        prepared.execute_many(_INCREMENT, sorted(values))
