"""Hedge (Freund and Schapire, 1997): a weighted vote that is itself an expert.

It stores each expert's cumulative loss rather than its weight, so a weight that underflows can recover.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from otl_bench._numeric.jit import compile_allocation_free, compile_inline
from otl_bench._numeric.primitives import compute_margin, get_label, get_predicted_class, is_label
from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.experts import Expert, run_expert

# The rules: an expert's vote, and its loss.
SIGNS = 0  # its sign; 1 if y·score < 0
STRICT_SIGNS = 1  # its sign; 1 if y·score ≤ 0
SCORES = 2  # its score; 1 if y·score < 0 or, for a numeric label, the squared error
PROJECTIONS = 3  # Π(score) = clip((score + 1)/2, 0, 1); (Π(score) − Π(y))²
VOTES = {"sign": SIGNS, "score": SCORES}

_MAX_SQUARED_ERROR = 16.0  # so that one wrong label cannot decide the weights
_ANYTIME_RATE = -1.0  # T is the number of labels received so far


class Hedge(WritableArraysMixin):
    """An expert's weight is β to the power of its loss. Without `beta`, β = √T/(√T + √ln k), where T is `horizon`.

    `n_experts` is k, if one item of `experts` returns the concatenated scores of several.
    """

    accepts_unlabeled = True

    def __init__(
        self, experts: Sequence[Expert], rule: int, beta: float | None, horizon: int | None, n_experts: int = 0
    ) -> None:
        n_experts = n_experts or len(experts)
        self.experts = experts
        self.rule = rule
        if beta:
            self.learning_rate = -math.log(beta)
        elif horizon:
            self.learning_rate = _compute_learning_rate(horizon, n_experts)
        else:
            self.learning_rate = _ANYTIME_RATE
        self.losses = np.zeros(n_experts)
        self.label_count = 0
        self.history = np.empty((0, n_experts))  # the weights at each row of the last block that had labels

    def run(self, rows: Rows, labels: Array) -> Array:
        scores = np.concatenate([run_expert(expert, rows, labels) for expert in self.experts], axis=1)
        scores = scores.reshape(len(scores), len(self.losses), -1)
        combined = np.zeros((len(scores), scores.shape[2]))
        history = np.empty(scores.shape[:2])
        self.label_count = _combine_scores(
            scores, labels, self.rule, self.learning_rate, self.label_count, self.losses, combined, history
        )
        if len(labels):
            self.history = history
        return combined


@compile_inline
def _compute_learning_rate(horizon: int, n_experts: int) -> float:
    """Return −ln β. Python calls this function too, uncompiled."""
    return math.log1p(math.sqrt(math.log(n_experts) / horizon))


@compile_inline
def _project_score(score: float) -> float:
    projection = (score + 1) / 2
    return 0.0 if projection < 0 else 1.0 if projection > 1 else projection


@compile_inline
def _add_vote(scores: Array, expert: int, rule: int, weight: float, votes: Array) -> None:
    if rule == PROJECTIONS:
        votes[0] += weight * _project_score(scores[expert, 0])
    elif rule == SCORES:
        for k in range(scores.shape[1]):
            votes[k] += weight * scores[expert, k]
    elif scores.shape[1] == 1:
        votes[0] += weight * ((scores[expert, 0] > 0) - (scores[expert, 0] < 0))
    else:
        best_class = get_predicted_class(scores, expert)
        if compute_margin(scores, expert, best_class)[0] > 0:  # a tie abstains, as sign(0) does
            votes[best_class] += weight


@compile_inline
def _compute_loss(scores: Array, expert: int, rule: int, label: Any) -> float:
    if isinstance(label, float):
        return min((scores[expert, 0] - label) ** 2, _MAX_SQUARED_ERROR)
    if rule == PROJECTIONS:
        error = _project_score(scores[expert, 0]) - label
        return error * error
    margin = compute_margin(scores, expert, label)[0]
    return 1.0 * (margin <= 0 if rule == STRICT_SIGNS else margin < 0)


@compile_allocation_free
def _combine_scores(
    scores: Array, labels: Array, rule: int, learning_rate: float, label_count: int, losses: Array, combined: Array,
    history: Array,
) -> int:  # fmt: skip
    """Fill `combined` and `history`, update `losses`, and return the new `label_count`."""
    n_samples, n_experts, n_outputs = scores.shape
    for t in range(n_samples):
        rate = learning_rate
        if rate == _ANYTIME_RATE:
            rate = _compute_learning_rate(label_count if label_count else 1, n_experts)
        min_loss = losses[0]
        for expert in range(1, n_experts):
            if losses[expert] < min_loss:
                min_loss = losses[expert]
        total_weight = 0.0
        for expert in range(n_experts):
            history[t, expert] = math.exp(rate * (min_loss - losses[expert]))
            total_weight += history[t, expert]
        label = get_label(labels, t)
        row_scores = scores[t]
        votes = combined[t]
        for expert in range(n_experts):
            _add_vote(row_scores, expert, rule, history[t, expert], votes)
            history[t, expert] /= total_weight
            if is_label(label):
                losses[expert] += _compute_loss(row_scores, expert, rule, label)
        label_count += is_label(label)
        for k in range(n_outputs):
            votes[k] = votes[k] / total_weight - (0.5 if rule == PROJECTIONS else 0.0)
    return label_count
