"""The regressor's meta-learner: robust online Bayesian linear regression on the base learners' scores."""

import math
from collections.abc import Sequence

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.kalman import Posterior, multiply_covariance, update_covariance
from otl_bench._numeric.rows import Array
from otl_bench.learners.pending import NO_SCORES, OWN_SCORES
from otl_bench.learners.stack.meta import MODEL_COUNT, NestedModels
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.regression.vote import MIN_CALIBRATION_LABELS, write_shares
from otl_bench.learners.stack.settings import Prior

# An event's record is its scores, then these fields, then each model's prediction.
MEAN, LABEL_COUNT, ERROR_SCALE, FIELD_COUNT = range(4)
_MIN_ROBUST_UPDATES = 4


class RegressionMetaLearner(NestedModels):
    """It predicts a label's difference from the mean so far. Its models are averaged by their recent squared errors."""

    def __init__(self, priors: Sequence[Prior]) -> None:
        process_noises = settings.META_PROCESS_NOISE, settings.ORDERED_PROCESS_NOISE
        super().__init__(priors, *process_noises, settings.ORDERED_PRIOR, settings.ORDERED_SHRINKAGE)
        self.noise_variances = np.zeros((MODEL_COUNT, 2))  # of the recent errors, and of all
        self.losses = np.zeros(MODEL_COUNT)
        self.update_count = 0

    def run(self, records: Array, labels: Array, slots: Array, pending_records: Array) -> Array:
        """Return each event's prediction, and the relative size of its error. `slots` are as in `MetaLearner.run`."""
        outputs = np.empty((len(labels), 2))
        priors = self.sizes, self.variances, self.process_noises, self.prior_shares
        state = self.means, self.covariances, self.noise_variances, self.losses, self.update_count
        self.update_count = _run_meta_learner(records, labels, slots, pending_records, *priors, *state, outputs)
        return outputs


@compile_vectorized_inline
def _compute_dot_product(weights: Array, scores: Array) -> float:
    total = 0.0
    for e in range(len(weights)):
        total += weights[e] * scores[e]
    return total


@compile_vectorized_inline
def _update_model(
    scores: Array, target: float, scale: float, posterior: Posterior, noises: Array, update_count: int, product: Array
) -> None:
    """Take one Kalman step, with Huber's weight. `scale` multiplies the noise's variances."""
    means, covariance, variances, process_noise = posterior
    error = target - _compute_dot_product(means, scores)
    score_variance = multiply_covariance(covariance, scores, len(means), product)
    noise = max(noises[0], settings.MIN_RECENT_NOISE * noises[1])
    squared_error, inflation = error * error / scale, 1.0
    if update_count > _MIN_ROBUST_UPDATES and noise > 0:
        if squared_error > settings.MAX_NOISE_RATIO * noise:  # the weights are less certain than they seemed
            squared_error, process_noise = settings.MAX_NOISE_RATIO * noise, settings.SURPRISE_PROCESS_NOISE
        inflation = max(abs(error) / (settings.HUBER_THRESHOLD * math.sqrt(scale * noise + score_variance)), 1.0)
    noises[0] += max(settings.NOISE_FORGETTING, 1 / update_count) * (squared_error - noises[0])
    noises[1] += (squared_error - noises[1]) / update_count
    noise = max(noises[0], settings.MIN_RECENT_NOISE * noises[1])
    variance = inflation * (max(scale * noise, settings.MIN_NOISE_RATIO * score_variance) + score_variance)
    if variance > 1e-300:
        for e in range(len(means)):
            means[e] += product[e] * (error / variance)
        update_covariance(covariance, product, len(means), 1 / variance, variances, process_noise)


@compile_vectorized
def _run_meta_learner(
    records: Array,
    labels: Array,
    slots: Array,
    pending_records: Array,
    sizes: Array,
    variances: Array,
    process_noises: Array,
    prior_shares: Array,
    means: Array,
    covariances: Array,
    noise_variances: Array,
    losses: Array,
    update_count: int,
    outputs: Array,
) -> int:
    n_scores = len(variances)
    shares, product = np.empty(MODEL_COUNT), np.empty(n_scores)
    for t, label in enumerate(labels):
        record, slot = records[t], slots[t]
        loss_count = (1 - (1 - settings.META_FORGETTING) ** update_count) / settings.META_FORGETTING
        write_shares(losses, settings.META_LEARNING_RATE * loss_count, prior_shares, shares)
        fields, predictions = record[n_scores:], record[n_scores + FIELD_COUNT :]
        for model in range(MODEL_COUNT):
            predictions[model] = _compute_dot_product(means[model, : sizes[model]], record)
        outputs[t, 0] = fields[MEAN] + _compute_dot_product(shares, predictions)
        outputs[t, 1] = math.sqrt(fields[ERROR_SCALE])
        if math.isnan(label) and slot >= 0:
            pending_records[slot, 0] = record
        if math.isnan(label) or slot == NO_SCORES:
            continue
        if slot != OWN_SCORES:
            record = pending_records[slot, 0]
            fields, predictions = record[n_scores:], record[n_scores + FIELD_COUNT :]
        if fields[LABEL_COUNT] < MIN_CALIBRATION_LABELS:
            continue
        target = label - fields[MEAN]
        update_count += 1
        for model in range(MODEL_COUNT):
            losses[model] += (target - predictions[model]) ** 2 - settings.META_FORGETTING * losses[model]
            posterior = means[model, : sizes[model]], covariances[model], variances, process_noises[model]
            _update_model(record, target, fields[ERROR_SCALE], posterior, noise_variances[model], update_count, product)
    return update_count
