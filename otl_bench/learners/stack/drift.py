"""The detector of abrupt concept drift: Page's CUSUM test on each class's mistakes."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.settings import DRIFT_PRIOR_ROWS, DRIFT_THRESHOLD, MIN_ERROR_RATE

type DriftState = tuple[Array, Array, Array]


class DriftDetector(WritableArraysMixin):
    """Most of the target's classes must fail at once, so a burst of one is no drift."""

    def __init__(self, n_classes: int) -> None:
        self.cusums = np.zeros(n_classes)
        self.mistake_counts = np.zeros(n_classes)
        self.row_counts = np.zeros(n_classes)

    def get_state(self) -> DriftState:
        """Return the argument of `detect_drift`."""
        return self.cusums, self.mistake_counts, self.row_counts


@compile_inline
def detect_drift(state: DriftState, label: int, is_mistake: bool) -> bool:
    """Add one row. If it reveals drift, the detector starts anew."""
    cusums, mistake_counts, row_counts = state
    error_rate = (mistake_counts[label] + DRIFT_PRIOR_ROWS / 2) / (row_counts[label] + DRIFT_PRIOR_ROWS)
    error_rate = max(error_rate, MIN_ERROR_RATE)
    drifted_rate = math.sqrt(error_rate)  # the alternative hypothesis
    likelihood_ratio = drifted_rate / error_rate if is_mistake else (1 - drifted_rate) / (1 - error_rate)
    cusums[label] = max(cusums[label] + math.log(likelihood_ratio), 0.0)
    mistake_counts[label] += is_mistake
    row_counts[label] += 1
    n_seen = n_failing = 0
    for k in range(len(cusums)):
        n_seen += row_counts[k] > 0
        n_failing += cusums[k] > DRIFT_THRESHOLD
    if 2 * n_failing <= max(n_seen, 2):
        return False
    for k in range(len(cusums)):
        cusums[k] = mistake_counts[k] = row_counts[k] = 0
    return True
