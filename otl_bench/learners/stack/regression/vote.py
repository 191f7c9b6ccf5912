"""A vote of the sources' models, each calibrated to the target by its own slope and intercept."""

import math
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.label_scaling import LabelMoments
from otl_bench.learners.stack.regression import settings

MIN_CALIBRATION_LABELS = 2  # with fewer, nothing shows that the target's labels have the sources' unit


class Votes(NamedTuple):
    predictions: Array
    model_predictions: Array  # (events, models), calibrated
    model_weights: Array  # each model's share times its relative slope


@compile_inline
def write_shares(losses: Array, exponent: float, priors: Array, shares: Array) -> None:
    """Write shares in proportion to prior × loss^−exponent: a posterior for errors of unknown variance, in any unit."""
    min_loss, total = math.inf, 0.0
    for loss in losses:
        min_loss = min(min_loss, loss)
    for k, loss in enumerate(losses):
        shares[k] = priors[k] * ((min_loss / loss) ** exponent if loss > min_loss else 1.0)
        total += shares[k]
    for k in range(len(shares)):
        shares[k] /= total


class CalibratedVote(WritableArraysMixin):
    def __init__(self, priors: Array) -> None:
        self.priors = priors
        # Of each model's predictions on the labelled rows
        self.means, self.variances, self.covariances = np.zeros((3, len(priors)))
        self.losses = np.zeros(len(priors))
        self.loss_count = 0.0

    def run(self, scores: Array, moments: LabelMoments) -> Votes:
        """`scores` are the models' predictions in the unit of the sources' z-scores, as the labels are."""
        votes = Votes(np.zeros(len(scores)), np.empty(scores.shape), np.empty(scores.shape))
        state = self.priors, self.means, self.variances, self.covariances, self.losses, self.loss_count
        self.loss_count = _run_vote(scores, *moments, *state, *votes)
        return votes


@compile_inline
def _estimate_slope(count: float, label_deviation: float, variance: float, covariance: float) -> tuple[float, float]:
    """Return the posterior and the prior mean. That is 1, unless the labels vary too little or too much for it."""
    if count < MIN_CALIBRATION_LABELS or label_deviation == 0:
        return 1.0 * (count < MIN_CALIBRATION_LABELS), 1.0
    tolerance = 1 + 3 / math.sqrt(count)
    deviation = math.sqrt(variance + 1 / count**2)  # a few predictions may be nearly equal by chance
    prior_slope = min(1.0, tolerance * label_deviation / deviation)
    if prior_slope < 1 / settings.OTHER_UNIT_RATIO or label_deviation > settings.OTHER_UNIT_RATIO:
        prior_slope = label_deviation  # the sources' is 1
    prior_weight = (label_deviation / prior_slope) ** 2 / settings.SLOPE_VARIANCE
    return (count * covariance + prior_weight * prior_slope) / (count * variance + prior_weight), prior_slope


@compile_kernel
def _run_vote(
    scores: Array,
    labels: Array,
    counts: Array,
    label_means: Array,
    label_deviations: Array,
    priors: Array,
    means: Array,
    variances: Array,
    covariances: Array,
    losses: Array,
    loss_count: float,
    predictions: Array,
    model_predictions: Array,
    model_weights: Array,
) -> float:
    shares = np.empty(len(priors))
    for t, label in enumerate(labels):
        count, label_mean = counts[t], label_means[t]
        write_shares(losses, settings.VOTE_LEARNING_RATE * loss_count, priors, shares)
        for k in range(len(priors)):
            slope, prior_slope = _estimate_slope(count, label_deviations[t], variances[k], covariances[k])
            prediction = scores[t, k]
            if count:  # a bias is shrunk if it is small for its standard error
                bias, bias_variance = (
                    label_mean - means[k],
                    label_deviations[t] ** 2 / (count - 1) if count > 1 else 1.0,
                )
                shrinkage = bias_variance / (
                    settings.OFFSET_VARIANCE + settings.BIAS_SHARE * bias * bias + bias_variance
                )
                prediction = label_mean + slope * (scores[t, k] - means[k]) - shrinkage * bias
            model_predictions[t, k], model_weights[t, k] = prediction, shares[k] * slope / prior_slope
            predictions[t] += shares[k] * prediction
        if math.isnan(label):
            continue
        rate, label_gap = 1 / (count + 1), label - label_mean if count else 0.0
        for k in range(len(priors)):
            gap = scores[t, k] - means[k]
            means[k] += rate * gap
            variances[k] = (1 - rate) * (variances[k] + rate * gap * gap)
            covariances[k] = (1 - rate) * (covariances[k] + rate * gap * label_gap)
            if count >= MIN_CALIBRATION_LABELS:
                losses[k] += (label - model_predictions[t, k]) ** 2 - settings.VOTE_FORGETTING * losses[k]
        loss_count += (count >= MIN_CALIBRATION_LABELS) - settings.VOTE_FORGETTING * loss_count
    return loss_count
