"""A function under a linear kernel: one weight for each feature and output."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from otl_bench._numeric.jit import INLINE_OPTIONS, compile_allocation_free
from otl_bench._numeric.primitives import (
    add_scaled_row,
    compute_dot_products,
    compute_pa_step,
    get_entry,
    get_label,
    get_row_bounds,
    prefetch,
)
from otl_bench._numeric.rows import Array, RowArrays, Rows
from otl_bench._numeric.state import WritableArraysMixin

_CACHED_WEIGHTS = 2**18  # a larger array exceeds the L2 cache, and prefetching pays off
_PREFETCH_DISTANCE = 64

type View = tuple[Array | None, float]  # a feature mask (None for all features), and the factor on its kernel


class LinearFunction(WritableArraysMixin):
    def __init__(self, n_features: int, n_outputs: int, views: Sequence[View]) -> None:
        self.weights = np.zeros((n_features, n_outputs))
        self.gains: Array | None = None  # a weighted sum of linear kernels is a factor on each feature
        if len(views) > 1 or views[0][0] is not None or views[0][1] != 1:
            self.gains = np.zeros(n_features)
            for mask, factor in views:
                self.gains += factor if mask is None else factor * mask

    def initialize_from(self, other: LinearFunction, factor: float) -> None:
        np.multiply(factor, other.weights, out=self.weights)

    def add_rows(self, rows: Rows, steps: Array) -> None:
        _add_rows(rows.arrays, rows.order, steps, self.weights, self.gains)

    def score(self, rows: Rows) -> Array:
        scores = np.empty((len(rows.order), self.weights.shape[1]))
        _compute_scores(rows.arrays, rows.order, self.weights, scores)
        return scores

    def run_pa_epoch(self, rows: Rows, labels: Array, C: float, epsilon: float) -> tuple[Array, Array]:
        shape = len(rows.order), self.weights.shape[1]
        scores = np.empty(shape)
        steps = np.zeros(shape)
        _run_pa_epoch(rows.arrays, rows.order, labels, self.weights, self.gains, C, epsilon, scores, steps)
        return scores, steps


def concatenate_functions(functions: Sequence[LinearFunction]) -> LinearFunction:
    """Return one function with the outputs of all, which reads adjacent memory for each feature."""
    n_features = len(functions[0].weights)
    concatenated = LinearFunction(n_features, sum(function.weights.shape[1] for function in functions), [(None, 1.0)])
    np.concatenate([function.weights for function in functions], axis=1, out=concatenated.weights)
    return concatenated


class FusedLinearExperts(WritableArraysMixin):
    """Frozen linear functions and a PA learner that starts from 0, with their scores concatenated in that order.

    They share one weight array, so a feature of a sparse row costs one cache miss rather than one for each function.
    """

    accepts_unlabeled = True

    def __init__(self, frozen_functions: Sequence[LinearFunction], C: float) -> None:
        n_features, self.n_outputs = frozen_functions[0].weights.shape
        zero_function = LinearFunction(n_features, self.n_outputs, [(None, 1.0)])
        self.weights = concatenate_functions([*frozen_functions, zero_function]).weights
        self.C = float(C)

    def run(self, rows: Rows, labels: Array) -> Array:
        scores = np.empty((len(rows.order), self.weights.shape[1]))
        steps = np.zeros((len(rows.order), self.n_outputs))
        _run_pa_epoch(rows.arrays, rows.order, labels, self.weights, None, self.C, 0.0, scores, steps)
        return scores


def _prefetch_upcoming_weight(X: RowArrays, position: int, weights: Array, column: int) -> None:
    """Prefetch the weight of a value that is stored some way past `position`. For compiled code only."""


@overload(_prefetch_upcoming_weight, jit_options=INLINE_OPTIONS, strict=False)
def _implement_prefetch(X: Any, position: Any, weights: Any, column: Any) -> Any:
    if isinstance(X, types.Array):
        return lambda X, position, weights, column: None  # the hardware prefetches for dense rows

    def prefetch_for_sparse_row(X: Any, position: Any, weights: Any, column: Any) -> None:
        upcoming = position + np.uintp(_PREFETCH_DISTANCE)
        prefetch(weights, (np.intp(X[1][upcoming if upcoming < np.uintp(len(X[1])) else position]), column))

    return prefetch_for_sparse_row


@compile_allocation_free
def _compute_scores(X: RowArrays, order: Array, weights: Array, scores: Array) -> None:
    for t in range(len(order)):
        compute_dot_products(X, order[t], weights, scores, t)


@compile_allocation_free
def _add_rows(X: RowArrays, order: Array, steps: Array, weights: Array, gains: Array | None) -> None:
    for t in range(len(order)):
        for k in range(weights.shape[1]):
            if steps[t, k] != 0:
                add_scaled_row(X, order[t], weights, k, steps[t, k], gains)


@compile_allocation_free
def _run_pa_epoch(
    X: RowArrays, order: Array, labels: Array, weights: Array, gains: Array | None, C: float, epsilon: float,
    scores: Array, steps: Array,
) -> None:  # fmt: skip
    """PA updates the last columns of `weights`, one for each column of `steps`. Any earlier ones are only scored."""
    last = weights.shape[1] - 1
    n_frozen = weights.shape[1] - steps.shape[1]
    pa_scores = scores[:, n_frozen:]
    other_scores = scores[:, :last]
    exceeds_cache = weights.size > _CACHED_WEIGHTS
    for t in range(len(order)):
        row = order[t]
        score = self_kernel = 0.0
        start, stop = get_row_bounds(X, row)
        for position in range(start, stop):  # two independent sums take the time of one
            if exceeds_cache:
                _prefetch_upcoming_weight(X, position, weights, last)
            feature, value = get_entry(X, row, position)
            score += weights[feature, np.uintp(last)] * value
            self_kernel += value * (value if gains is None else value * gains[feature])
        scores[t, last] = score
        if last:
            compute_dot_products(X, row, weights, other_scores, t)
        if compute_pa_step(pa_scores, t, get_label(labels, t), self_kernel, C, epsilon, steps):
            for k in range(steps.shape[1]):
                if steps[t, k] != 0:
                    add_scaled_row(X, row, weights, n_frozen + k, steps[t, k], gains)
