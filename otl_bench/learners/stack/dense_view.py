"""The dense view of a row. Its statistics come from the sources and from earlier labelled target rows only."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.primitives import get_entry, get_row_bounds, is_label
from otl_bench._numeric.rows import Array, RowArrays, Rows, convert_to_dense, select_columns
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.layout import DenseColumns
from otl_bench.learners.stack.settings import MAX_Z_SCORE
from otl_bench.preprocessing.running import compute_moments

_MAX_FLOAT32 = 1e30


class DenseBatch(NamedTuple):
    """Both scaled forms are clipped, and end in a constant 1."""

    values: Array  # in single precision, from a fixed origin
    inverse_scales: Array  # of the target's columns so far
    source_scaled: Array  # by the sources' moments; 0 in a column that no source covers
    target_scaled: Array  # by the target's running moments


class DenseView(WritableArraysMixin):
    def __init__(self, columns: DenseColumns, n_features: int, sources: Sequence[Source]) -> None:
        self.indices, self.min_scales, self.is_unscaled = columns
        self.positions = np.full(n_features, -1, np.int32)
        self.positions[self.indices] = np.arange(len(self.indices))
        samples = [self._extract_values(source) for source in sources] or [np.empty((0, len(self.indices)))]
        pooled = np.concatenate(samples)
        self.source_means, self.source_inverse_scales = self._compute_scaling(pooled[:: len(pooled) // 4096 + 1])
        self.origins = np.where(self.source_inverse_scales > 0, self.source_means, np.nan)  # else the first target row
        self.means = np.zeros(len(self.indices))
        self.variances = np.zeros(len(self.indices))
        self.label_count = 0

    def scale_source(self, source: Source, by_itself: bool = False) -> Array:
        """Return the rows scaled by the pooled moments or by their own, and then a constant 1."""
        values = self._extract_values(source)
        means, inverse_scales = (
            self._compute_scaling(values) if by_itself else (self.source_means, self.source_inverse_scales)
        )
        scaled = np.nan_to_num((values - means) * inverse_scales).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
        return np.column_stack([scaled, np.ones(len(scaled))])

    def transform(self, rows: Rows, labels: Array) -> DenseBatch:
        shape = len(labels), len(self.indices)
        scaled = np.ones((2, shape[0], shape[1] + 1))
        batch = DenseBatch(np.empty(shape, np.float32), np.empty(shape, np.float32), *scaled)
        columns = self.positions, self.is_unscaled, self.min_scales, self.source_means, self.source_inverse_scales
        state = self.origins, self.means, self.variances, self.label_count
        self.label_count = _transform_rows(rows.arrays, rows.order, labels, *columns, *state, *batch)
        return batch

    def _extract_values(self, source: Source) -> Array:
        """A column that the source lacks is NaN."""
        values = convert_to_dense(select_columns(source.rows.copy_matrix(), self.indices))
        return values if source.columns is None else np.where(source.columns[self.indices], values, np.nan)

    def _compute_scaling(self, values: Array) -> tuple[Array, Array]:
        means, deviations = compute_moments(values)
        scales = np.maximum(deviations, self.min_scales) * ~np.isnan(values).all(axis=0)
        return means, np.divide(1, scales, out=np.zeros_like(scales), where=scales > 1e-300)


@compile_kernel
def _transform_rows(
    X: RowArrays,
    order: Array,
    labels: Array,
    positions: Array,
    is_unscaled: Array,
    min_scales: Array,
    source_means: Array,
    source_inverse_scales: Array,
    origins: Array,
    means: Array,
    variances: Array,
    label_count: int,
    values: Array,
    inverse_scales: Array,
    source_scaled: Array,
    target_scaled: Array,
) -> int:
    row = np.empty(len(means))
    for t in range(len(labels)):
        row[:] = 0
        start, stop = get_row_bounds(X, order[t])
        for position in range(start, stop):
            column, value = get_entry(X, order[t], position)
            if positions[column] >= 0:
                row[positions[column]] = value
        rate = 1 / (label_count + 1)  # a row counts in its own moments
        for j, value in enumerate(row):
            if is_unscaled[j]:  # the inverse of `write_features`
                value = math.sinh(value) * (abs(value) > 1e-90) if value else means[j]
            origin = value if math.isnan(origins[j]) else origins[j]
            gap = value - means[j]
            if variances[j] > 0 and label_count > 8:  # an outlier moves the moments as much as a large value does
                limit = 2 * MAX_Z_SCORE * math.sqrt(variances[j])
                gap = min(max(gap, -limit), limit)
            mean = means[j] + rate * gap
            variance = (1 - rate) * (variances[j] + rate * gap * gap)
            scale = max(math.sqrt(variance), min_scales[j])
            inverse_scale = 1 / scale if scale > max(1e-12 * abs(mean), 1 / _MAX_FLOAT32) else 0.0
            values[t, j] = min(max(value - origin, -_MAX_FLOAT32), _MAX_FLOAT32)
            inverse_scales[t, j] = inverse_scale
            target_scaled[t, j] = min(max((value - mean) * inverse_scale, -MAX_Z_SCORE), MAX_Z_SCORE)
            source_scaled[t, j] = min(
                max((value - source_means[j]) * source_inverse_scales[j], -MAX_Z_SCORE), MAX_Z_SCORE
            )
            if is_label(labels[t]):
                origins[j], means[j], variances[j] = origin, mean, variance
        label_count += is_label(labels[t])
    return label_count
