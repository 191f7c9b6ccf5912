"""The compiled loops that turn a table's numbers and indicators into features."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free, compile_inline
from otl_bench._numeric.rows import Array

# How a number becomes a feature.
RAW, Z_SCORE, DEFERRED = range(3)  # a DEFERRED number becomes an UNSCALED feature
NO_FEATURE = -1
DAYS_PER_PERIOD = (365.2425, 7.0, 1.0)  # a date also gives the sine and the cosine of its phase in each
_LINEAR_RANGE = 4.0  # in standard deviations; beyond it, a z-score grows logarithmically
_MAX_SCORE = 50.0

# One item for each numeric or date column.
NUMBER_ENCODING = np.dtype(
    [
        ("mean", float),
        ("deviation", float),
        ("scaling", np.int64),
        ("is_date", np.int64),
        ("feature", np.int64),
        ("missing_feature", np.int64),  # a missing value sets these two
        ("second_missing_feature", np.int64),
    ]
)


@compile_inline
def _compute_z_score(value: float, mean: float, deviation: float) -> float:
    """The tails are compressed. The unit of a constant column is its magnitude, or 1."""
    score = (value - mean) / (deviation if deviation > 0 else abs(mean) if mean else 1.0)
    if abs(score) > _LINEAR_RANGE:
        return math.copysign(min(_LINEAR_RANGE + math.log1p(abs(score) - _LINEAR_RANGE), _MAX_SCORE), score)
    return score


@compile_allocation_free
def convert_to_z_scores(values: Array, means: Array, deviations: Array) -> None:
    for t in range(len(values)):
        for j in range(len(means)):
            values[t, j] = _compute_z_score(values[t, j], means[j], deviations[j])


@compile_inline
def _add_feature(t: int, feature: int, value: float, columns: Array, values: Array, count: int) -> int:
    if feature == NO_FEATURE or value == 0:
        return count
    if len(columns):
        columns[t, count], values[t, count] = feature, value
    else:
        values[t, feature] += value
    return count + 1


@compile_allocation_free
def write_features(numbers: Array, indicators: Array, encodings: Array, columns: Array, values: Array) -> None:
    """Add each row's features to the dense matrix `values`. If `columns` has rows, both list the nonzero features."""
    for t in range(len(values)):
        count = 0
        for j in range(len(encodings)):
            number, encoding = numbers[t, j], encodings[j]
            if math.isnan(number):
                value = encoding.mean if encoding.scaling == RAW else 0.0
                for feature in encoding.missing_feature, encoding.second_missing_feature:
                    count = _add_feature(t, feature, 1.0, columns, values, count)
            elif encoding.scaling == DEFERRED:  # moderate for any later step, and only a missing value gives 0
                value = math.asinh(number if number else 1e-100)
            else:
                value = (
                    number if encoding.scaling == RAW else _compute_z_score(number, encoding.mean, encoding.deviation)
                )
            count = _add_feature(t, encoding.feature, value, columns, values, count)
            for period in range(len(DAYS_PER_PERIOD) if encoding.is_date and not math.isnan(number) else 0):
                angle = 2 * math.pi * (number / DAYS_PER_PERIOD[period] % 1)
                count = _add_feature(t, encoding.feature + 2 * period + 1, math.sin(angle), columns, values, count)
                count = _add_feature(t, encoding.feature + 2 * period + 2, math.cos(angle), columns, values, count)
        for feature in indicators[t]:
            count = _add_feature(t, feature, 1.0, columns, values, count)
