"""What a figure shows, apart from how it is drawn. This module does not import matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

MAX_PANELS = 16
MAX_LINES_WITH_BANDS = 6  # more bands in one panel would hide the lines


class Line(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def from_samples(cls, x: np.ndarray, samples: np.ndarray) -> Self:
        """Summarise `samples`, which has a column for each value of `x`."""
        return cls(x, samples.mean(axis=0), samples.std(axis=0, ddof=1 if len(samples) > 1 else 0))


type Panels = dict[str, dict[str, Line]]  # by title, then by the line's label


@dataclass
class LineChart:
    name: str  # of its files
    caption: str
    x_label: str
    y_label: str
    panels: Panels
    warning: str = ""  # drawn on the figure, so that it travels with the file
    x_ticks: list[str] = field(default_factory=list)  # labels for x = 0, 1, …
    algorithms: list[str] = field(default_factory=list)  # the report's labels, if the lines are algorithms
    best_label: str | None = None  # of the line that is emphasised
    scatter_label: str | None = None  # of the line that is drawn as dots
    has_markers: bool = False
    has_bands: bool = True
    # For error rates: the y range stops at 0, and ignores this fraction of each line's start.
    burn_in_fraction: float | None = None
    x_values: Sequence[object] = ()  # what x = 0, 1, … stand for
    x_spans: list[tuple[int, int]] = field(default_factory=list)  # marked in every panel
    has_zero_line: bool = False

    def list_data_rows(self) -> list[Sequence[object]]:
        rows: list[Sequence[object]] = [("panel", "line", self.x_label, self.y_label, "deviation")]
        digits = 15 if self.scatter_label else 10  # labels may have a large offset
        for title, lines in self.panels.items():
            for label, line in lines.items():
                for x, *y in zip(*line, strict=True):
                    numbers = [f"{number:.{digits}g}" if np.isfinite(number) else "" for number in (x, *y)]
                    rows.append((title, label, self.x_values[x] if self.x_values else numbers[0], *numbers[1:]))
        return rows


@dataclass
class RankDiagram:
    """A critical-difference diagram."""

    name: str
    caption: str
    average_ranks: dict[str, float]  # from the best
    cliques: list[tuple[int, int]]  # the first and last position of each group that a bar joins
    warning: str = ""  # may have several lines

    def list_data_rows(self) -> list[Sequence[object]]:
        """`bars` has the numbers of the bars that cover the algorithm."""
        rows: list[Sequence[object]] = [("algorithm", "average rank", "bars")]
        for position, (label, rank) in enumerate(self.average_ranks.items()):
            bars = [str(number) for number, (first, last) in enumerate(self.cliques, 1) if first <= position <= last]
            rows.append((label, f"{rank:.10g}", " ".join(bars)))
        return rows


type Chart = LineChart | RankDiagram
