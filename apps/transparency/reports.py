"""Arranges a period's totals as a report's tables, and as CSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from apps.cases.models import ReportType
from apps.cases.states import CLOSED
from apps.cases.statistics import Durations
from apps.transparency.models import Measure, PolicyKind
from apps.transparency.totals import ADDED, REJECTED, STILL_OPEN, Totals

ALL = "all"
# By the detail of a total of requests: its name in the CSV, and its heading.
ANSWERS = {
    "2": ("2xx", "Served"),
    "3": ("3xx", "Redirected"),
    "4": ("4xx", "Refused or not found"),
    "5": ("5xx", "Server error"),
    "0": ("no_answer", "No answer"),
}


class Column(NamedTuple):
    name: str
    heading: str


class Row(NamedTuple):
    name: str
    heading: str
    # None where there is nothing to measure.
    cells: list[tuple[Column, int | timedelta | None]]


class Table(NamedTuple):
    name: str
    heading: str
    row_heading: str
    note: str
    rows: list[Row]


@dataclass(frozen=True)
class Report:
    first_day: date
    last_day: date
    totals: Totals
    # The first day for which any request was counted.
    requests_since: date | None

    @property
    def headlines(self) -> dict[str, int]:
        return {
            "Requests": self._sum(Measure.REQUESTS),
            "Reports": self._sum(Measure.REPORTS),
            "Exclusions added": self._sum(Measure.POLICIES, PolicyKind.EXCLUSION, ADDED),
            "Limits added": self._sum(Measure.POLICIES, PolicyKind.LIMIT, ADDED),
            "Breaches": self._sum(Measure.BREACHES),
        }

    @property
    def tables(self) -> list[Table]:
        return [
            self._tabulate_requests(),
            self._tabulate_reports(),
            self._tabulate_times("first_response", Measure.RESPONSES, Measure.LATE_RESPONSES),
            self._tabulate_times("outcome", Measure.CLOSURES, Measure.LATE_CLOSURES),
            self._tabulate_policies(),
        ]

    def to_csv(self) -> str:
        """Return every number of the tables, one to a line. Durations are in minutes."""
        output = io.StringIO()
        writer = csv.writer(output)
        writer.writerow(["first_day", "last_day", "table", "row", "column", "value"])
        for table in self.tables:
            for row in table.rows:
                for column, value in row.cells:
                    number = value // timedelta(minutes=1) if isinstance(value, timedelta) else value
                    writer.writerow(
                        [self.first_day, self.last_day, table.name, row.name, column.name, number]
                    )
        return output.getvalue()

    def _tabulate_requests(self) -> Table:
        names = sorted({kind for measure, kind, _ in self.totals if measure == Measure.REQUESTS})
        columns = {Column("total", "Requests"): None} | {Column(*ANSWERS[each]): each for each in ANSWERS}
        rows = [
            Row(
                name,
                heading,
                [(column, self._sum(Measure.REQUESTS, name, each)) for column, each in columns.items()],
            )
            for name, heading in [*zip(names, names, strict=True), (ALL, "All")]
        ]
        note = "The requests that our crawlers recorded, by the answer that they got."
        if self.requests_since and self.requests_since > self.first_day:
            note += f" These totals begin on {self.requests_since.day} {self.requests_since:%b %Y}."
        return Table("requests", "Requests", "Crawler", note, rows)

    def _tabulate_reports(self) -> Table:
        outcomes = [*(Column(each.value, each.label) for each in CLOSED), Column(STILL_OPEN, "Still open")]
        rows = []
        for name, heading in self._list_report_types(Measure.REPORTS):
            row = Row(name, heading, [(Column("total", "Received"), self._sum(Measure.REPORTS, name))])
            row.cells.append(
                (Column("unverified", "Of those, unverified"), self._sum(Measure.UNVERIFIED, name))
            )
            row.cells.extend((each, self._sum(Measure.REPORTS, name, each.name)) for each in outcomes)
            rows.append(row)
        note = (
            "The reports received in the period, by their latest outcome. "
            "The sender of an unverified one had not proved that the site was theirs."
        )
        return Table("reports", "Reports", "Category", note, rows)

    def _tabulate_times(self, step: str, measure: Measure, late: Measure) -> Table:
        rows = []
        for name, heading in self._list_report_types(measure):
            minutes: Counter[int] = Counter()
            for detail, count in self._select(measure, name):
                minutes[int(detail)] += count
            times = Durations(minutes, self._sum(late, name))
            row = Row(name, heading, [(Column("total", "Reports"), times.total)])
            row.cells.append((Column("on_target", "Within our target"), times.total - times.late))
            row.cells.append((Column("median_minutes", "Median"), times.median))
            row.cells.append((Column("p90_minutes", "90th percentile"), times.ninetieth_percentile))
            rows.append(row)
        words = step.replace("_", " ")
        note = f"For the reports whose {words} came in the period. Nights and weekends count."
        return Table(f"time_to_{step}", f"Time to {words}", "Category", note, rows)

    def _tabulate_policies(self) -> Table:
        rows = []
        for kind in PolicyKind:
            row = Row(kind.value, kind.label, [])
            row.cells.append((Column(ADDED, "Added"), self._sum(Measure.POLICIES, kind, ADDED)))
            row.cells.append((Column(REJECTED, "Rejected"), self._sum(Measure.POLICIES, kind, REJECTED)))
            row.cells.append((Column("breaches", "Breaches"), self._sum(Measure.BREACHES, kind)))
            rows.append(row)
        note = (
            "A request that broke one of these while it was active is a breach, once for each that it broke."
        )
        return Table("policies", "Exclusions, limits and breaches", "Kind", note, rows)

    def _list_report_types(self, measure: Measure) -> list[tuple[str, str]]:
        """Return the name and heading of each type that has a total, and then of all together."""
        present = [(each.value, each.label) for each in ReportType if self._sum(measure, each)]
        return [*present, (ALL, "All")]

    def _select(self, measure: Measure, kind: str) -> Iterator[tuple[str, int]]:
        for (its_measure, its_kind, detail), count in self.totals.items():
            if its_measure == measure and kind in (ALL, its_kind):
                yield detail, count

    def _sum(self, measure: Measure, kind: str = ALL, detail: str | None = None) -> int:
        return sum(count for its_detail, count in self._select(measure, kind) if detail in (None, its_detail))
