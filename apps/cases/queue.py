"""The queue's tabs and filters, shared by its pages, bulk steps and the staff API."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import connection, models
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.cases import access, full_text, search, sqlite_plans
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.cases.models.cases import QUEUED
from apps.cases.service_levels import DUE_SOON
from apps.core.database.fields import InMany
from apps.tenants import sites

# Counting further would take longer than the rest of the page, which shows "1,000+" instead.
MAX_COUNTED = 1000
MAX_SEARCH_LENGTH = 500
# As an assignee.
NOBODY = "nobody"


class QueueTab(models.TextChoices):
    OPEN = "open"
    MINE = "mine"
    UNASSIGNED = "unassigned"
    REPLIED = "replied", "Reporter replied"
    DUE_SOON = "due_soon", "Due soon"
    OVERDUE = "overdue"
    ALL = "all"


class Age(models.TextChoices):
    UNDER_HOUR = "under_1h", "Under an hour"
    UNDER_DAY = "under_1d", "Under a day"
    UNDER_WEEK = "under_7d", "Under a week"
    OVER_DAY = "over_1d", "Over a day"
    OVER_WEEK = "over_7d", "Over a week"
    OVER_MONTH = "over_30d", "Over 30 days"


class Sort(models.TextChoices):
    DUE = "due", "Soonest due"
    NEWEST = "newest"
    OLDEST = "oldest"
    ACTIVE = "active", "Latest activity"
    QUIET = "quiet", "Longest quiet"


# Each is the arguments for `pagination`.
ORDERINGS: dict[str, dict[str, Any]] = {
    Sort.DUE: {"time": "due_at", "oldest_first": True},
    Sort.NEWEST: {"time": "created_at"},
    Sort.OLDEST: {"time": "created_at", "oldest_first": True},
    Sort.ACTIVE: {"time": "last_activity_at"},
    Sort.QUIET: {"time": "last_activity_at", "oldest_first": True},
}


@dataclass(frozen=True)
class Filters:
    """A search of the queue. An empty field matches every case."""

    q: str = ""
    status: str = ""
    type: str = ""
    crawler_class: str = ""
    # A site key.
    origin: str = ""
    age: str = ""
    # An email address, or `NOBODY`.
    assignee: str = ""
    incident: UUID | str = ""
    turn: str = ""

    @classmethod
    def from_data(cls, values: dict[str, Any]) -> "Filters":
        return cls(**{name: values.get(name) or "" for name in cls.__dataclass_fields__})

    def cases(self, staff: StaffCaller, view: str = QueueTab.ALL) -> QuerySet[Case]:
        """Return the cases in the tab `view` that match every filter."""
        cases = access.list_cases_for_staff(staff).filter(_tab_condition(staff, view))
        if self.q:
            words = search.find_matches(self.q)
            if words is None:
                return cases.none()
            cases = cases.filter(full_text.build_match_condition(words))
        if self.status:
            cases = cases.filter(status=self.status)
        if self.type:
            cases = cases.filter(type=self.type)
        if self.crawler_class:
            cases = cases.filter(
                _has_related_row(CitedRecord.objects.filter(crawler_class=self.crawler_class))
            )
        if self.origin:
            cases = cases.filter(_has_related_row(CaseSite.objects.filter(sites.within(self.origin))))
        if self.age:
            cases = cases.filter(_age_condition(self.age))
        if self.assignee:
            cases = cases.filter(_assignee_condition(self.assignee))
        if self.incident:
            cases = cases.filter(incident_link__incident=UUID(str(self.incident)))
        if self.turn:
            cases = cases.filter(turn=self.turn)
        return cases


def list_sorts(view: str) -> list[Sort]:
    """Return the orders that a tab has, its default first. "All" has closed cases, which are never due."""
    return [sort for sort in Sort if (sort, view) != (Sort.DUE, QueueTab.ALL)]


def choose_sort(view: str, wanted: str | None) -> Sort:
    """Return the order `wanted` if the tab has it, or else the tab's default."""
    sorts = list_sorts(view)
    return next((sort for sort in sorts if sort == wanted), sorts[0])


def count_cases(cases: QuerySet[Case], view: str) -> int:
    """Count the cases, stopping at `MAX_COUNTED + 1`."""
    # Ordering makes the database use the tab's index, which leaves out closed cases.
    cases = cases if view == QueueTab.ALL else cases.order_by("due_at")
    return cases.values("due_at")[: MAX_COUNTED + 1].count()


def count_cases_by_tab(staff: StaffCaller) -> dict[QueueTab, int]:
    """Count the cases in each tab except "All", ignoring any filters."""
    return {
        view: count_cases(Filters().cases(staff, view), view) for view in QueueTab if view != QueueTab.ALL
    }


def prepare_for_listing(cases: QuerySet[Case]) -> QuerySet[Case]:
    """Load what a list of cases shows, and defer the long texts."""
    rows = cases.defer("report_message", "evidence", "request_uuids", "message")
    # Joins would be made for every match before the page is sliced, so these are prefetched.
    return rows.prefetch_related("sites", "assignee")


def _tab_condition(staff: StaffCaller, view: str) -> Q:
    now = timezone.now()
    conditions: dict[str, Q] = {
        QueueTab.OPEN: QUEUED,
        QueueTab.MINE: QUEUED & Q(assignee=staff.user),
        QueueTab.UNASSIGNED: QUEUED & Q(assignee=None),
        QueueTab.REPLIED: Q(reporter_replied=True, merged_into=None),
        QueueTab.DUE_SOON: QUEUED & Q(due_at__gte=now, due_at__lt=now + DUE_SOON),
        QueueTab.OVERDUE: QUEUED & Q(due_at__lt=now),
        QueueTab.ALL: Q(),
    }
    return conditions[view]


def _assignee_condition(email: str) -> Q:
    if email == NOBODY:
        return Q(assignee=None)
    return Q(assignee__in=list(User.objects.filter(email=email.lower()).values_list("pk", flat=True)))


def _has_related_row(rows: QuerySet[Any]) -> Q:
    """Return a condition for the cases that have one of `rows`.

    A few cases are fetched by key. If there are many, scanning the queue in order fills a page sooner. The
    database cannot estimate which holds, so they are counted first.
    """
    if connection.vendor == "sqlite":
        return sqlite_plans.has_related_row(rows)
    case_ids = list(rows.values_list("case", flat=True).distinct()[: MAX_COUNTED + 1])
    is_few = len(case_ids) <= MAX_COUNTED
    return Q(InMany(F("pk"), case_ids) if is_few else Exists(rows.filter(case=OuterRef("pk"))))


def _age_condition(age: str) -> Q:
    side, _, length = age.partition("_")
    boundary = timezone.now() - timedelta(hours=int(length[:-1]) * (24 if length.endswith("d") else 1))
    return (
        Q(created_at__gte=boundary)
        if side == "under"
        else sqlite_plans.mark_likely(Q(created_at__lt=boundary))
    )
