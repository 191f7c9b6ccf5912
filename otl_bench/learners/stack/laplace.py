"""Online Bayesian logistic regression by one Laplace step a row: an extended Kalman filter.

The step is shared by the linear base learners, the source vote and the meta-learner.
"""

import math

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.drift import DriftDetector, DriftState, detect_drift

_MIN_LOG_PROBABILITY = -60.0
type Posterior = tuple[Array, Array, Array, float]  # the means, the covariance, the prior variances, the process noise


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
def _multiply_covariance(covariance: Array, direction: Array, size: int, product: Array) -> float:
    """Write covariance @ direction on the first `size` entries, and return the variance along `direction`."""
    variance = 0.0
    for a in range(size):
        total = 0.0
        for b in range(size):
            total += covariance[a, b] * direction[b]
        product[a] = total
        variance += total * direction[a]
    return max(variance, 0.0)


@compile_vectorized_inline
def _update_covariance(
    covariance: Array, product: Array, size: int, gain: float, variances: Array, process_noise: float
) -> None:
    """Apply a rank-one update, then the process noise, which never lifts a variance far above its prior."""
    for a in range(size):
        factor = gain * product[a]
        for b in range(size):
            covariance[a, b] -= factor * product[b]
        if covariance[a, a] < 2 * variances[a]:
            covariance[a, a] += process_noise * variances[a]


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
    damping = 1 / (1 + curvature * _multiply_covariance(covariance, direction, size, product))
    for e in range(size):
        means[e] += damping * weight * error * product[e]
    _update_covariance(covariance, product, size, damping * curvature, variances, weight * process_noise)


class KalmanLogistic(WritableArraysMixin):
    """Each weight has the prior N(0, variance), and gains `process_noise` times that variance at each row.

    After concept drift it starts anew, unless `process_noise` is 0. The classes share one block-diagonal covariance,
    so the cost is linear in their number.
    """

    def __init__(self, variances: Array, n_classes: int, process_noise: float, block_size: int) -> None:
        self.variances = variances
        self.detector = DriftDetector(n_classes)
        self.process_noise = float(process_noise)
        self.weights = np.zeros((count_outputs(n_classes), len(variances)))
        n_blocks = -(-len(variances) // block_size)
        block_size = -(-len(variances) // n_blocks)
        self.covariances = np.zeros((n_blocks, block_size, block_size))
        _reset_posterior(self._get_posterior())

    def run(self, X: Array, labels: Array, row_weights: Array, offsets: Array | None = None) -> Array:
        """Return each row's moderated logits, as before its label. The model reads the first columns of `X`.

        With `offsets`, it learns a correction of those logits.
        """
        scores = np.zeros((len(X), len(self.weights))) if offsets is None else offsets.copy()
        _run_kalman_logistic(X, labels, row_weights, self._get_posterior(), self.detector.get_state(), scores)
        return scores if offsets is None else scores - offsets

    def _get_posterior(self) -> Posterior:
        return self.weights, self.covariances, self.variances, self.process_noise


@compile_vectorized
def _reset_posterior(posterior: Posterior) -> None:
    weights, covariances, variances, _ = posterior
    weights.fill(0)
    covariances.fill(0)
    for j, variance in enumerate(variances):
        block, position = divmod(j, covariances.shape[1])
        covariances[block, position, position] = variance


@compile_vectorized
def _run_kalman_logistic(
    X: Array, labels: Array, row_weights: Array, posterior: Posterior, drift_state: DriftState, scores: Array
) -> None:
    weights, covariances, variances, process_noise = posterior
    n_outputs, n_columns = weights.shape
    n_classes, block_size = max(n_outputs, 2), covariances.shape[1]
    probabilities, product = np.zeros(n_classes), np.zeros(n_columns)
    for t in range(len(X)):
        row = X[t]
        variance = 0.0
        for block in range(len(covariances)):
            start = block * block_size
            size = min(block_size, n_columns - start)
            variance += _multiply_covariance(covariances[block], row[start:], size, product[start:])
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
            _reset_posterior(posterior)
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
        gain, noise = damping * curvature, weight * process_noise
        for block in range(len(covariances)):
            start = block * block_size
            size = min(block_size, n_columns - start)
            _update_covariance(covariances[block], product[start:], size, gain, variances[start:], noise)
