"""The neighbour base learner: a kernel-weighted vote (Nadaraya-Watson) of recent rows."""

import math
from typing import ClassVar

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.learners.stack.base import EMBEDDING_VIEW, TABLE_VIEW, BaseLearner, Batch, DenseContext, StackContext
from otl_bench.learners.stack.meta import MetaFeature
from otl_bench.learners.stack.source_selection import adjust_to_skill, compute_difficulty

_MAX_TABLE_COLUMNS = 64
_LANES = 8
_MAX_VECTORIZED_CLASSES = 4  # a vectorised pass for each class is then faster than one scalar pass
_SQUARINGS = 6  # (1 + x / 64) ** 64 approximates exp(x), and is vectorised


class NeighborLearner(BaseLearner):
    """A vote of the most recent target rows, each weighted by a Gaussian kernel whose bandwidth adapts to the data.

    A table with sources gets a second vote, in the sources' scale. Its window is twice as large and starts full of
    source rows, and its kernel is twice as sharp.

    Parameters
    ----------
    sharpness : float
        A row's weight is about exp(-sharpness * its squared distance / the mean squared distance).
    window_size : int
        The number of target rows that are retained; for embeddings, four times as many.
    """

    name: ClassVar[str] = "neighbors"
    sharpness: PositiveFloat = 16.0
    window_size: PositiveInt = 512

    def create_members(self, context: StackContext) -> list[_NeighborMember]:
        members = []
        if table := context.dense.get(TABLE_VIEW):
            feature = MetaFeature(0.14, 0.04, warmup=2)
            members.append(_NeighborMember(table, feature, self.window_size, self.sharpness))
            if context.sources:
                feature = MetaFeature(0.19 * compute_difficulty(table.skill) ** -0.8, 0.03, warmup=3)
                members.append(_PooledNeighborMember(table, feature, 2 * self.window_size, 2 * self.sharpness))
        if embedding := context.dense.get(EMBEDDING_VIEW):
            feature = adjust_to_skill(MetaFeature(1.8, 1.5, warmup=52, initial_square=0.0), embedding.skill)
            members.append(_NeighborMember(embedding, feature, 4 * self.window_size, self.sharpness))
        return members


class _NeighborMember(WritableArraysMixin):
    prior_weight = 1.0  # of a vote that is split by the class frequencies

    def __init__(self, context: DenseContext, feature: MetaFeature, window_size: int, sharpness: float) -> None:
        self.view_name = context.name
        self.features = [feature]
        is_embedding = context.name == EMBEDDING_VIEW
        self.n_columns = context.n_columns if is_embedding else min(context.n_columns, _MAX_TABLE_COLUMNS)
        self.settings = self.n_columns, float(sharpness), self.prior_weight, is_embedding
        self.window = np.zeros((self.n_columns + self.n_columns % 2, window_size), np.float32)
        self.window_labels = np.zeros(window_size, np.int32)
        self.class_counts = np.zeros(context.n_classes)

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        state = self.window, self.window_labels, self.class_counts
        _run_vote(self._get_rows(batch), batch.labels, *state, *self.settings, batch.scores, first_feature)

    def _get_rows(self, batch: Batch) -> Array:
        return batch.dense[self.view_name].target_scaled


class _PooledNeighborMember(_NeighborMember):
    prior_weight = 0.2

    def __init__(self, context: DenseContext, feature: MetaFeature, window_size: int, sharpness: float) -> None:
        super().__init__(context, feature, window_size, sharpness)
        X, labels = context.source_models.pooled
        indices = np.linspace(0, len(labels) - 1, min(len(labels), window_size)).astype(np.intp)
        self.window[: self.n_columns, : len(indices)] = X[indices, : self.n_columns].T
        self.window_labels[: len(indices)] = labels[indices]
        self.class_counts += np.bincount(labels[indices], minlength=context.n_classes)

    def _get_rows(self, batch: Batch) -> Array:
        return batch.dense[self.view_name].source_scaled


@compile_vectorized_inline
def _compute_kernel_weights(
    row: Array, window: Array, n_rows: int, sharpness: float, is_embedding: bool, weights: Array
) -> None:
    """The weight is 1 at the mean distance for embeddings, and otherwise at the distance of the nearest row."""
    for i in range(n_rows):
        weights[i] = 0
    for j in range(0, len(window), 2):
        first, second = row[j], row[j + 1]
        first_column, second_column = window[j], window[j + 1]
        for i in range(n_rows):
            weights[i] += (first_column[i] - first) ** 2 + (second_column[i] - second) ** 2
    total, nearest_bits = np.float32(1e-20), np.int32(0x7F000000)
    for i in range(n_rows):
        total += weights[i]
        nearest_bits = min(nearest_bits, np.float32(weights[i]).view(np.int32))  # an integer minimum is vectorised
    mean = total / np.float32(max(n_rows, 1))
    reference = mean if is_embedding else np.int32(nearest_bits).view(np.float32)
    slope = np.float32(sharpness / 2**_SQUARINGS) / mean
    for i in range(n_rows):
        weight = min(max(np.float32(1) + slope * (reference - weights[i]), np.float32(0.4)), np.float32(2))
        for _ in range(_SQUARINGS):
            weight *= weight
        weights[i] = weight


@compile_vectorized_inline
def _add_votes(weights: Array, labels: Array, n_rows: int, votes: Array) -> None:
    if len(votes) > _MAX_VECTORIZED_CLASSES:
        for i in range(n_rows):
            votes[np.uintp(np.uint32(labels[i])), np.uintp(i & (_LANES - 1))] += weights[i]
        return
    for k in range(len(votes)):
        total = 0.0
        for i in range(n_rows):
            total += weights[i] * np.float32(labels[i] == np.int32(k))
        votes[k, 0] += total


@compile_vectorized
def _run_vote(
    X: Array,
    labels: Array,
    window: Array,
    window_labels: Array,
    class_counts: Array,
    n_columns: int,
    sharpness: float,
    prior_weight: float,
    is_embedding: bool,
    scores: Array,
    feature: int,
) -> None:
    window_size, n_classes = window.shape[1], len(class_counts)
    buffer = np.zeros(window_size + len(window), np.float32)
    weights, row = buffer[:window_size], buffer[window_size:]
    votes = np.zeros((n_classes, _LANES))  # separate sums, so that consecutive rows of a class do not wait
    n_labeled = 0
    for count in class_counts:
        n_labeled += int(count)
    for t in range(len(X)):
        square_sum = 1e-24
        for j in range(n_columns):
            square_sum += X[t, j] * X[t, j]
        scale = 1 / math.sqrt(square_sum) if is_embedding else 1.0  # embeddings are compared by direction
        for j in range(n_columns):
            row[j] = scale * X[t, j]
        n_rows = min(n_labeled, window_size)
        _compute_kernel_weights(row, window, n_rows, sharpness, is_embedding, weights)
        for k in range(n_classes):
            for lane in range(_LANES):
                votes[k, lane] = prior_weight * (class_counts[k] + 1) / (n_labeled + n_classes) / _LANES
        _add_votes(weights, window_labels, n_rows, votes)
        for k in range(n_classes):
            total = 0.0
            for lane in range(_LANES):
                total += votes[k, lane]
            if n_classes > 2:
                scores[t, k, feature] = math.log(total)
            else:
                scores[t, 0, feature] += (2 * k - 1) * math.log(total)
        if labels[t] >= 0:
            slot = n_labeled % window_size
            for j in range(n_columns):
                window[j, slot] = row[j]
            window_labels[slot] = labels[t]
            class_counts[labels[t]] += 1
            n_labeled += 1
