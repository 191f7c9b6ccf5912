"""AROW with a diagonal covariance, one-versus-rest."""

from typing import ClassVar

import numpy as np

from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.primitives import UNLABELED, get_entry, get_label, get_row_bounds
from otl_bench._numeric.rows import Array, RowArrays, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, Seed
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode


class DiagonalGaussian(WritableArraysMixin):
    """An expert with a mean and a variance for each weight.

    `r` is the noise variance of a label, and `precision_scale` scales the precision that an update adds.
    """

    accepts_unlabeled = True

    def __init__(self, variances: Array, n_outputs: int, r: float, precision_scale: float = 1.0) -> None:
        self.moments = np.zeros((len(variances), 2 * n_outputs))
        self.moments[:, 1::2] = variances[:, None]
        self.r = float(r)
        self.precision_scale = float(precision_scale)

    @property
    def means(self) -> Array:
        """The mean weights, of shape (n_features, n_outputs)."""
        return self.moments[:, ::2]

    def run(self, rows: Rows, labels: Array) -> Array:
        scores = np.empty((len(rows.order), self.moments.shape[1] // 2))
        _run_arow_epoch(rows.arrays, rows.order, labels, self.moments, self.r, self.precision_scale / self.r, scores)
        return scores


class AROW(OnlineClassifier):
    """Adaptive regularisation of weight vectors, with a diagonal covariance.

    `fit` is one epoch over the source rows, and the variances carry over to the target.

    Parameters
    ----------
    r : float, default=1.0
        The regularisation parameter. A larger value gives smaller steps.
    shuffle, random_state
        As in `PAIO`.

    Examples
    --------
    >>> AROW().prequential([[1, 0], [0, 1], [0, 2]], [1, -1, -1])
    array([ 1,  1, -1])

    References
    ----------
    Crammer, Kulesza and Dredze. Adaptive Regularization of Weight Vectors. NIPS, 2009.
    """

    config_name: ClassVar[str] = "AROW"
    source_mode: ClassVar[SourceMode] = "pretrain"
    r: PositiveFloat = 1.0
    shuffle: bool = True
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        expert = DiagonalGaussian(np.ones(self.n_features_in_), self.n_outputs_, self.r)
        if sources:
            expert.run(*sources.pooled.resample_rows(self.shuffle, self.random_state))
        return expert


# In these helpers, `moments` has a weight's mean in `mean_column`, and its variance in the next column.


@compile_inline
def compute_score_moments(X: RowArrays, row: int, moments: Array, mean_column: int) -> tuple[float, float]:
    """Return the mean and the variance of a row's score."""
    mean = variance = moments.dtype.type(0)
    start, stop = get_row_bounds(X, row)
    for position in range(start, stop):
        feature, value = get_entry(X, row, position)
        mean += moments[feature, np.uintp(mean_column)] * value
        variance += moments[feature, np.uintp(mean_column + 1)] * value * value
    return mean, variance


@compile_inline
def compute_step_size(mean: float, variance: float, label: int, output: int, n_outputs: int) -> float:
    """Return the step of one output, which is 0 at a margin of 1 or more. `variance` includes the noise."""
    sign = 1.0 if label == (1 if n_outputs == 1 else output) else -1.0
    return (sign - mean) / variance if sign * mean < 1 else 0.0


@compile_inline
def update_posterior(X: RowArrays, row: int, moments: Array, mean_column: int, step: float, precision: float) -> None:
    real = moments.dtype.type  # single precision is faster if no operand widens it
    start, stop = get_row_bounds(X, row)
    for position in range(start, stop if step else start):
        feature, value = get_entry(X, row, position)
        variance = moments[feature, np.uintp(mean_column + 1)]
        moments[feature, np.uintp(mean_column)] += real(step) * value * variance
        moments[feature, np.uintp(mean_column + 1)] = variance / (real(1) + real(precision) * value * value * variance)


@compile_kernel
def _run_arow_epoch(
    X: RowArrays, order: Array, labels: Array, moments: Array, r: float, precision: float, scores: Array
) -> None:
    n_outputs = scores.shape[1]
    for t in range(len(order)):
        label = get_label(labels, t)
        for k in range(n_outputs):
            mean, variance = compute_score_moments(X, order[t], moments, 2 * k)
            scores[t, k] = mean
            if label != UNLABELED:
                step = compute_step_size(mean, variance + r, label, k, n_outputs)
                update_posterior(X, order[t], moments, 2 * k, step, precision)
