"""What a figure shows, apart from how it is drawn. This module does not import matplotlib."""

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
    style_order: list[str] = field(default_factory=list)  # so that a label keeps its style in every figure
    has_markers: bool = False
    has_bands: bool = True
    # For error rates: the y range stops at 0, and ignores this fraction of each line's start.
    burn_in_fraction: float | None = None


@dataclass
class RankDiagram:
    """A critical-difference diagram."""

    name: str
    caption: str
    average_ranks: dict[str, float]  # from the best
    cliques: list[tuple[int, int]]  # the first and last position of each group that a bar joins
    warning: str = ""  # may have several lines


type Chart = LineChart | RankDiagram
