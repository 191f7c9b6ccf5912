"""The meta-learner: online Bayesian logistic regression on the base learners' scores."""

from collections.abc import Sequence

import numpy as np

from otl_bench._numeric.jit import compile_vectorized, compile_vectorized_inline
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.pending import NO_SCORES, OWN_SCORES
from otl_bench.learners.stack.laplace import convert_to_probabilities, update_shared_weights, write_log_ratios
from otl_bench.learners.stack.settings import ORDERED, ORDERED_SHRINKAGE, SWITCH_RATE, TARGET_ONLY_PRIOR, Prior

MODEL_COUNT = ORDERED + 1


class NestedModels(WritableArraysMixin):
    """The weights of three nested linear models: target-only, transfer, and ordered stream.

    `priors` are sorted by their first model. In the last, `ordered_shrinkage` multiplies the others' prior means.
    """

    def __init__(
        self,
        priors: Sequence[Prior],
        process_noise: float,
        ordered_process_noise: float,
        ordered_prior: float,
        ordered_shrinkage: float,
    ) -> None:
        first_models, means, self.variances, target_only_means, *_ = np.array(priors, float).T.copy()
        self.sizes = np.searchsorted(first_models, range(MODEL_COUNT), side="right")
        ordered_means = np.where(first_models == ORDERED, means, ordered_shrinkage * means)
        self.prior_means = np.array([target_only_means, means, ordered_means])
        self.process_noises = np.array([process_noise, process_noise, ordered_process_noise], float)
        independent_shares = (1 - ordered_prior) * np.array([TARGET_ONLY_PRIOR, 1 - TARGET_ONLY_PRIOR])
        self.prior_shares = np.append(independent_shares, ordered_prior)
        self.reset_weights()

    def reset_weights(self) -> None:
        self.means = self.prior_means.copy()
        self.covariances = np.array([np.diag(self.variances)] * MODEL_COUNT)


class MetaLearner(NestedModels):
    """Averages the models by their posterior probabilities. A weight is shared by all classes."""

    def __init__(
        self, priors: Sequence[Prior], process_noise: float, ordered_process_noise: float, ordered_prior: float
    ) -> None:
        super().__init__(priors, process_noise, ordered_process_noise, ordered_prior, ORDERED_SHRINKAGE)
        self.shares = self.prior_shares.copy()
        self.switch_rate = SWITCH_RATE

    def run(self, scores: Array, labels: Array, row_weights: Array, slots: Array, pending_scores: Array) -> Array:
        """Return each event's logits. `slots` are those of `PendingScores.assign_slots`.

        Each model's own logits are written to the last MODEL_COUNT columns of `scores`.
        """
        logits = np.empty((len(labels), scores.shape[1]))
        priors = self.sizes, self.variances, self.process_noises, self.prior_shares, self.switch_rate
        state = self.means, self.covariances, self.shares
        _run_meta_learner(scores, labels, row_weights, slots, pending_scores, *priors, *state, logits)
        return logits


@compile_vectorized_inline
def _compute_logits(scores: Array, weights: Array, logits: Array) -> None:
    for k in range(len(logits)):
        logit = 0.0
        for e in range(len(weights)):
            logit += weights[e] * scores[k, e]
        logits[k] = logit


@compile_vectorized
def _run_meta_learner(
    scores: Array,
    labels: Array,
    row_weights: Array,
    slots: Array,
    pending_scores: Array,
    sizes: Array,
    variances: Array,
    process_noises: Array,
    prior_shares: Array,
    switch_rate: float,
    means: Array,
    covariances: Array,
    shares: Array,
    mixture_logits: Array,
) -> None:
    n_outputs, n_scores = scores.shape[1], len(variances)
    logits, mixture = np.zeros(n_outputs, scores.dtype), np.zeros(max(n_outputs, 2))
    probabilities, work = np.zeros((MODEL_COUNT, len(mixture))), np.zeros((2, n_scores))
    for t, label in enumerate(labels):
        mixture[:] = 0
        for model in range(MODEL_COUNT):
            _compute_logits(scores[t], means[model, : sizes[model]], logits)
            convert_to_probabilities(logits, probabilities[model])
            for k in range(n_outputs):
                scores[t, k, n_scores + model] = logits[k]
            for k in range(len(mixture)):
                mixture[k] += shares[model] * probabilities[model, k]
        write_log_ratios(mixture, mixture_logits[t])
        slot, weight = slots[t], row_weights[t]
        if label < 0 and slot >= 0:
            for k in range(n_outputs):
                for e in range(scores.shape[2]):
                    pending_scores[slot, k, e] = scores[t, k, e]
        if label < 0 or slot == NO_SCORES:
            continue
        predicted_scores = scores[t] if slot == OWN_SCORES else pending_scores[slot]
        for model in range(MODEL_COUNT):
            model_means, current = means[model, : sizes[model]], probabilities[model]
            likelihood = current[label]
            if slot != OWN_SCORES:  # a model is judged by what it predicted, and it learns from where it is now
                for k in range(n_outputs):
                    logits[k] = predicted_scores[k, n_scores + model]
                convert_to_probabilities(logits, current)
                likelihood = current[label]
                _compute_logits(predicted_scores, model_means, logits)
                convert_to_probabilities(logits, current)
            shares[model] *= likelihood**weight
            posterior = model_means, covariances[model], variances, process_noises[model]
            update_shared_weights(predicted_scores, current, label, weight, posterior, work)
        total = shares.sum()
        for model in range(MODEL_COUNT):
            shares[model] = (1 - switch_rate) * shares[model] / total + switch_rate * prior_shares[model]
