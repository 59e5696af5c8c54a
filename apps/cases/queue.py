"""The queue's views and filters, which pages, bulk steps and the staff API share."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Left
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.cases import access, full_text, search
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.cases.models.cases import OPEN
from apps.cases.service_levels import DUE_SOON
from apps.tenants import sites

# Counting further would cost more than the page, and tell nobody anything.
MAX_COUNTED = 1000
MAX_SEARCH_LENGTH = 500
EXCERPT_LENGTH = 140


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


@dataclass(frozen=True)
class Filters:
    q: str = ""
    status: str = ""
    type: str = ""
    crawler_class: str = ""
    # A site key.
    origin: str = ""
    age: str = ""

    @classmethod
    def from_data(cls, values: dict[str, Any]) -> "Filters":
        return cls(**{name: values.get(name) or "" for name in cls.__dataclass_fields__})

    def cases(self, staff: StaffCaller, view: str = QueueTab.ALL) -> QuerySet[Case]:
        cases = access.list_cases_for_staff(staff).filter(_condition(staff, view))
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
            cases = cases.filter(_having(CitedRecord.objects.filter(crawler_class=self.crawler_class)))
        if self.origin:
            cases = cases.filter(_having(CaseSite.objects.filter(sites.within(self.origin))))
        if self.age:
            cases = cases.filter(_aged(self.age))
        return cases


def get_ordering(view: str) -> dict[str, Any]:
    """As `pagination` takes it: work by what is due first, and the whole history newest first."""
    return {"time": "created_at"} if view == QueueTab.ALL else {"time": "due_at", "oldest_first": True}


def count_cases(cases: QuerySet[Case], view: str) -> int:
    """One more than `MAX_COUNTED` stands for any greater number."""
    # The order keeps it on the view's index, off the closed cases.
    cases = cases if view == QueueTab.ALL else cases.order_by("due_at")
    return cases.values("due_at")[: MAX_COUNTED + 1].count()


def count_cases_by_tab(staff: StaffCaller) -> dict[QueueTab, int]:
    """Of the views that hold work, whatever the filters."""
    return {
        view: count_cases(Filters().cases(staff, view), view) for view in QueueTab if view != QueueTab.ALL
    }


def prepare_for_listing(cases: QuerySet[Case]) -> QuerySet[Case]:
    """With all that a list shows, and without the long texts."""
    rows = cases.defer("report_message", "evidence", "request_uuids", "message")
    rows = rows.annotate(excerpt=Left("report_message", EXCERPT_LENGTH))
    # Not joins, which would be made for every match before a page is cut from them.
    return rows.prefetch_related("sites", "assignee")


def _condition(staff: StaffCaller, view: str) -> Q:
    now = timezone.now()
    conditions: dict[str, Q] = {
        QueueTab.OPEN: OPEN,
        QueueTab.MINE: OPEN & Q(assignee=staff.user),
        QueueTab.UNASSIGNED: OPEN & Q(assignee=None),
        QueueTab.REPLIED: Q(reporter_replied=True),
        QueueTab.DUE_SOON: OPEN & Q(due_at__gte=now, due_at__lt=now + DUE_SOON),
        QueueTab.OVERDUE: OPEN & Q(due_at__lt=now),
        QueueTab.ALL: Q(),
    }
    return conditions[view]


def _having(rows: QuerySet[Any]) -> Q:
    """Cases that have one of `rows`.

    A few are fetched by key. Many are soon met by walking the list in its order, and no database can tell
    beforehand which it will be.
    """
    some = list(rows.values_list("case", flat=True).distinct()[: MAX_COUNTED + 1])
    return Q(pk__in=some) if len(some) <= MAX_COUNTED else Q(Exists(rows.filter(case=OuterRef("pk"))))


def _aged(age: str) -> Q:
    side, _, length = age.partition("_")
    boundary = timezone.now() - timedelta(hours=int(length[:-1]) * (24 if length.endswith("d") else 1))
    return Q(created_at__gte=boundary) if side == "under" else Q(created_at__lt=boundary)
