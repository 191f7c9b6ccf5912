"""The error along a stream: the mistakes or their cost for each 100 rows, or the RMSE."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from otl_bench.schema.label_types import CATEGORICAL, LabelType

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


def compute_error_curves(losses: np.ndarray, label_type: LabelType = CATEGORICAL) -> tuple[np.ndarray, np.ndarray]:
    """Return the cumulative and the sliding-window errors at the points of `build_curve_grid`."""
    grid = build_curve_grid(len(losses))
    totals = np.cumulative_sum(losses, include_initial=True)
    window_totals = totals[grid.window_rows] - totals[grid.window_rows - grid.window_size]
    cumulative = label_type.convert_to_error(totals[grid.cumulative_rows], grid.cumulative_rows)
    return cumulative, label_type.convert_to_error(window_totals, grid.window_size)
