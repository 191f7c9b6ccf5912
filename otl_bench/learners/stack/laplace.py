"""Online Bayesian logistic regression by one Laplace step a row: an extended Kalman filter.

The step is shared by the linear base learners, the source vote and the meta-learner.
"""

import math

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.kalman import (
    KalmanFilter,
    Posterior,
    multiply_blocks,
    multiply_covariance,
    reset_posterior,
    update_blocks,
    update_covariance,
)
from otl_bench._numeric.rows import Array
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.drift import DriftDetector, DriftState, detect_drift

_MIN_LOG_PROBABILITY = -60.0


@compile_vectorized_inline
def convert_to_probabilities(scores: Array, probabilities: Array) -> None:
    """Write the softmax of `scores`. Two classes have one score, which is that of the second."""
    first_class = len(probabilities) - len(scores)
    probabilities[0] = 0
    for k in range(len(scores)):
        probabilities[first_class + k] = scores[k]
    maximum = probabilities[0]
    for logit in probabilities:
        maximum = max(maximum, logit)
    total = 0.0
    for k in range(len(probabilities)):
        probabilities[k] = math.exp(max(probabilities[k] - maximum, _MIN_LOG_PROBABILITY))
        total += probabilities[k]
    for k in range(len(probabilities)):
        probabilities[k] /= total


@compile_vectorized_inline
def write_log_ratios(values: Array, scores: Array) -> None:
    """Write the scores whose softmax is proportional to the positive `values`."""
    for k in range(len(scores)):
        scores[k] = math.log(values[k] if len(scores) > 1 else values[1] / values[0])


@compile_vectorized_inline
def update_shared_weights(
    inputs: Array, probabilities: Array, label: int, weight: float, posterior: Posterior, work: Array
) -> None:
    """Take one step for a model whose classes share their weights. It reads len(means) columns of `inputs`.

    `inputs` has a row for each output, and `work` two rows of that length. The step is along the gradient of the
    label's log odds against all other classes.
    """
    means, covariance, variances, process_noise = posterior
    size, first_class = len(means), len(probabilities) - len(inputs)
    direction, product = work[0], work[1]
    error = 0.0
    for k in range(len(probabilities)):
        error += probabilities[k] * (k != label)
    for e in range(size):
        direction[e] = 0
    for k in range(first_class, len(probabilities)):
        coefficient = 1.0 if k == label else -probabilities[k] / error
        for e in range(size):
            direction[e] += coefficient * inputs[k - first_class, e]
    curvature = weight * error * probabilities[label]
    damping = 1 / (1 + curvature * multiply_covariance(covariance, direction, size, product))
    for e in range(size):
        means[e] += damping * weight * error * product[e]
    update_covariance(covariance, product, size, damping * curvature, variances, weight * process_noise)


class KalmanLogistic(KalmanFilter):
    """After concept drift it starts anew, unless `process_noise` is 0. Its cost is linear in the number of classes."""

    def __init__(self, variances: Array, n_classes: int, process_noise: float, block_size: int) -> None:
        super().__init__(variances, count_outputs(n_classes), process_noise, block_size)
        self.detector = DriftDetector(n_classes)

    def run(self, X: Array, labels: Array, row_weights: Array, offsets: Array | None = None) -> Array:
        """Return each row's moderated logits, as before its label. The model reads the first columns of `X`.

        With `offsets`, it learns a correction of those logits.
        """
        scores = np.zeros((len(X), len(self.weights))) if offsets is None else offsets.copy()
        _run_kalman_logistic(X, labels, row_weights, self._get_posterior(), self.detector.get_state(), scores)
        return scores if offsets is None else scores - offsets


@compile_vectorized
def _run_kalman_logistic(
    X: Array, labels: Array, row_weights: Array, posterior: Posterior, drift_state: DriftState, scores: Array
) -> None:
    weights, covariances, variances, process_noise = posterior
    n_outputs, n_columns = weights.shape
    n_classes = max(n_outputs, 2)
    probabilities, product = np.zeros(n_classes), np.zeros(n_columns)
    for t in range(len(X)):
        row = X[t]
        variance = multiply_blocks(covariances, row, product)
        moderation = 1 / math.sqrt(1 + math.pi / 8 * variance)  # MacKay's approximation of the expected probability
        for k in range(n_outputs):
            logit = 0.0
            for j in range(n_columns):
                logit += weights[k, j] * row[j]
            scores[t, k] += moderation * logit
        if labels[t] < 0:
            continue
        convert_to_probabilities(scores[t], probabilities)
        if process_noise and detect_drift(drift_state, labels[t], probabilities[labels[t]] < probabilities.max()):
            reset_posterior(posterior)
            continue
        weight, curvature = row_weights[t], 0.0
        for probability in probabilities:
            curvature += weight * probability * (1 - probability) / 2
        damping = 1 / (1 + curvature * variance)
        for k in range(n_outputs):
            own_class = n_classes - n_outputs + k
            step = damping * weight * ((labels[t] == own_class) - probabilities[own_class])
            for j in range(n_columns):
                weights[k, j] += step * product[j]
        update_blocks(covariances, product, damping * curvature, variances, weight * process_noise)
