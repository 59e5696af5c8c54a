"""A stacked bar chart, drawn as SVG on the server, with the same numbers in a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# The stylesheet has this many colours.
MAX_SERIES = 6


class Column(NamedTuple):
    label: str
    # One for each series. None where the numbers are not known, which is never drawn as zero.
    values: Sequence[int] | None
    link: str = ""
    marked: bool = False


class Threshold(NamedTuple):
    """A value to compare the bars with, drawn as a line across them."""

    label: str
    value: int


class Segment(NamedTuple):
    """One series' part of a bar."""

    series: int
    top: float
    height: float


class Bar(NamedTuple):
    column: Column
    total: int
    pieces: list[Segment]


@dataclass(frozen=True)
class Chart:
    """Draw it with `{% include "parts/chart.html" with chart=... %}`."""

    title: str
    series: Sequence[str]
    columns: Sequence[Column]
    unit: str = "Day"
    unknown: str = "Not known"
    threshold: Threshold | None = None

    @property
    def ceiling(self) -> int:
        """The top of the axis: a round, even number that is at least the tallest bar and the threshold."""
        tallest = max((sum(column.values or ()) for column in self.columns), default=0)
        if self.threshold:
            tallest = max(tallest, self.threshold.value * 5 // 4 + 1)
        step = 2 * 10 ** max(0, len(str(tallest)) - 2)
        return int(max(1, -(-tallest // step)) * step)

    @property
    def threshold_top(self) -> float:
        """The threshold's position, as a percentage of the ceiling from the top."""
        return round(100 - 100 * self.threshold.value / self.ceiling, 2) if self.threshold else 0

    @property
    def ticks(self) -> list[int]:
        return [self.ceiling, self.ceiling // 2, 0]

    @property
    def labels(self) -> list[str]:
        """The labels of the first and last columns."""
        return [column.label for column in (*self.columns[:1], *self.columns[1:][-1:])]

    @property
    def has_unknown(self) -> bool:
        return any(column.values is None for column in self.columns)

    @property
    def has_marked(self) -> bool:
        return any(column.marked and column.values is not None for column in self.columns)

    @property
    def bars(self) -> list[Bar]:
        """The bars, with positions and heights as percentages of the ceiling."""
        scale, bars = 100 / self.ceiling, []
        for column in self.columns:
            total, pieces = 0, []
            for index, value in enumerate(column.values or ()):
                total += value
                if value:
                    top, height = round(100 - total * scale, 2), round(value * scale, 2)
                    pieces.append(Segment(index % MAX_SERIES, top, height))
            bars.append(Bar(column, total, pieces))
        return bars
