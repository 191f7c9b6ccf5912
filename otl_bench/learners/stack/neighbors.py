"""The neighbour base learner: each class's nearest recent row, and a kernel-weighted vote (Nadaraya-Watson)."""

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.base import Batch, Member, StackContext
from otl_bench.learners.stack.laplace import write_log_ratios
from otl_bench.learners.stack.settings import MAX_Z_SCORE, MIN_RELATIVE_DISTANCE, NeighborLearner
from otl_bench.learners.stack.source_models import DenseContext

_MAX_TABLE_COLUMNS = 64
_SQUARINGS = 6  # (1 + x / 64) ** 64 approximates exp(x), and is vectorised


def create_neighbor_members(learner: NeighborLearner, context: StackContext) -> list[Member]:
    members: list[Member] = [_TargetNeighborMember(learner, *item) for item in context.dense.items()]
    if context.sources:
        members += [_PooledNeighborMember(learner, *item) for item in context.dense.items()]
    return members


def count_distance_columns(context: DenseContext) -> int:
    return context.n_columns if context.is_embedding else min(context.n_columns, _MAX_TABLE_COLUMNS)


class _Window(WritableArraysMixin):
    """The latest labelled rows, in a ring buffer."""

    def __init__(self, learner: NeighborLearner, size: int, context: DenseContext) -> None:
        n_columns = count_distance_columns(context)
        self.n_classes, self.sharpness, self.recent_size = context.n_classes, learner.sharpness, learner.recent_size
        self.columns = np.zeros((n_columns, size), np.float32)
        self.labels = np.zeros(size, np.uint16)
        self.label_count = 0

    def run(self, X: Array, inverse_scales: Array, labels: Array) -> Array:
        """Return three scores: the vote, each class's nearest row, and its nearest recent row."""
        scores = np.empty((3, len(labels), count_outputs(self.n_classes)))
        state = self.columns, self.labels, self.label_count
        settings = self.n_classes, float(self.sharpness), self.recent_size
        self.label_count = _run_neighbors(X, inverse_scales, labels, *state, *settings, scores)
        return scores


class _TargetNeighborMember:
    def __init__(self, learner: NeighborLearner, view_name: str, context: DenseContext) -> None:
        self.view_name = view_name
        table_names = ["kernel vote", "nearest row", "nearest recent row"]
        self.score_names = ["embedding vote"] if context.is_embedding else table_names
        self.window = _Window(learner, learner.window_size, context)

    def run(self, batch: Batch) -> Array:
        dense = batch.dense[self.view_name]
        return self.window.run(dense.values, dense.inverse_scales, batch.labels)[: len(self.score_names)]


class _PooledNeighborMember:
    """Its window starts full of source rows, which target rows replace."""

    def __init__(self, learner: NeighborLearner, view_name: str, context: DenseContext) -> None:
        assert context.sources
        self.view_name = view_name
        self.score_names = ["pooled vote", "pooled nearest row"]
        self.window = _Window(learner, learner.window_size // 2 + 1, context)
        size = len(self.window.labels)
        self._run_window(context.sources.pooled_rows[-size:], context.sources.pooled_labels[-size:])

    def run(self, batch: Batch) -> Array:
        return self._run_window(batch.dense[self.view_name].source_scaled, batch.labels)[:2]

    def _run_window(self, X: Array, labels: Array) -> Array:
        return self.window.run(X.astype(np.float32), np.ones(X.shape, np.float32), labels)


@compile_vectorized_inline
def compute_distances(row: Array, inverse_scales: Array, window: Array, distances: Array) -> np.float32:
    """Write the L1 distances in standardized columns, and return their mean."""
    for i in range(len(distances)):
        distances[i] = 0
    for j in range(len(window)):
        value, inverse_scale, column = row[j], inverse_scales[j], window[j]
        for i in range(len(distances)):
            distances[i] += min(abs(column[i] - value) * inverse_scale, np.float32(2 * MAX_Z_SCORE))
    total = np.float32(1e-20)
    for i in range(len(distances)):
        total += distances[i]
    return total / np.float32(max(len(distances), 1))


@compile_vectorized_inline
def write_kernel_weights(distances: Array, mean: float, minimum: float, sharpness: float, weights: Array) -> None:
    """A weight is 1 at the distance `minimum`, and about exp(-sharpness) at `mean`."""
    slope = np.float32(sharpness / 2**_SQUARINGS / max(mean - minimum, 1e-6 * mean))
    for i in range(len(distances)):
        weight = max(np.float32(1) + slope * (minimum - distances[i]), np.float32(0.4))
        for _ in range(_SQUARINGS):
            weight *= weight
        weights[i] = weight


@compile_vectorized_inline
def _score_nearest_rows(distances: Array, mean_distance: float, closeness: Array, scores: Array) -> None:
    for k in range(len(distances)):
        closeness[k] = 1 / (distances[k] / mean_distance + MIN_RELATIVE_DISTANCE)
    write_log_ratios(closeness, scores)


@compile_vectorized
def _run_neighbors(
    X: Array,
    inverse_scales: Array,
    labels: Array,
    window: Array,
    window_labels: Array,
    label_count: int,
    n_classes: int,
    sharpness: float,
    recent_size: int,
    scores: Array,
) -> int:
    buffer, weight_buffer = np.zeros(len(window_labels), np.float32), np.zeros(len(window_labels), np.float32)
    nearest, votes = np.zeros(n_classes, np.float32), np.zeros(n_classes, np.float32)
    closeness = np.zeros(n_classes)
    for t, label in enumerate(labels):
        n_rows = min(label_count, len(window_labels))
        distances, weights = buffer[:n_rows], weight_buffer[:n_rows]
        mean = compute_distances(X[t], inverse_scales[t], window, distances)
        nearest[:] = 2 * mean  # also stands for a class that the window lacks
        for age in range(min(n_rows, recent_size)):
            i = (label_count - 1 - age) % len(window_labels)
            nearest[window_labels[i]] = min(nearest[window_labels[i]], distances[i])
        _score_nearest_rows(nearest, mean, closeness, scores[2, t])
        for i in range(n_rows):
            if distances[i] < nearest[window_labels[i]]:
                nearest[window_labels[i]] = distances[i]
        _score_nearest_rows(nearest, mean, closeness, scores[1, t])
        write_kernel_weights(distances, mean, nearest.min(), sharpness, weights)
        votes[:] = 1 / n_classes
        for i in range(n_rows):
            if weights[i] > 1e-3:
                votes[window_labels[i]] += weights[i]
        write_log_ratios(votes, scores[0, t])
        if label >= 0:
            slot = label_count % len(window_labels)
            for j in range(len(window)):
                window[j, slot] = X[t, j]
            window_labels[slot] = label
            label_count += 1
    return label_count
