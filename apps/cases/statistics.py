"""The dashboard's numbers. A duration is counted once for each case, on the day that it ended."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import NamedTuple

from django.db import models
from django.db.models import Count, F, Min, Q, When
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.cases.models import Case, Milestone, ReportType
from apps.cases.models.cases import QUEUED
from apps.core.pages.charts import Chart, Column

Stage = Milestone.Stage

HOUR, DAY = 60, 24 * 60
# Minutes, cut to the unit in which they are shown. That leaves few groups, and changes no percentile.
MINUTES_AS_SHOWN = models.Case(
    When(minutes__lt=2 * HOUR, then="minutes"),
    When(minutes__lt=3 * DAY, then=F("minutes") / HOUR * HOUR),
    default=F("minutes") / DAY * DAY,
    output_field=models.IntegerField(),
)


@dataclass
class Durations:
    """How many cases took each number of minutes, and how many missed their target."""

    minutes: Counter[int] = field(default_factory=Counter)
    late: int = 0

    @property
    def total(self) -> int:
        return self.minutes.total()

    @property
    def median(self) -> timedelta | None:
        return self._percentile(50)

    @property
    def ninetieth_percentile(self) -> timedelta | None:
        return self._percentile(90)

    @property
    def percent_in_time(self) -> int | None:
        """Return the share that met their target, rounded down so that 100 means all."""
        return 100 * (self.total - self.late) // self.total if self.total else None

    def _percentile(self, percent: int) -> timedelta | None:
        remaining = self.total * percent / 100
        for minutes in sorted(self.minutes):
            remaining -= self.minutes[minutes]
            if remaining <= 0:
                return timedelta(minutes=minutes)
        return None


@dataclass
class Backlog:
    open: int = 0
    overdue: int = 0
    over_a_day: int = 0
    over_a_week: int = 0


@dataclass
class CategoryStatistics:
    opened: int = 0
    backlog: Backlog = field(default_factory=Backlog)
    response: Durations = field(default_factory=Durations)
    resolution: Durations = field(default_factory=Durations)


class CategoryRow(NamedTuple):
    type: ReportType
    figures: CategoryStatistics


class DashboardStatistics:
    """The current backlog, and the volumes and durations of the last `days` days."""

    def __init__(self, staff: StaffCaller, days: int) -> None:
        staff.require_permission(StaffPermission.READ)
        today = timezone.now().date()
        self._days = [today - timedelta(days=back) for back in reversed(range(days))]
        self.all = CategoryStatistics()
        self._categories: dict[str, CategoryStatistics] = defaultdict(CategoryStatistics)
        self._by_assignee: dict[int | None, Backlog] = defaultdict(Backlog)
        self.volume = self._volume(Stage.OPENED, "Cases opened")
        self.closures = self._volume(Stage.CLOSED, "Cases closed")
        self._count_times()
        self.oldest: datetime | None = None
        self._count_backlog()

    def categories(self) -> list[CategoryRow]:
        return [CategoryRow(type, self._categories[type]) for type in ReportType]

    def people(self) -> list[tuple[User | None, Backlog]]:
        """Return each assignee's backlog, the largest first. None stands for unassigned cases."""
        users = User.objects.in_bulk(list(filter(None, self._by_assignee)))
        ranked = sorted(self._by_assignee.items(), key=lambda pair: -pair[1].open)
        return [(users[pk] if pk else None, backlog) for pk, backlog in ranked]

    def _volume(self, stage: Stage, title: str) -> Chart:
        reached = Milestone.objects.filter(stage=stage, day__gte=self._days[0])
        by_day: Counter[date] = Counter()
        for day, type, count in reached.values_list("day", "type").annotate(reached=Count("*")):
            by_day[day] += count
            if stage == Stage.OPENED:
                self.all.opened += count
                self._categories[type].opened += count
        return Chart(
            title, [stage.label], [Column(f"{day.day} {day:%b}", [by_day[day]]) for day in self._days]
        )

    def _count_times(self) -> None:
        reached = Milestone.objects.filter(stage__in=[Stage.RESPONDED, Stage.CLOSED], day__gte=self._days[0])
        groups = reached.annotate(shown=MINUTES_AS_SHOWN).values_list("stage", "type", "shown", "late")
        for stage, type, minutes, late, count in groups.annotate(reached=Count("*")):
            for category in (self.all, self._categories[type]):
                times = category.response if stage == Stage.RESPONDED else category.resolution
                times.minutes[minutes] += count
                times.late += count * late

    def _count_backlog(self) -> None:
        now = timezone.now()
        groups = (
            Case.objects.filter(QUEUED)
            .values("type", "assignee")
            .annotate(
                oldest=Min("created_at"),
                open=Count("due_at"),
                overdue=Count("due_at", filter=Q(due_at__lt=now)),
                over_a_day=Count("due_at", filter=Q(created_at__lt=now - timedelta(days=1))),
                over_a_week=Count("due_at", filter=Q(created_at__lt=now - timedelta(days=7))),
            )
        )
        self.oldest = min((group["oldest"] for group in groups), default=None)
        for group in groups:
            category = self._categories[group["type"]]
            for backlog in (self.all.backlog, category.backlog, self._by_assignee[group["assignee"]]):
                backlog.open += group["open"]
                backlog.overdue += group["overdue"]
                backlog.over_a_day += group["over_a_day"]
                backlog.over_a_week += group["over_a_week"]
