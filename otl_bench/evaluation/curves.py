"""Error rates along a stream, and those of two trivial predictors. All rates are percentages."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

_POINT_COUNT = 60
_WINDOWS_PER_STREAM = 20
_MIN_WINDOW_SIZE = 20


class CurveGrid(NamedTuple):
    """The row counts at which the curves of a stream are sampled."""

    cumulative_rows: np.ndarray
    window_rows: np.ndarray  # each window ends at this row
    window_size: int


@lru_cache(maxsize=256)
def build_curve_grid(n_rows: int) -> CurveGrid:
    window_size = min(max(n_rows // _WINDOWS_PER_STREAM, _MIN_WINDOW_SIZE), n_rows)
    cumulative_rows = np.ceil(np.linspace(0, n_rows, _POINT_COUNT + 1)[1:])
    window_rows = np.ceil(np.linspace(window_size, n_rows, _POINT_COUNT))
    return CurveGrid(cumulative_rows.astype(int), window_rows.astype(int), window_size)


def compute_error_curves(is_mistake: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cumulative and the sliding-window error rates at the points of `build_curve_grid`."""
    grid = build_curve_grid(len(is_mistake))
    count_before = is_mistake.nonzero()[0].searchsorted
    window_mistakes = count_before(grid.window_rows) - count_before(grid.window_rows - grid.window_size)
    return 100 * count_before(grid.cumulative_rows) / grid.cumulative_rows, 100 * window_mistakes / grid.window_size


def compute_majority_rate(y_true: np.ndarray) -> float:
    """Return the error rate of always predicting the stream's most frequent class."""
    return float(100 * (len(y_true) - np.bincount(y_true).max()) / len(y_true))


def compute_no_change_rate(
    y_true: np.ndarray, n_classes: int, label_delay: int = 0, is_labeled: np.ndarray | None = None
) -> float:
    """Return the error rate of predicting the latest label that has arrived."""
    n_rows = len(y_true)
    indices = np.arange(n_rows)
    if is_labeled is not None:
        indices = np.maximum.accumulate(np.where(is_labeled, indices, -1))
    known_indices = np.full(n_rows, -1)
    lag = min(label_delay + 1, n_rows)
    known_indices[lag:] = indices[: n_rows - lag]
    initial_class = n_classes - 1  # as the learner NoChange predicts
    y_pred = np.where(known_indices < 0, initial_class, y_true[known_indices])
    return float(100 * np.count_nonzero(y_pred != y_true) / n_rows)
