"""Parameter transfer: logistic models whose weights are regularised towards the source's. Neither has an intercept."""

import math
from typing import ClassVar, cast

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.jit import compile_kernel
from otl_bench._numeric.logistic import LogisticProblem, SolverOptions, create_logistic_problem
from otl_bench._numeric.primitives import UNLABELED, get_label
from otl_bench._numeric.rows import Array, Matrix, RowArrays, Rows, stack_rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import Fraction, PositiveFloat
from otl_bench.learners.arow import compute_score_moments, update_posterior
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert
from otl_bench.learners.linear import LinearFunction
from otl_bench.learners.pa_family import WHOLE_ROW
from otl_bench.learners.sources import Source, SourceColumns, Sources
from otl_bench.learners.warmup import find_labeled_prefix
from otl_bench.registry import SourceMode

_FIRST_REFIT_SIZE = 16
_MAX_SOURCE_ROWS_PER_LABEL = 500  # of a refit that passes over the sources; so their size adds no further passes
_WARM_START_OPTIONS = SolverOptions(tolerance=1e-2)
_REFIT_OPTIONS = SolverOptions(cg_tolerance=0.2, diagonal_fraction=0.03)  # fewer passes over the rows near the optimum


class PriorLogistic(OnlineClassifier):
    """Online logistic regression with the source model as its prior (two classes).

    It follows the minimum of Σ target losses + closeness·‖θ − θ_S‖² by one Laplace step a row, with a diagonal
    covariance. θ_S minimises the mean source loss + ridge·‖θ_S‖², and is 0 without sources. The defaults suit rows of
    unit norm.

    Parameters
    ----------
    closeness : float, default=0.02
        The coupling strength λ: half the prior's precision.
    ridge : float, default=1e-5
        The L2 penalty of the source model.
    columns
        As in `PAIO`.

    Examples
    --------
    >>> PriorLogistic().fit([[1, 0], [0, 1]], [1, -1]).prequential([[0, 2]], [-1])
    array([-1])

    References
    ----------
    Chelba and Acero, "Adaptation of maximum entropy capitalizer: little data can help a lot", EMNLP 2004.
    """

    config_name: ClassVar[str] = "PriorLogistic"
    source_mode: ClassVar[SourceMode] = "optional"
    two_classes_only: ClassVar[bool] = True
    scores_are_logits: ClassVar[bool] = True
    parameters_per_feature: ClassVar[int] = 2
    closeness: PositiveFloat = 0.02
    ridge: PositiveFloat = 1e-5
    columns: SourceColumns = None

    def build(self, sources: Sources | None) -> Expert:
        means = np.zeros(self.n_features_in_)
        if sources:
            source = sources.pooled
            problem = create_logistic_problem(source.rows.copy_matrix(), source.labels)
            means = problem.solve(source.weights / source.weights.sum() / self.ridge)
        return _LaplaceExpert(np.column_stack([means, np.full(len(means), 0.5 / self.closeness)]))


class JointLogistic(OnlineClassifier):
    """Coupled source and target logistic models, fitted jointly (two classes).

    The objective is α·(mean source loss of θ_S) + (1 − α)·(mean target loss of θ_T) + closeness·‖θ_T − θ_S‖² +
    ridge·‖θ_S‖². θ_T predicts. It starts as the source model, and is refitted after 16, 32, 64, … labelled target
    rows, all of which stay in memory. θ_S stays fixed while the sources have over 500 rows for each of those. The
    defaults suit rows of unit norm.

    Parameters
    ----------
    alpha : float, default=0.5
        α, the weight of the source loss.
    closeness : float, default=1e-5
        The coupling strength λ.
    ridge : float, default=1e-5
        The L2 penalty of the source model.
    columns
        As in `PAIO`.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features)
        θ_T.

    Examples
    --------
    >>> JointLogistic().fit([[1, 0], [0, 1]], [1, -1]).prequential([[0, 2]], [-1])
    array([-1])

    References
    ----------
    Evgeniou and Pontil, "Regularized multi-task learning", KDD 2004.
    """

    config_name: ClassVar[str] = "JointLogistic"
    source_mode: ClassVar[SourceMode] = "optional"
    two_classes_only: ClassVar[bool] = True
    scores_are_logits: ClassVar[bool] = True
    alpha: Fraction = 0.5
    closeness: PositiveFloat = 1e-5
    ridge: PositiveFloat = 1e-5
    columns: SourceColumns = None

    def build(self, sources: Sources | None) -> Expert:
        return _JointExpert(
            sources.pooled if sources else None, self.n_features_in_, self.alpha, self.closeness, self.ridge
        )

    @property
    def coef_(self) -> Array:
        return cast("_JointExpert", self.expert_).function.weights.T


class _LaplaceExpert(WritableArraysMixin):
    accepts_unlabeled = True

    def __init__(self, posterior: Array) -> None:
        self.posterior = posterior  # each weight's mean and variance

    def run(self, rows: Rows, labels: Array) -> Array:
        scores = np.empty((len(rows), 1))
        _run_laplace_epoch(rows.arrays, rows.order, labels, self.posterior, scores)
        return scores


@compile_kernel
def _run_laplace_epoch(X: RowArrays, order: Array, labels: Array, posterior: Array, scores: Array) -> None:
    for t in range(len(order)):
        scores[t, 0], variance = compute_score_moments(X, order[t], posterior, 0)
        label = get_label(labels, t)
        if label != UNLABELED:
            probability = 1 / (1 + math.exp(-scores[t, 0]))
            curvature = probability * (1 - probability)
            update_posterior(X, order[t], posterior, 0, (label - probability) / (1 + curvature * variance), curvature)


class _JointExpert:
    """With θ_T = θ_S + scale·δ, the objective is one L2-regularised logistic regression on the columns of θ_S and δ."""

    accepts_unlabeled = True

    def __init__(self, source: Source | None, n_features: int, alpha: float, closeness: float, ridge: float) -> None:
        self.total_target_cost = (1 - alpha) / ridge
        self.scale = math.sqrt(ridge / closeness)
        self.target_problem = LogisticProblem(n_features)
        self.joint_problem = LogisticProblem(2 * n_features)
        self.source_costs = np.empty(0)
        self.solution = np.zeros(2 * n_features)
        if source:
            X = sp.csr_array(source.rows.copy_matrix())
            X.resize(X.shape[0], 2 * n_features)
            self.source_costs = alpha * source.weights / source.weights.sum() / ridge
            self.joint_problem = create_logistic_problem(X, source.labels)
            self.solution = self.joint_problem.solve(self.source_costs)
        self.function = LinearFunction(n_features, 1, WHOLE_ROW)
        self.function.weights[:, 0] = self.solution[:n_features]
        self.target_blocks: list[Matrix] = []
        self.pending_blocks: list[Matrix] = []
        self.pending_labels: list[int] = []
        self.remaining_count = _FIRST_REFIT_SIZE

    def run(self, rows: Rows, labels: Array) -> Array:
        if not len(labels):
            return self.function.score(rows)
        labeled_indices, stop = find_labeled_prefix(labels, self.remaining_count)
        scores = self.function.score(rows[:stop])
        if len(labeled_indices):
            self.pending_blocks.append(rows[labeled_indices].copy_matrix())
            self.pending_labels += labels[labeled_indices].tolist()
            self.remaining_count -= len(labeled_indices)
        if not self.remaining_count:
            self._refit_weights()
        if stop == len(rows):
            return scores
        return np.concatenate([scores, self.run(rows[stop:], labels[stop:])])

    def _refit_weights(self) -> None:
        X = sp.csr_array(stack_rows(self.pending_blocks))
        labels = np.array(self.pending_labels)
        self.pending_blocks = []
        self.pending_labels = []
        self.target_blocks.append(X)
        self.target_problem.append_rows(self.scale * X, labels)
        self.joint_problem.append_rows(sp.hstack([X, self.scale * X], format="csr"), labels)
        n_targets = len(self.target_problem.signs)
        target_costs = np.full(n_targets, self.total_target_cost / n_targets)
        # Most Newton steps go to δ, so they are taken on the target rows alone, with θ_S fixed.
        source_weights, difference = np.split(self.solution, 2)
        offsets = np.concatenate([block @ source_weights for block in self.target_blocks])
        difference = self.target_problem.solve(target_costs, difference, _WARM_START_OPTIONS, offsets)
        self.solution = np.append(source_weights, difference)
        if len(self.source_costs) <= _MAX_SOURCE_ROWS_PER_LABEL * n_targets:
            costs = np.append(self.source_costs, target_costs)
            self.solution = self.joint_problem.solve(costs, self.solution, _REFIT_OPTIONS)
        source_weights, difference = np.split(self.solution, 2)
        self.function.weights[:, 0] = source_weights + self.scale * difference
        self.remaining_count = n_targets
