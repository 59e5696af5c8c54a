"""Draws `Traffic` by the status that the crawler got, or by crawler class."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from apps.core.pages.charts import MAX_SERIES, Chart, Column
from apps.records.rollups import NO_ANSWER
from apps.records.store import DAY
from apps.records.traffic import CountKey, Traffic

# In the order of the stylesheet's colours, so that a server error is always red.
OUTCOMES = {
    2: "Served (2xx)",
    3: "Redirected (3xx)",
    4: "Refused or not found (4xx)",
    5: "Server error (5xx)",
    NO_ANSWER: "No final answer",
}
OTHER_CLASSES = "Other crawlers"
REMOVED = "No longer kept"


class TrafficCharts:
    def __init__(
        self,
        traffic: Traffic,
        unknown: str,
        *,
        link: Callable[[datetime, datetime], str] = lambda since, until: "",
        marked: Collection[datetime] = (),
    ) -> None:
        self._traffic, self._unknown, self._link, self._marked = traffic, unknown, link, marked
        self.counts = traffic.counts()

    def by_status(self, title: str) -> Chart:
        order = list(OUTCOMES)
        return self._chart(title, list(OUTCOMES.values()), lambda tally: order.index(tally.outcome))

    def by_class(self, title: str) -> Chart:
        totals: Counter[str] = Counter()
        for tally, requests in self.counts.items():
            totals[tally.crawler_class] += requests
        crowded = len(totals) > MAX_SERIES
        names = sorted(name for name, _ in totals.most_common(MAX_SERIES - crowded))
        place = {name: index for index, name in enumerate(names)}
        series = [*names, OTHER_CLASSES] if crowded else names or ["Requests"]
        return self._chart(title, series, lambda tally: place.get(tally.crawler_class, len(names)))

    def _chart(self, title: str, series: Sequence[str], place: Callable[[CountKey], int]) -> Chart:
        traffic, daily = self._traffic, self._traffic.width == DAY
        values = [[0] * len(series) for _ in traffic.starts]
        for tally, requests in self.counts.items():
            values[tally.column][place(tally)] += requests
        columns = [
            Column(
                f"{at.day} {at:%b}" if daily else f"{at.day} {at:%b, %H:%M}",
                numbers if known else None,
                self._link(at, at + traffic.width) if known and any(numbers) else "",
                any(at <= moment < at + traffic.width for moment in self._marked),
            )
            for at, numbers, known in zip(traffic.starts, values, traffic.coverage(), strict=True)
        ]
        return Chart(title, series, columns, "Day (UTC)" if daily else "Hour (UTC)", self._why_unknown())

    def _why_unknown(self) -> str:
        traffic = self._traffic
        reasons = dict.fromkeys(
            REMOVED if at < traffic.kept_since else self._unknown
            for at, known in zip(traffic.starts, traffic.coverage(), strict=True)
            if not known
        )
        return ", or ".join(reasons).capitalize()
