"""Prepare the base learners' scores for the meta-learner: normalize those that are no logits, and damp a cold start."""

import math
from collections.abc import Sequence

import numpy as np

from otl_bench._numeric.jit import compile_vectorized
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.settings import CALIBRATION_WEIGHT, Prior


class ScoreScaler(WritableArraysMixin):
    def __init__(self, priors: Sequence[Prior], sample_scores: Array) -> None:
        self.warmups = np.array([prior.warmup for prior in priors], float)
        self.is_normalized = np.array([prior.is_normalized for prior in priors])
        if sample_scores.shape[1] > 1:
            sample_scores = sample_scores - sample_scores.mean(axis=1, keepdims=True)
        self.square_sums = CALIBRATION_WEIGHT * np.square(sample_scores, dtype=float).sum(axis=1).mean(axis=0)
        self.row_count = CALIBRATION_WEIGHT

    def scale_scores(self, scores: Array, labels: Array, balanced_sizes: Array) -> None:
        """Scale `scores`, of shape (events, outputs, scores), in place."""
        state = self.warmups, self.is_normalized, self.square_sums, self.row_count
        self.row_count = _scale_scores(scores, labels, balanced_sizes, *state)


@compile_vectorized
def _scale_scores(
    scores: Array,
    labels: Array,
    balanced_sizes: Array,
    warmups: Array,
    is_normalized: Array,
    square_sums: Array,
    row_count: float,
) -> float:
    n_outputs = scores.shape[1]
    factors = np.empty(len(warmups))
    for t in range(len(labels)):
        squared_size = balanced_sizes[t] ** 2 + 1e-30
        for e in range(len(warmups)):
            factors[e] = squared_size / (squared_size + warmups[e] ** 2)
        for e in range(len(warmups)):
            if is_normalized[e]:
                center, square_sum = 0.0, square_sums[e]
                for k in range(n_outputs if n_outputs > 1 else 0):
                    center += scores[t, k, e] / n_outputs
                for k in range(n_outputs):
                    scores[t, k, e] -= center
                    square_sum += float(scores[t, k, e]) ** 2
                factors[e] *= math.sqrt((row_count + 1) / square_sum) if square_sum > 1e-18 else 0.0
                if labels[t] >= 0:
                    square_sums[e] = square_sum
        for k in range(n_outputs):
            for e in range(len(warmups)):
                scores[t, k, e] *= factors[e]
        row_count += labels[t] >= 0
    return row_count
