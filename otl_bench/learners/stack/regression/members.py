"""The regressor's base learners. Each learns the labels and, with sources, the residuals of their vote."""

import math
from dataclasses import dataclass

import numpy as np

from otl_bench._numeric.jit import compile_vectorized
from otl_bench._numeric.primitives import mark_labeled
from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.base import SPARSE_VIEW, TABLE_VIEW
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.neighbors import compute_distances, count_distance_columns, write_kernel_weights
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.regression.sparse import DiagonalRegression, SparseView
from otl_bench.learners.stack.settings import NeighborLearner, TreeLearner
from otl_bench.learners.stack.source_models import DenseContext
from otl_bench.learners.stack.trees import GrowingForest


@dataclass(slots=True)
class RegressionBatch:
    """Consecutive events. The labels and the targets are NaN where a row is only predicted."""

    rows: Rows
    labels: Array
    means: Array  # of the labels before each event
    votes: Array  # the sources' predictions or, without sources, those means
    targets: Array  # a column of differences from the means and, with sources, one of those from the votes
    dense: dict[str, DenseBatch]
    error_scales: Array  # how large the errors near each row have been, relative to all


def create_forest(n_columns: int, target_name: str) -> GrowingForest:
    return GrowingForest(
        TreeLearner(n_trees=settings.TREE_COUNT, n_candidates=settings.CANDIDATE_COUNT),
        n_columns,
        0,
        settings.FOREST_GROWTH,
        settings.LEAF_SIZES[target_name],
    )


class DenseMember:
    """A linear model, a kernel-weighted mean of the latest rows and, in a table, a forest."""

    def __init__(self, view_name: str, context: DenseContext, target_names: list[str]) -> None:
        self.view_name = view_name
        kinds = ["linear", "neighbors", "forest"] if view_name == TABLE_VIEW else ["linear", "neighbors"]
        self.score_names = [f"{name} {kind}" for kind in kinds for name in target_names]
        self.linear = context.create_regression(
            settings.LINEAR_VARIANCE, settings.LINEAR_PROCESS_NOISE, len(target_names)
        )
        self.window = _Window(count_distance_columns(context), len(target_names) + 2)
        n_columns = min(context.n_columns, MAX_SELECTED_COLUMNS)
        self.forests = [create_forest(n_columns, name) for name in target_names if view_name == TABLE_VIEW]
        self.error_sum = self.label_count = 0.0

    def run(self, batch: RegressionBatch) -> Array:
        dense, targets = batch.dense[self.view_name], batch.targets
        linear = self.linear.run(dense.target_scaled, targets)
        errors = abs(targets[:, -1])
        smoothed = self.window.run(dense, np.column_stack([targets, errors, np.ones(len(errors))]))
        batch.error_scales = self._compare_errors(errors, *smoothed[:, -2:].T)
        scores = [*linear.T, *smoothed[:, :-2].T]
        X = np.ascontiguousarray(dense.values[:, :MAX_SELECTED_COLUMNS])
        for forest, offsets, column in zip(self.forests, settings.LINEAR_SHARE * linear.T, targets.T, strict=False):
            scores.append(offsets + forest.run(X, column - offsets)[0].ravel())
        return np.array(scores)

    def _compare_errors(self, errors: Array, near_errors: Array, near_weights: Array) -> Array:
        """Return the ratio of the neighbours' errors to all, shrunk towards 1 as far as there are few neighbours."""
        sums = np.cumsum(np.append(self.error_sum, np.nan_to_num(errors)))
        counts = np.cumsum(np.append(self.label_count, mark_labeled(errors)))
        self.error_sum, self.label_count = float(sums[-1]), float(counts[-1])
        ratios = np.divide(near_errors * counts[:-1], sums[:-1], out=near_weights.copy(), where=sums[:-1] > 0)
        return np.maximum(ratios + 1 - near_weights, settings.MIN_ERROR_SCALE)


class SparseMember:
    def __init__(self, view: SparseView, n_features: int, target_names: list[str]) -> None:
        self.view_name = SPARSE_VIEW
        self.score_names = [f"{name} sparse" for name in target_names]
        self.view = view
        self.model = DiagonalRegression(n_features, len(target_names))

    def run(self, batch: RegressionBatch) -> Array:
        return self.model.run(self.view.transform(batch.rows), batch.targets).T


class _Window(WritableArraysMixin):
    """The latest labelled rows and their values, in a ring buffer."""

    def __init__(self, n_columns: int, n_values: int) -> None:
        self.columns = np.zeros((n_columns, NeighborLearner.window_size), np.float32)
        self.values = np.zeros((n_values, NeighborLearner.window_size))
        self.label_count = 0

    def run(self, dense: DenseBatch, values: Array) -> Array:
        """Return the weighted means of the earlier rows' values, and of one row of zeros."""
        means = np.zeros(values.shape)
        state = self.columns, self.values, self.label_count
        self.label_count = _run_window(
            dense.values, dense.inverse_scales, values, *state, NeighborLearner.sharpness, means
        )
        return means


@compile_vectorized
def _run_window(
    X: Array, inverse_scales: Array, values: Array, window: Array, window_values: Array, label_count: int,
    sharpness: float, means: Array,
) -> int:  # fmt: skip
    size = window.shape[1]
    buffer, weight_buffer = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for t in range(len(values)):
        n_rows = min(label_count, size)
        distances, weights = buffer[:n_rows], weight_buffer[:n_rows]
        mean_distance = compute_distances(X[t], inverse_scales[t], window, distances)
        write_kernel_weights(distances, mean_distance, distances.min() if n_rows else mean_distance, sharpness, weights)
        total_weight = 1.0
        for i in range(n_rows):
            total_weight += weights[i]
        for k in range(len(window_values)):
            total = 0.0
            for i in range(n_rows):
                total += weights[i] * window_values[k, i]
            means[t, k] = total / total_weight
        if not math.isnan(values[t, 0]):
            window[:, label_count % size] = X[t, : len(window)]
            window_values[:, label_count % size] = values[t]
            label_count += 1
    return label_count
