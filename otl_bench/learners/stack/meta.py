"""The meta-learner: online Bayesian logistic regression on the base learners' scores, by one Laplace step a row."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin

_DRIFT_PROCESS_NOISE = 0.3  # for each unit of excess loss
_MAX_USUAL_RUN = 3.0  # in expected rows of other classes
_MAX_RUN_EVIDENCE = 6.0  # in log odds
_LOSS_RATES = 1 / 32, 1 / 1000  # of the short-term and the long-term average
_SINGLE_CLASS_WEIGHT = 0.02  # of a row in the balanced sample size, while the stream has had one class only
_ORDERED_MEAN_FACTOR = 0.3  # on the prior means of the non-temporal inputs, in the model of an ordered stream
_SWITCH_PROBABILITY = 1e-4  # between the two models, at each row (fixed share)
_OUTLIER_PRIOR_COUNT = 25.0
_INITIAL_SQUARE_COUNT = 5.0  # the pseudo-count of `initial_square`


class MetaFeature(NamedTuple):
    """One input of the meta-learner, with the Gaussian prior of its weight."""

    mean: float
    variance: float
    warmup: float = 0.0  # the input is multiplied by h² / (h² + warmup²); see compute_balanced_size for h
    is_temporal: bool = False  # informative only if consecutive rows are dependent
    initial_square: float | None = None  # if given, the input is divided by its running root mean square


class Events(NamedTuple):
    """The last len(lags) events are the new ones."""

    scores: Array  # (events, outputs, features)
    probabilities: Array  # (events, 2, classes): the predictions of both models, which the meta-learner writes
    lags: Array  # an event with a lag delivers the label of the row that was predicted that many events earlier


class MetaLearner(WritableArraysMixin):
    """Averages two models by their posterior probabilities: one for independent rows, and one for an ordered stream.

    Only the second gets the temporal features, which must come last. A weight is shared by all classes.
    A learned share of the rows, at first `outlier_prior`, is taken to have a random label, which bounds the logits.
    """

    def __init__(
        self,
        features: Sequence[MetaFeature],
        n_classes: int,
        process_noises: tuple[float, float],
        ordered_prior: float = 0.0,
        outlier_prior: float = 0.0,
    ) -> None:
        self.features = features
        self.n_classes = n_classes
        self.process_noises = float(process_noises[0]), float(process_noises[1])
        self.ordered_prior = ordered_prior
        self.outlier_prior = outlier_prior
        self.n_static = [*(feature.is_temporal for feature in features), True].index(True)
        self.reset()

    def reset(self) -> None:
        table = [
            [feature.variance for feature in self.features],
            [feature.warmup for feature in self.features],
            [-1 if (x := feature.initial_square) is None else _INITIAL_SQUARE_COUNT * x for feature in self.features],
        ]
        self.feature_table = np.array(table, np.float64)
        self.weights = np.array([[feature.mean for feature in self.features]] * 2, np.float64)
        self.weights[1, : self.n_static] *= _ORDERED_MEAN_FACTOR
        self.covariances = np.array([np.diag(self.feature_table[0])] * 2)
        self.class_counts = np.zeros(self.n_classes)
        loss_averages = np.full(4, math.log(self.n_classes))
        model_choice = [self.ordered_prior, 0, -1, 0]  # see _update_model_choice
        outlier_counts = [self.outlier_prior * _OUTLIER_PRIOR_COUNT, _OUTLIER_PRIOR_COUNT]
        self.statistics = np.concatenate([loss_averages, model_choice, outlier_counts])

    def combine_scores(self, events: Events, labels: Array, logits: Array, feature: int = 0) -> Array:
        """Write each row's logits into logits[:, :, feature]. Return the weights that the first model had there."""
        weight_history = np.empty((len(labels), self.n_static))
        _run_meta_learner(
            *events,
            labels,
            self.n_static,
            self.process_noises,
            self.feature_table,
            self.weights,
            self.covariances,
            self.class_counts,
            self.statistics,
            logits,
            feature,
            weight_history,
        )
        return weight_history


@compile_vectorized_inline
def compute_moderation_factor(variance: float) -> float:
    """MacKay's approximation: the factor on a Gaussian logit's mean that gives its expected probability."""
    return 1 / math.sqrt(1 + math.pi / 8 * max(variance, 0.0))


@compile_vectorized_inline
def convert_to_probabilities(logits: Array, factor: float, probabilities: Array) -> None:
    """Write softmax(factor * logits)."""
    maximum = logits[0]
    for k in range(len(logits)):
        maximum = max(maximum, logits[k])
    total = 0.0
    for k in range(len(logits)):
        probabilities[k] = math.exp(max(factor * (logits[k] - maximum), -60.0))
        total += probabilities[k]
    for k in range(len(logits)):
        probabilities[k] /= total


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
def compute_balanced_size(class_counts: Array) -> float:
    """Return about the number of labels if two classes are equally frequent, and nearly 0 if only one has occurred."""
    n_labeled = square_sum = 0.0
    for count in class_counts:
        n_labeled += count
        square_sum += count * count
    return 2 * (n_labeled - square_sum / max(n_labeled, 1.0)) + _SINGLE_CLASS_WEIGHT * n_labeled


@compile_vectorized_inline
def track_excess_loss(averages: Array, loss: float) -> float:
    """Return by how much the recent log loss exceeds its usual range, which indicates concept drift."""
    averages[0] += _LOSS_RATES[0] * (min(loss, 4.0) - averages[0])
    averages[1] += _LOSS_RATES[1] * (min(loss, 4.0) - averages[1])
    return max(averages[0] - 1.5 * averages[1] - 0.1, 0.0)


@compile_vectorized_inline
def _update_model_choice(state: Array, log_likelihood_ratio: float, label: int) -> None:
    """`state` holds the probability of the ordered model, its pending evidence, the last label and its run length.

    Evidence for that model counts only when a run of equal labels ends, and up to a limit. So one run of a class in a
    stream of independent rows does not make the stack predict the last label.
    """
    state[1] += log_likelihood_ratio
    if label != state[2] or state[1] < 0:
        odds = state[0] / (1 - state[0]) * math.exp(min(state[1], _MAX_RUN_EVIDENCE))
        state[0] = _SWITCH_PROBABILITY + (1 - 2 * _SWITCH_PROBABILITY) * odds / (1 + odds)
        state[1] = 0
    state[3] = state[3] + 1 if label == state[2] else 1
    state[2] = label


@compile_vectorized_inline
def _compute_run_discount(class_counts: Array, label: int, run_length: float) -> float:
    """Rows of one class cannot reveal the sign of an uncalibrated score, so they hardly change its weight.

    That covers a stream's first class, and any run that is improbable given the class frequencies.
    """
    n_labeled = 1.0
    for count in class_counts:
        n_labeled += count
    n_expected_others = run_length * (1 - class_counts[label] / n_labeled)
    balanced_size = compute_balanced_size(class_counts)
    return balanced_size**2 / (balanced_size**2 + 1) / (1 + (n_expected_others / _MAX_USUAL_RUN) ** 4)


@compile_vectorized_inline
def _scale_inputs(
    scores: Array, warmups: Array, square_sums: Array, class_counts: Array, is_labeled: bool, inputs: Array
) -> None:
    n_outputs, n_features = scores.shape
    n_labeled = 0.0
    for count in class_counts:
        n_labeled += count
    balanced_size = compute_balanced_size(class_counts)
    first_class = len(class_counts) - n_outputs  # of two classes, the first has inputs of 0
    for e in range(n_features):
        factor = balanced_size**2 / (balanced_size**2 + warmups[e] ** 2) if warmups[e] > 0 else 1.0
        center = 0.0
        if square_sums[e] >= 0:
            for k in range(n_outputs if n_outputs > 1 else 0):
                center += scores[k, e] / n_outputs
            square_sum = square_sums[e]
            for k in range(n_outputs):
                square_sum += (scores[k, e] - center) ** 2
            factor *= math.sqrt((n_labeled + 1 + _INITIAL_SQUARE_COUNT) / (square_sum + 1e-18))
            if is_labeled:
                square_sums[e] = square_sum
        for k in range(n_outputs):
            inputs[first_class + k, e] = factor * (scores[k, e] - center)


@compile_vectorized_inline
def _compute_direction(inputs: Array, logits: Array, own_class: int, size: int, odds: Array, direction: Array) -> None:
    """Write the gradient of a class's log odds: its inputs less the other classes', weighted by their odds."""
    if len(logits) == 2:
        for e in range(size):
            direction[e] = inputs[own_class, e] - inputs[1 - own_class, e]
        return
    own_logit = logits[own_class]
    logits[own_class] = -1e300
    convert_to_probabilities(logits, 1.0, odds)
    logits[own_class] = own_logit
    for e in range(size):
        direction[e] = inputs[own_class, e]
    for k in range(len(logits)):
        for e in range(size):
            direction[e] -= odds[k] * inputs[k, e]


@compile_vectorized
def _run_meta_learner(
    scores: Array,
    model_probabilities: Array,
    lags: Array,
    labels: Array,
    n_static: int,
    process_noises: tuple[float, float],
    feature_table: Array,
    weights: Array,
    covariances: Array,
    class_counts: Array,
    statistics: Array,
    result: Array,
    feature: int,
    weight_history: Array,
) -> None:
    variances, warmups, square_sums = feature_table[0], feature_table[1], feature_table[2]
    model_choice, outlier_counts = statistics[4:8], statistics[8:]
    n_models = 2 if n_static < len(variances) else 1
    n_classes = len(class_counts)
    inputs = np.zeros((n_classes, len(variances)))
    buffers = np.zeros((5, max(n_classes, len(variances))))
    logits, mixture, odds = buffers[0, :n_classes], buffers[1, :n_classes], buffers[2, :n_classes]
    direction, product = buffers[3], buffers[4]
    for t in range(len(labels)):
        label = labels[t]
        event = len(scores) - len(labels) + t
        _scale_inputs(scores[event - lags[t]], warmups, square_sums, class_counts, label >= 0, inputs)
        for e in range(weight_history.shape[1]):
            weight_history[t, e] = weights[0, e]
        log_likelihood_ratio = predicted_probability = 0.0
        run_discount = _compute_run_discount(class_counts, label, model_choice[3] if label == model_choice[2] else 0.0)
        for m in range(n_models):
            size = len(variances) if m else n_static
            covariance = covariances[m]
            probabilities = model_probabilities[event, m]
            for k in range(n_classes):
                logit = 0.0
                for e in range(size):
                    logit += weights[m, e] * inputs[k, e]
                logits[k] = logit
            share = model_choice[0] if m else 1 - model_choice[0] * (n_models - 1)
            convert_to_probabilities(logits, 1.0, probabilities)
            for k in range(n_classes):
                mixture[k] = share * probabilities[k] + (mixture[k] if m else 0.0)
            if label >= 0:
                _compute_direction(inputs, logits, label, size, odds, direction)
                for e in range(size):
                    direction[e] *= run_discount if square_sums[e] >= 0 else 1.0
                variance = multiply_covariance(covariance, direction, size, product)
                probability = probabilities[label]
                loss = -math.log(model_probabilities[event - lags[t], m, label])
                predicted_probability += share * model_probabilities[event - lags[t], m, label]
                log_likelihood_ratio += -loss if m else loss
                curvature = probability * (1 - probability)
                damping = 1 / (1 + curvature * variance)
                for e in range(size):
                    weights[m, e] += damping * (1 - probability) * product[e]
                process_noise = process_noises[m] + _DRIFT_PROCESS_NOISE * track_excess_loss(statistics[2 * m :], loss)
                update_covariance(covariance, product, size, damping * curvature, variances, process_noise)
        outlier_rate = outlier_counts[0] / outlier_counts[1]
        uniform = outlier_rate / n_classes
        for k in range(n_classes):
            mixture[k] = (1 - outlier_rate) * mixture[k] + uniform
        for k in range(result.shape[1]):
            result[t, k, feature] = math.log(mixture[1] / mixture[0] if n_classes == 2 else mixture[k])
        if label >= 0:
            outlier_counts[0] += uniform / (uniform + (1 - outlier_rate) * predicted_probability)  # online EM
            outlier_counts[1] += 1
            class_counts[label] += 1
            _update_model_choice(model_choice, log_likelihood_ratio if n_models > 1 else 0.0, label)
