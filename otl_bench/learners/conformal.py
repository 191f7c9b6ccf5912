"""Prediction intervals by adaptive conformal inference (Gibbs and Candès, NeurIPS 2021).

A radius is a quantile of the latest absolute errors. Each miss raises that quantile's level, and each hit lowers it, so
the share of misses converges to its target on any stream. A late label is compared with the interval that its row got.
"""

import math
from statistics import NormalDist

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free, compile_inline
from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import Fraction, get_constraint, validate_parameter
from otl_bench.learners.pending import NO_SCORES, OWN_SCORES, PendingScores

COVERAGE_LEVELS = np.array([0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])  # others are interpolated
_WINDOW_SIZE = 1000
_LEARNING_RATE = 0.025  # times the target share of misses; for 90%, that is half of Gibbs and Candès's 0.005
_EARLY_LABEL_COUNT = 500  # the rate is tripled at first and doubled after these, so a short stream is covered too
_HALVING_DELAY = 25  # the mean delay, in labels, at which the rate is halved; late feedback overshoots
_COVERAGE_CONSTRAINT = get_constraint(Fraction)
# The fields of a prediction's record
_PREDICTION, _SCALE, _LABEL_COUNT, _FIRST_RADIUS = range(4)


def _compute_normal_radius(coverage: float) -> float:
    return -NormalDist().inv_cdf((1 - coverage) / 2)


_NORMAL_RADII = np.array(list(map(_compute_normal_radius, COVERAGE_LEVELS)))


def validate_coverage(coverage: float) -> None:
    validate_parameter("the prediction interval", "coverage", coverage, _COVERAGE_CONSTRAINT)


def build_intervals(predictions: Array, radii: Array, coverage: float) -> Array:
    """Return the lower and the upper bounds. Between and beyond COVERAGE_LEVELS, the errors are taken as normal."""
    validate_coverage(coverage)
    normal_radius = _compute_normal_radius(coverage)
    index = min(int(COVERAGE_LEVELS.searchsorted(coverage)), len(COVERAGE_LEVELS) - 1)
    if index and normal_radius < _NORMAL_RADII[index]:
        share = (normal_radius - _NORMAL_RADII[index - 1]) / (_NORMAL_RADII[index] - _NORMAL_RADII[index - 1])
        radius = (1 - share) * radii[:, index - 1] + share * radii[:, index]
    else:
        radius = radii[:, index] * (normal_radius / _NORMAL_RADII[index])
    return np.column_stack([predictions - radius, predictions + radius])


class AdaptiveConformal(WritableArraysMixin):
    """Until the first error is known, the errors are taken as normal, with `initial_deviation`, which may be inf."""

    def __init__(self, initial_deviation: float) -> None:
        self.initial_radii = initial_deviation * _NORMAL_RADII
        self.levels = COVERAGE_LEVELS.copy()  # of the quantiles; above 1, a radius exceeds every error in the window
        self.errors = np.zeros(_WINDOW_SIZE)  # a ring buffer
        self.sorted_errors = np.zeros(_WINDOW_SIZE)
        self.progress = 0, 0, 0.0  # the numbers of errors and of labels, and the mean delay
        self.pending = PendingScores(1, _FIRST_RADIUS + len(self.levels), np.float64)

    def run(self, rows: Rows, labels: Array, predictions: Array, scales: Array, is_immediate: bool) -> Array:
        """Return each event's radii. An error is measured in its row's `scales`, which are positive."""
        records = np.empty((len(labels), _FIRST_RADIUS + len(self.levels)))
        records[:, _PREDICTION], records[:, _SCALE] = predictions, scales
        slots = self.pending.assign_slots(rows, labels, is_immediate)
        state = self.initial_radii, self.levels, self.errors, self.sorted_errors, *self.progress
        self.progress = _run_conformal(labels, slots, self.pending.scores, *state, records)
        self.pending.release_memory()
        return records[:, _FIRST_RADIUS:]


@compile_inline
def _compute_quantile(sorted_errors: Array, level: float) -> float:
    """Return the error of rank level × (n + 1), interpolated. Beyond rank n, it grows without bound."""
    n_errors = len(sorted_errors)
    rank = max(level * (n_errors + 1), 0.0)
    if rank >= n_errors:
        return sorted_errors[-1] * rank / n_errors
    lower = sorted_errors[int(rank) - 1] if rank >= 1 else 0.0
    return lower + (rank - int(rank)) * (sorted_errors[int(rank)] - lower)


@compile_inline
def _replace_sorted_value(values: Array, index: int, value: float) -> None:
    while index > 0 and values[index - 1] > value:
        values[index] = values[index - 1]
        index -= 1
    while index + 1 < len(values) and values[index + 1] < value:
        values[index] = values[index + 1]
        index += 1
    values[index] = value


@compile_allocation_free
def _run_conformal(
    labels: Array,
    slots: Array,
    pending_records: Array,
    initial_radii: Array,
    levels: Array,
    errors: Array,
    sorted_errors: Array,
    error_count: int,
    label_count: int,
    mean_delay: float,
    records: Array,
) -> tuple[int, int, float]:
    for t, label in enumerate(labels):
        record, n_errors, radius = records[t], min(error_count, len(errors)), 0.0
        record[_LABEL_COUNT] = label_count
        for k in range(len(levels)):
            if n_errors:
                radius = max(radius, record[_SCALE] * _compute_quantile(sorted_errors[:n_errors], levels[k]))
            else:
                radius = initial_radii[k]
            record[_FIRST_RADIUS + k] = radius
        if math.isnan(label):
            for field in range(len(record) if slots[t] >= 0 else 0):
                pending_records[slots[t], 0, field] = record[field]
            continue
        label_count += 1
        if slots[t] == NO_SCORES:
            continue
        record = record if slots[t] == OWN_SCORES else pending_records[slots[t], 0]
        # The mean, since a rate by the label's own delay would discount the late labels, which miss more often.
        mean_delay += (label_count - 1 - record[_LABEL_COUNT] - mean_delay) / min(label_count, _WINDOW_SIZE)
        rate = _LEARNING_RATE * (1 + 2 * _EARLY_LABEL_COUNT / (_EARLY_LABEL_COUNT + label_count))
        for k in range(len(levels)):
            radius, target_share = record[_FIRST_RADIUS + k], 1 - COVERAGE_LEVELS[k]
            is_miss = not record[_PREDICTION] - radius <= label <= record[_PREDICTION] + radius
            levels[k] += rate * target_share * (is_miss - target_share) / (1 + mean_delay / _HALVING_DELAY)
        is_uninformed = record[_LABEL_COUNT] == 0 and math.isinf(initial_radii[0])  # that error is the label's offset
        if not is_uninformed:
            slot, error = error_count % len(errors), abs(label - record[_PREDICTION]) / record[_SCALE]
            index = np.searchsorted(sorted_errors, errors[slot]) if n_errors == len(errors) else n_errors
            errors[slot] = error
            error_count += 1
            _replace_sorted_value(sorted_errors[: min(error_count, len(errors))], index, error)
    return error_count, label_count, mean_delay
