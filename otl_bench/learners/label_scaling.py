"""The mean and the standard deviation of numeric labels, which make a learner independent of their unit and offset."""

import math
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import Expert
from otl_bench.preprocessing.running import compute_moments

MIN_TESTABLE_LABELS = 16  # before a label can be called an outlier as it arrives
_REJECTED_DEVIATIONS = 20.0  # a label further from the mean is taken for an error
# Within these, an outlier is accepted if another was half as far, as after a change of level.
_CONFIRMATION_LABELS = 100
# The mean counts from `origin`, the first label, so that an offset costs no precision.
_STATE = np.dtype(
    [(name, float) for name in ("count", "origin", "mean", "variance", "last_label", "outlier_count", "outlier_gap")]
)


def measure_labels(labels: Array) -> tuple[float, float]:
    """Return the mean and the standard deviation, without outliers."""
    origin = np.median(labels)
    means, deviations = compute_moments((labels - origin)[:, None])
    return float(origin + means[0]), float(deviations[0])


def replace_outliers(labels: Array) -> Array:
    """Replace by the mean those labels that `RunningMoments` would reject, had they come after the others."""
    mean, deviation = measure_labels(labels)
    return np.where(abs(labels - mean) > _REJECTED_DEVIATIONS * (deviation or math.inf), mean, labels)


class LabelMoments(NamedTuple):
    """Item t of `counts`, `means` and `deviations` describes the labels before event t. A last item describes all."""

    labels: Array  # with each outlier replaced by the label before it
    counts: Array
    means: Array  # NaN before the first label
    deviations: Array


class RunningMoments(WritableArraysMixin):
    def __init__(self, replaces_outliers: bool = True) -> None:
        self.replaces_outliers = replaces_outliers
        self.state = np.zeros(1, _STATE)
        self.state["origin"] = math.nan

    def run(self, labels: Array) -> LabelMoments:
        moments = LabelMoments(labels.copy(), *np.empty((3, len(labels) + 1)))
        _run_moments(self.replaces_outliers, self.state, *moments)
        return moments


@compile_allocation_free
def _run_moments(
    replaces_outliers: bool, states: Array, labels: Array, counts: Array, means: Array, deviations: Array
) -> None:
    state = states[0]
    for t in range(len(counts)):
        counts[t], means[t], deviations[t] = state.count, state.origin + state.mean, math.sqrt(state.variance)
        if t == len(labels) or math.isnan(labels[t]):
            continue
        if not state.count:
            state.origin = labels[t]
        gap = labels[t] - state.origin - state.mean
        limit = _REJECTED_DEVIATIONS * deviations[t]
        if replaces_outliers and state.count >= MIN_TESTABLE_LABELS and abs(gap) > limit > 0:
            is_confirmed = (
                state.count - state.outlier_count <= _CONFIRMATION_LABELS and abs(gap) < 2 * state.outlier_gap
            )
            state.outlier_count, state.outlier_gap = state.count, abs(gap)
            if not is_confirmed:
                labels[t] = state.last_label
                gap = labels[t] - state.origin - state.mean
        state.count += 1
        state.mean += gap / state.count
        state.variance = (1 - 1 / state.count) * (state.variance + gap * gap / state.count)
        state.last_label = labels[t]


class Standardized:
    """Gives `expert` the z-scores of the labels, by a fixed mean and deviation, and converts its predictions back."""

    accepts_unlabeled = True

    def __init__(self, expert: Expert, mean: float, deviation: float) -> None:
        self.expert = expert
        self.mean = mean
        self.deviation = deviation

    def run(self, rows: Rows, labels: Array) -> Array:
        return self.mean + self.deviation * self.expert.run(rows, (labels - self.mean) / self.deviation)


class RunningStandardized:
    """As `Standardized`, by the labels so far. It predicts `initial_prediction` before the first."""

    accepts_unlabeled = True

    def __init__(self, expert: Expert, initial_prediction: float) -> None:
        self.expert = expert
        self.initial_prediction = initial_prediction
        self.moments = RunningMoments()

    def run(self, rows: Rows, labels: Array) -> Array:
        labels, counts, means, deviations = self.moments.run(labels)
        z_scores = np.divide(labels - means[:-1], deviations[1:], out=0 * labels, where=deviations[1:] > 0)
        predictions = means[:-1] + deviations[:-1] * self.expert.run(rows, z_scores)[:, 0]
        return np.where(counts[:-1] > 0, predictions, self.initial_prediction)[:, None]
