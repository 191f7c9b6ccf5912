"""The dense view of a row. Its statistics come from the sources and from earlier labelled target rows only."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free, compile_inline
from otl_bench._numeric.primitives import get_entry, get_row_bounds
from otl_bench._numeric.rows import Array, RowArrays, Rows, convert_to_dense, select_columns
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.sources import Source

_MAX_TEMPORAL_COLUMNS = 16
_MAX_TEMPORAL_CLASSES = 32  # a weight for each pair of classes is quadratic in their number
_PRIOR_COUNT = 10.0  # the weight of the sources' moments in the target's, in rows
MAX_Z_SCORE = 4.0
_MAX_TEMPORAL_Z_SCORE = 3.0
_TREND_RATE = 1 / 24  # of the exponential moving average


class DenseBatch(NamedTuple):
    source_scaled: Array  # by the sources' moments; 0 in a column that no source covers
    target_scaled: Array  # by the target's running moments, and then a constant 1
    # A constant 1; the leading measurements less their moving averages; less their values in the last labelled row;
    # as in target_scaled; and that row's label.
    temporal: Array
    source_logits: Array  # (rows, outputs, source models)


class DenseView(WritableArraysMixin):
    def __init__(
        self, columns: Array, min_scales: Array, n_features: int, n_classes: int, sources: Sequence[Source]
    ) -> None:
        self.columns = columns
        self.positions = np.full(n_features, -1, np.int32)
        self.positions[columns] = np.arange(len(columns))
        counts, means, variances = self._compute_moments(sources)
        scales = np.maximum(np.sqrt(variances), min_scales)
        varies = (counts > 0) & (scales > 1e-12 * abs(means))
        self.scaling = np.array([means, varies / np.where(varies, scales, 1), min_scales])
        prior_counts = _PRIOR_COUNT * (counts > 0)
        self.moments = np.array([prior_counts, means, prior_counts * variances])
        self.n_temporal = int(np.cumprod(min_scales[:_MAX_TEMPORAL_COLUMNS] != 1).sum())
        self.trends = np.zeros((5, self.n_temporal))  # count, moving average, last value, and two sums of squares
        self.last_label = np.zeros(count_outputs(n_classes) if n_classes <= _MAX_TEMPORAL_CLASSES else 0)
        self.source_weights = np.zeros((len(columns) + 1, count_outputs(n_classes), 0))  # see SourceModels

    def scale_source(self, source: Source) -> Array:
        """Return the rows scaled by the pooled moments, and then a constant 1."""
        scaled = (self._extract_values(source) - self.scaling[0]) * self.scaling[1] * self._get_coverage(source)
        return np.column_stack([scaled.clip(-MAX_Z_SCORE, MAX_Z_SCORE), np.ones(len(scaled))])

    def transform(self, rows: Rows, labels: Array) -> DenseBatch:
        n_rows = len(labels)
        n_weights, n_outputs, n_models = self.source_weights.shape
        outputs = (
            np.zeros((n_rows, n_weights - 1)),
            np.empty((n_rows, n_weights)),
            np.empty((n_rows, 1 + 3 * self.n_temporal + len(self.last_label))),
            np.empty((n_rows, n_outputs, n_models)),
        )
        state = self.scaling, self.source_weights, self.moments, self.trends, self.last_label
        _transform_rows(rows.arrays, rows.order, labels, self.positions, *state, *outputs)
        return DenseBatch(*outputs)

    def _extract_values(self, source: Source) -> Array:
        return convert_to_dense(select_columns(source.rows.copy_matrix(), self.columns))

    def _get_coverage(self, source: Source) -> Array:
        return np.ones(len(self.columns), bool) if source.columns is None else source.columns[self.columns]

    def _compute_moments(self, sources: Sequence[Source]) -> tuple[Array, Array, Array]:
        """Return each column's count, mean and variance over the source rows that cover it."""
        shape = len(sources), len(self.columns)
        counts, means, variances = np.zeros((3, *shape))
        for index, source in enumerate(sources):
            values = self._extract_values(source)
            counts[index] = len(values) * self._get_coverage(source)
            means[index] = values.mean(axis=0)
            variances[index] = values.var(axis=0)
        shares = counts / np.maximum(counts.sum(axis=0), 1)
        mean = (shares * means).sum(axis=0)
        return counts.sum(axis=0), mean, (shares * (variances + (means - mean) ** 2)).sum(axis=0)


@compile_inline
def _gather_columns(X: RowArrays, row: int, positions: Array, values: Array) -> None:
    start, stop = get_row_bounds(X, row)
    for p in range(start, stop):
        j, value = get_entry(X, row, p)
        if positions[j] >= 0:
            values[positions[j]] = value


@compile_inline
def _describe_changes(values: Array, is_labeled: bool, trends: Array, temporal: Array) -> None:
    n_columns = trends.shape[1]
    for j in range(n_columns):
        count = trends[0, j] + 1
        for kind in range(2):
            gap = values[j] - trends[1 + kind, j] if count > 1 else 0.0
            square_sum = trends[3 + kind, j] + gap * gap
            z_score = gap * math.sqrt(count / square_sum) if square_sum > 0 else 0.0
            temporal[1 + kind * n_columns + j] = min(max(z_score, -_MAX_TEMPORAL_Z_SCORE), _MAX_TEMPORAL_Z_SCORE)
            if is_labeled:
                trends[3 + kind, j] = square_sum
        if is_labeled:
            trends[0, j] = count
            trends[1, j] += (values[j] - trends[1, j]) * max(_TREND_RATE, 1 / count)
            trends[2, j] = values[j]


@compile_inline
def _standardize(values: Array, is_labeled: bool, scaling: Array, moments: Array, target_scaled: Array) -> None:
    """Overwrite `values` with their source-scaled form. A row counts in its own target moments."""
    for j in range(len(values)):
        value = values[j]
        count = moments[0, j] + 1  # Welford's update
        mean = moments[1, j] + (value - moments[1, j]) / count
        square_sum = moments[2, j] + (value - moments[1, j]) * (value - mean)
        scale = max(math.sqrt(square_sum / count), scaling[2, j])
        z_score = (value - mean) / scale if scale > 1e-12 * abs(mean) else 0.0
        target_scaled[j] = min(max(z_score, -MAX_Z_SCORE), MAX_Z_SCORE)
        values[j] = min(max((value - scaling[0, j]) * scaling[1, j], -MAX_Z_SCORE), MAX_Z_SCORE)
        if is_labeled:
            moments[0, j] = count
            moments[1, j] = mean
            moments[2, j] = square_sum
    target_scaled[len(values)] = 1


@compile_inline
def encode_label(label: int, output: int, n_outputs: int) -> float:
    """Return a past label as a score: ±1 of two classes, and otherwise 2 for its own class. No label is 0."""
    if n_outputs > 1:
        return 2.0 * (label == output)
    return 2.0 * label - 1 if label >= 0 else 0.0


@compile_allocation_free
def _transform_rows(
    X: RowArrays,
    order: Array,
    labels: Array,
    positions: Array,
    scaling: Array,
    source_weights: Array,
    moments: Array,
    trends: Array,
    last_label: Array,
    values: Array,
    target_scaled: Array,
    temporal: Array,
    source_logits: Array,
) -> None:
    n_columns, n_temporal = values.shape[1], trends.shape[1]
    for t in range(len(labels)):
        _gather_columns(X, order[t], positions, values[t])
        temporal[t, 0] = 1
        _describe_changes(values[t], labels[t] >= 0, trends, temporal[t])
        _standardize(values[t], labels[t] >= 0, scaling, moments, target_scaled[t])
        for j in range(n_temporal):
            temporal[t, 1 + 2 * n_temporal + j] = target_scaled[t, j]
        for k in range(len(last_label)):
            temporal[t, 1 + 3 * n_temporal + k] = last_label[k]
            if labels[t] >= 0:
                last_label[k] = encode_label(labels[t], k, len(last_label))
        for k in range(source_logits.shape[1]):
            for m in range(source_logits.shape[2]):
                logit = source_weights[n_columns, k, m]
                for j in range(n_columns):
                    logit += source_weights[j, k, m] * values[t, j]
                source_logits[t, k, m] = logit
