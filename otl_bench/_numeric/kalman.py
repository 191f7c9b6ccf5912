"""The Kalman filter of a linear model's weights. Its covariance may be block-diagonal, and is shared by all outputs."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin

type Posterior = tuple[Array, Array, Array, float]  # the means, the covariance, the prior variances, the process noise


@compile_vectorized_inline
def multiply_covariance(covariance: Array, direction: Array, size: int, product: Array) -> float:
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
def update_covariance(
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
def multiply_blocks(covariances: Array, row: Array, product: Array) -> float:
    """`multiply_covariance` for a block-diagonal covariance, on len(product) entries."""
    block_size, variance = covariances.shape[1], 0.0
    for block in range(len(covariances)):
        start = block * block_size
        size = min(block_size, len(product) - start)
        variance += multiply_covariance(covariances[block], row[start:], size, product[start:])
    return variance


@compile_vectorized_inline
def update_blocks(covariances: Array, product: Array, gain: float, variances: Array, process_noise: float) -> None:
    block_size = covariances.shape[1]
    for block in range(len(covariances)):
        start = block * block_size
        size = min(block_size, len(product) - start)
        update_covariance(covariances[block], product[start:], size, gain, variances[start:], process_noise)


@compile_vectorized
def reset_posterior(posterior: Posterior) -> None:
    weights, covariances, variances, _ = posterior
    weights.fill(0)
    covariances.fill(0)
    for j, variance in enumerate(variances):
        block, position = divmod(j, covariances.shape[1])
        covariances[block, position, position] = variance


class KalmanFilter(WritableArraysMixin):
    """Each weight has the prior N(0, variance), and gains `process_noise` times that variance at each row."""

    def __init__(self, variances: Array, n_outputs: int, process_noise: float, block_size: int) -> None:
        self.variances = variances
        self.process_noise = float(process_noise)
        self.weights = np.zeros((n_outputs, len(variances)))
        n_blocks = -(-len(variances) // block_size)
        block_size = -(-len(variances) // n_blocks)
        self.covariances = np.zeros((n_blocks, block_size, block_size))
        reset_posterior(self._get_posterior())

    def _get_posterior(self) -> Posterior:
        return self.weights, self.covariances, self.variances, self.process_noise


class KalmanRegression(KalmanFilter):
    """The variances are relative to that of the noise, so the model suits labels in any unit."""

    def run(self, X: Array, targets: Array) -> Array:
        """Return each row's predictions, as before its `targets`, which are NaN if it has no label.

        The model reads the first columns of `X`.
        """
        predictions = np.empty((len(X), len(self.weights)))
        _run_regression(X, targets.reshape(predictions.shape), self._get_posterior(), predictions)
        return predictions


@compile_vectorized
def _run_regression(X: Array, targets: Array, posterior: Posterior, predictions: Array) -> None:
    weights, covariances, variances, process_noise = posterior
    product = np.zeros(weights.shape[1])
    for t in range(len(X)):
        row = X[t]
        for k in range(len(weights)):
            prediction = 0.0
            for j in range(len(product)):
                prediction += weights[k, j] * row[j]
            predictions[t, k] = prediction
        if math.isnan(targets[t, 0]):
            continue
        gain = 1 / (1 + multiply_blocks(covariances, row, product))
        for k in range(len(weights)):
            step = gain * (targets[t, k] - predictions[t, k])
            for j in range(len(product)):
                weights[k, j] += step * product[j]
        update_blocks(covariances, product, gain, variances, process_noise)
