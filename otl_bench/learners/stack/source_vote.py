"""A vote of each source's own models, which finds the useful sources and reverses the flipped ones."""

import math

import numpy as np

from otl_bench._numeric.jit import compile_vectorized
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.laplace import convert_to_probabilities, update_shared_weights
from otl_bench.learners.stack.settings import MIN_SKILL, SOURCE_VARIANCE, VOTE_FORGETTING, VOTE_LEARNING_RATE
from otl_bench.learners.stack.source_models import DenseSources


class SourceVote(WritableArraysMixin):
    """Hedge on the recent log loss. Each model's logits are multiplied by its own learned slope, of either sign."""

    def __init__(self, sources: DenseSources) -> None:
        self.models = sources.models
        self.prior_log_shares = 2 * np.log(np.maximum(sources.skills, MIN_SKILL)).ravel()
        self.slopes = (sources.signs * (sources.skills > 0)).astype(float).reshape(-1, 1)
        self.slope_variances = np.full((len(self.slopes), 1, 1), SOURCE_VARIANCE)
        self.losses = np.zeros(len(self.slopes))

    def run(self, dense: DenseBatch, labels: Array, row_weights: Array) -> tuple[Array, Array]:
        """Return each event's logits, and each source's weight: the sum of its models' shares times their slopes."""
        scores = self.models.score(dense.source_scaled, dense.target_scaled)
        n_events, n_kinds, n_sources, n_outputs = scores.shape
        logits, weights = np.zeros((n_events, n_outputs)), np.empty((n_events, n_kinds * n_sources))
        state = self.prior_log_shares, self.slopes, self.slope_variances, self.losses
        _run_vote(scores.reshape(n_events, -1, n_outputs, 1), labels, row_weights, *state, logits, weights)
        return logits, weights.reshape(n_events, n_kinds, n_sources).sum(axis=1)


@compile_vectorized
def _run_vote(
    scores: Array,
    labels: Array,
    row_weights: Array,
    prior_log_shares: Array,
    slopes: Array,
    slope_variances: Array,
    losses: Array,
    logits: Array,
    weights: Array,
) -> None:
    n_models, n_outputs = scores.shape[1:3]
    log_shares, shares = np.zeros(n_models), np.zeros(n_models)
    model_logits, probabilities = np.zeros(n_outputs), np.zeros(max(n_outputs, 2))
    work, prior_variance = np.zeros((2, 1)), np.full(1, SOURCE_VARIANCE)
    for t, label in enumerate(labels):
        for model in range(n_models):
            log_shares[model] = prior_log_shares[model] - VOTE_LEARNING_RATE * losses[model]
        convert_to_probabilities(log_shares, shares)
        for model in range(n_models):
            weights[t, model] = shares[model] * slopes[model, 0]
            for k in range(n_outputs):
                model_logits[k] = slopes[model, 0] * scores[t, model, k, 0]
                logits[t, k] += shares[model] * model_logits[k]
            if label >= 0:
                convert_to_probabilities(model_logits, probabilities)
                losses[model] -= row_weights[t] * (math.log(probabilities[label]) + VOTE_FORGETTING * losses[model])
                posterior = slopes[model], slope_variances[model], prior_variance, VOTE_FORGETTING / 10
                update_shared_weights(scores[t, model], probabilities, label, row_weights[t], posterior, work)
