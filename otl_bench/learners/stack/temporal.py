"""The base learners of ordered streams: past labels, and changes in the features."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.primitives import UNLABELED, is_label
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.base import TABLE_VIEW, Batch, Member, StackContext
from otl_bench.learners.stack.laplace import KalmanLogistic
from otl_bench.learners.stack.settings import (
    MAX_Z_SCORE,
    TRACKING_VARIANCE,
    TREND_RATE,
    LabelHistoryLearner,
    TrackingLearner,
)
from otl_bench.learners.stack.source_models import DenseContext

_MAX_TRACKED_COLUMNS = 16
_MAX_TRACKED_CLASSES = 32  # a weight for each pair of classes is quadratic in their number


def create_label_history_members(learner: LabelHistoryLearner, context: StackContext) -> list[Member]:
    return [_LabelHistoryMember(learner, context)]


def create_tracking_members(learner: TrackingLearner, context: StackContext) -> list[Member]:
    table = context.dense.get(TABLE_VIEW)
    n_columns = count_tracked_columns(table) if table else 0
    return [_TrackingMember(learner, n_columns, context.n_classes)] if n_columns else []


def count_tracked_columns(table: DenseContext) -> int:
    """They are the leading measurements of the table view."""
    return int(np.cumprod(table.view.min_scales[:_MAX_TRACKED_COLUMNS] != 1).sum())


class FeatureChanges(WritableArraysMixin):
    def __init__(self, n_columns: int) -> None:
        self.references = np.zeros((2, n_columns))  # each column's moving average, and its last value
        self.square_sums = np.zeros((2, n_columns))  # of the differences from those
        self.label_count = 0

    def run(self, X: Array, labels: Array) -> Array:
        """Return each event's differences from both references, in the shape (events, 2, columns)."""
        changes = np.empty((len(labels), *self.references.shape))
        self.label_count = _describe_changes(X, labels, self.references, self.square_sums, self.label_count, changes)
        return changes


class _LabelHistoryMember(WritableArraysMixin):
    def __init__(self, learner: LabelHistoryLearner, context: StackContext) -> None:
        has_table = TABLE_VIEW in context.dense
        n_lags = learner.n_lags if has_table else 1
        self.view_name = ""
        self.score_names = ["intercept" if has_table else "text intercept", "last label"]
        self.score_names += ["older label"] * (n_lags - 1)
        self.n_outputs = count_outputs(context.n_classes)
        self.past_labels = np.full(n_lags, UNLABELED)

    def run(self, batch: Batch) -> Array:
        scores = np.empty((len(self.score_names), len(batch.labels), self.n_outputs), np.float32)
        scores[0] = 1
        _write_lags(batch.labels, self.past_labels, scores[1:])
        return scores


class _TrackingMember(WritableArraysMixin):
    def __init__(self, learner: TrackingLearner, n_columns: int, n_classes: int) -> None:
        self.view_name = ""
        self.score_names = ["detrended", "transition"]
        self.past_labels = np.full(1, UNLABELED)
        self.n_label_columns = count_outputs(n_classes) if n_classes <= _MAX_TRACKED_CLASSES else 0
        sizes = 1 + n_columns, 1 + 3 * n_columns + self.n_label_columns  # the first reads a prefix of the inputs
        self.models = [
            KalmanLogistic(np.full(size, TRACKING_VARIANCE), n_classes, noise, size)
            for size, noise in zip(
                sizes, (learner.detrended_process_noise, learner.transition_process_noise), strict=True
            )
        ]
        self.changes = FeatureChanges(n_columns)

    def run(self, batch: Batch) -> Array:
        dense = batch.dense[TABLE_VIEW]
        changes = self.changes.run(dense.values, batch.labels)
        last_labels = np.empty((1, len(changes), self.n_label_columns), np.float32)
        _write_lags(batch.labels, self.past_labels, last_labels)
        constant, levels = dense.target_scaled[:, -1:], dense.target_scaled[:, : changes.shape[2]]
        X = np.concatenate([constant, changes.reshape(len(changes), -1), levels, last_labels[0]], axis=1)
        return np.array([model.run(X, batch.labels, batch.history.row_weights) for model in self.models])


@compile_allocation_free
def _write_lags(labels: Array, past_labels: Array, scores: Array) -> None:
    """Write the labels before each event, the latest first, as scores (lags, events, outputs) whose margin is 2."""
    n_outputs = scores.shape[2]
    for t, label in enumerate(labels):
        for lag, past_label in enumerate(past_labels):
            for k in range(n_outputs):
                scores[lag, t, k] = 2 * (past_label == k) if n_outputs > 1 else (past_label == 1) - (past_label == 0)
        if label >= 0:
            for lag in range(len(past_labels) - 1, 0, -1):
                past_labels[lag] = past_labels[lag - 1]
            past_labels[0] = label


@compile_allocation_free
def _describe_changes(
    X: Array, labels: Array, references: Array, square_sums: Array, label_count: int, changes: Array
) -> int:
    """Write each row's differences from both references, in units of their root mean square."""
    for t, label in enumerate(labels):
        for kind, rate in enumerate((max(TREND_RATE, 1 / (label_count + 1)), 1.0)):
            for j in range(references.shape[1]):
                gap = X[t, j] - references[kind, j] if label_count else 0.0
                square_sum = square_sums[kind, j] + gap * gap
                z_score = gap * math.sqrt((label_count + 1) / square_sum) if square_sum > 0 else 0.0
                changes[t, kind, j] = min(max(z_score, -MAX_Z_SCORE), MAX_Z_SCORE)
                if is_label(label):
                    square_sums[kind, j] = square_sum
                    references[kind, j] += rate * (X[t, j] - references[kind, j])
        label_count += is_label(label)
    return label_count
