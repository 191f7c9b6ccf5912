"""Recursive least squares."""

import math
from typing import ClassVar

import numpy as np

from otl_bench._numeric.kalman import KalmanRegression
from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Rows, convert_to_dense
from otl_bench._utils.parameters import NonNegativeFloat, PositiveFloat
from otl_bench.learners.experts import Expert
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import Source, SourceColumns, Sources
from otl_bench.registry import SourceMode

_MAX_FEATURES = 4096
_BLOCK_ROWS = 1024  # made dense at a time


class _LeastSquaresExpert:
    """The model learns each label's difference from `origin`, which is the first label if it starts as NaN."""

    accepts_unlabeled = True

    def __init__(self, model: KalmanRegression, origin: float) -> None:
        self.model = model
        self.origin = origin

    def run(self, rows: Rows, labels: Array) -> Array:
        origins = np.full(len(rows), self.origin)
        if math.isnan(self.origin) and len(indices := np.flatnonzero(mark_labeled(labels))):
            self.origin = origins[indices[0] + 1 :] = float(labels[indices[0]])
        blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(rows), _BLOCK_ROWS)]
        scores = [self.model.run(_append_constant(rows[block]), labels[block] - self.origin) for block in blocks]
        return origins[:, None] + np.concatenate(scores)


def _append_constant(rows: Rows) -> Array:
    return np.column_stack([convert_to_dense(rows.copy_matrix()), np.ones(len(rows))])


class RLSRegressor(OnlineRegressor):
    """Recursive least squares, from the ridge regression of the pooled sources.

    Without process noise, its weights minimise the target's squared errors plus `alpha` times their squared distance
    from the initial ones. The intercept is one of them, and counts from the sources' mean label or the first label.

    Parameters
    ----------
    alpha : float, default=10.0
        The ridge penalty, on the sources and on the target.
    process_noise : float, default=1e-4
        The share of its prior variance, 1 / `alpha`, that a weight regains at each label, so as to follow drift.
    columns
        As in `PAIO`.

    Examples
    --------
    >>> RLSRegressor(alpha=1e-9).prequential([[0], [1], [2], [3]], [5, 7, 9, 11]).round(3)
    array([ 0.,  5.,  9., 11.])

    References
    ----------
    Haykin. Adaptive Filter Theory. 2014. Chapters 10 and 14.
    """

    config_name: ClassVar[str] = "RLS"
    source_mode: ClassVar[SourceMode] = "optional"
    alpha: PositiveFloat = 10.0
    process_noise: NonNegativeFloat = 1e-4
    columns: SourceColumns = None

    def check_size(self, n_features: int, n_classes: int, n_sources: int) -> None:
        if n_features > _MAX_FEATURES:
            raise ValueError(
                f"RLS takes at most {_MAX_FEATURES:,} columns, because its time and memory are quadratic in their "
                f"number; found {n_features:,}. PA and StackOTL take any number"
            )

    def build(self, sources: Sources | None) -> Expert:
        size = self.n_features_in_ + 1
        model = KalmanRegression(np.full(size, 1 / self.alpha), 1, self.process_noise, size)
        if sources is None:
            return _LeastSquaresExpert(model, math.nan)
        model.weights[0] = self._fit_ridge(sources.pooled)
        return _LeastSquaresExpert(model, self.initial_prediction_)

    def _fit_ridge(self, source: Source) -> Array:
        gram, products = self.alpha * np.eye(self.n_features_in_ + 1), np.zeros(self.n_features_in_ + 1)
        for start in range(0, len(source.labels), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            X = _append_constant(source.rows[block])
            weighted = X.T * source.weights[block]
            gram += weighted @ X
            products += weighted @ (source.labels[block] - self.initial_prediction_)
        return np.linalg.lstsq(gram, products)[0]
