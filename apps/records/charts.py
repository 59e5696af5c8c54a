"""Builds charts of `Traffic`, by the status that the crawler received or by crawler class."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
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
ERROR_OUTCOMES = (4, 5)
OTHER_CLASSES = "Other crawlers"
REMOVED = "No longer kept"


class TrafficCharts:
    """Builds the charts of one `Traffic`.

    `missing_label` explains the columns that the caller has no data for, `link` gives the URL of a column's
    period, and the columns that hold a `marked` time are highlighted.
    """

    def __init__(
        self,
        traffic: Traffic,
        missing_label: str,
        *,
        link: Callable[[datetime, datetime], str] = lambda since, until: "",
        marked: Collection[datetime] = (),
    ) -> None:
        self._traffic, self._missing_label, self._link, self._marked = traffic, missing_label, link, marked
        self.counts = traffic.counts()

    def by_status(self, title: str) -> Chart:
        """Return a chart with one series for each class of HTTP status."""
        order = list(OUTCOMES)
        return self._build_chart(title, list(OUTCOMES.values()), lambda key: order.index(key.outcome))

    def by_class(self, title: str, labels: Mapping[str, str]) -> Chart:
        """Return a chart with one series for each of the busiest crawler classes, and one for the rest."""
        totals: Counter[str] = Counter()
        for key, requests in self.counts.items():
            totals[key.crawler_class] += requests
        has_too_many = len(totals) > MAX_SERIES
        names = sorted(name for name, _ in totals.most_common(MAX_SERIES - has_too_many))
        indexes = {name: index for index, name in enumerate(names)}
        labelled = [labels.get(name, name) for name in names]
        series = [*labelled, OTHER_CLASSES] if has_too_many else labelled or ["Requests"]
        return self._build_chart(title, series, lambda key: indexes.get(key.crawler_class, len(names)))

    def _build_chart(
        self, title: str, series: Sequence[str], get_series_index: Callable[[CountKey], int]
    ) -> Chart:
        traffic, daily = self._traffic, self._traffic.width == DAY
        values = [[0] * len(series) for _ in traffic.starts]
        for key, requests in self.counts.items():
            values[key.column][get_series_index(key)] += requests
        columns = [
            Column(
                f"{at.day} {at:%b}" if daily else f"{at.day} {at:%b, %H:%M}",
                numbers if known else None,
                self._link(at, at + traffic.width) if known and any(numbers) else "",
                any(at <= moment < at + traffic.width for moment in self._marked),
            )
            for at, numbers, known in zip(traffic.starts, values, traffic.list_covered_columns(), strict=True)
        ]
        return Chart(
            title, series, columns, "Day (UTC)" if daily else "Hour (UTC)", self._explain_missing_columns()
        )

    def _explain_missing_columns(self) -> str:
        traffic = self._traffic
        reasons = dict.fromkeys(
            REMOVED if at < traffic.kept_since else self._missing_label
            for at, known in zip(traffic.starts, traffic.list_covered_columns(), strict=True)
            if not known
        )
        return ", or ".join(reasons).capitalize()
