"""Feature selection by the Feature Generating Machine, with the inexact solver of Wu et al.

The selected features depend on where that solver stops, so its constants are part of the definition.
"""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length

from otl_bench._numeric.rows import Array, Matrix, MatrixLike, select_columns
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.preprocessing.base import Step

_MAX_GROUPS = 19
_MAX_FISTA_STEPS = 20
_MAX_BACKTRACKS = 40
_BACKTRACK_FACTOR = 0.6
_TOLERANCE = 0.001


class FGM(Step, SelectorMixin):
    """Select features with the Feature Generating Machine (two classes).

    It adds up to 19 groups of `B` features that minimise ½(Σ_g ‖w_g‖)² + C·Σ max(0, 1 − y·score)², and selects their
    union.

    Parameters
    ----------
    B : int, default=5
        The number of features in a group.
    C : float, default=5.0
        The weight of the squared hinge loss.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        The mask of the selected features.

    Examples
    --------
    >>> FGM(B=1).fit([[1, 0, 0], [-1, 0, 0]], [1, -1]).get_support(indices=True)
    array([0])

    References
    ----------
    Tan, Wang and Tsang, "Learning sparse SVM for feature selection on very high dimensional datasets", ICML 2010.
    """

    config_name: ClassVar[str] = "fgm"
    two_classes_only: ClassVar[bool] = True
    preserves_columns: ClassVar[bool] = False
    B: PositiveInt = 5
    C: PositiveFloat = 5.0

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        return super().get_feature_names_out(input_features)[self.support_]

    def transform_feature_types(self, input_types: Array | None) -> Array | None:
        return None if input_types is None else input_types[self.support_]

    def transform_feature_mask(self, mask: Array) -> Array:
        return mask[self.support_]

    def _fit_matrix(self, X: Matrix, y: MatrixLike | None, samples_per_feature: Array) -> None:
        if y is None:
            raise ValueError("FGM requires y to be passed, but the target y is None")
        check_classification_targets(y)
        check_consistent_length(X, y)
        classes, labels = np.unique(np.asarray(y), return_inverse=True)
        if len(classes) != 2:
            raise ValueError(f"Only binary classification is supported by FGM; found {len(classes)} class(es)")
        n_features = X.shape[1]
        self.support_ = np.zeros(n_features, bool)
        self.support_[_select_features(sp.csc_array(X), 2.0 * labels - 1, min(self.B, n_features), self.C)] = True

    def _transform_matrix(self, X: Matrix) -> Matrix:
        return select_columns(X, np.flatnonzero(self.support_))

    def _get_support_mask(self) -> Array:
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


def _select_features(X: sp.csc_array, y: Array, group_size: int, C: float) -> Array:
    """Return the feature indices of all groups, by the cutting-plane method."""
    selected = np.empty(0, np.intp)
    weights = np.empty((0, group_size))
    slack = np.ones(len(y))
    lipschitz = 0.1 * len(y) * C
    objectives = [C * len(y)]
    for group_count in range(1, _MAX_GROUPS + 1):
        group = np.argsort(-((X.T @ (slack * y)) ** 2), kind="stable")[:group_size]
        selected = np.append(selected, group)
        problem = _RestrictedProblem(X[:, selected], y, C)
        weights, lipschitz = problem.run_fista(np.vstack([weights, np.zeros(group_size)]), lipschitz)
        lipschitz /= 2
        slack = problem.compute_slack(weights)
        objectives.append(problem.compute_objective(weights))
        if group_count > 2 and abs(objectives[-2] - objectives[-3]) < _TOLERANCE * objectives[0]:
            break
    return selected


class _RestrictedProblem:
    """The objective on the groups selected so far. `weights` has one row for each group."""

    def __init__(self, X: sp.csc_array, y: Array, C: float) -> None:
        self.X = X
        self.y = y
        self.C = C

    def compute_slack(self, weights: Array) -> Array:
        return np.maximum(1 - self.y * (self.X @ weights.ravel()), 0)

    def compute_objective(self, weights: Array) -> float:
        return _compute_penalty(weights) + self.C * float(np.sum(self.compute_slack(weights) ** 2))

    def run_fista(self, weights: Array, lipschitz: float) -> tuple[Array, float]:
        """Run FISTA with backtracking. Return the weights and the estimate of the Lipschitz constant."""
        previous_weights = weights
        previous_momentum = momentum = 1.0
        initial_objective = previous_objective = self.compute_objective(weights)
        for iteration in range(_MAX_FISTA_STEPS):
            point = weights + (previous_momentum - 1) / momentum * (weights - previous_weights)
            slack = self.compute_slack(point)
            loss = self.C * np.sum(slack**2)
            gradient = (-2 * self.C * (self.X.T @ (slack * self.y))).reshape(point.shape)
            lipschitz *= _BACKTRACK_FACTOR
            for _ in range(_MAX_BACKTRACKS):
                candidate = _apply_proximal_operator(point - gradient / lipschitz, 1 / lipschitz)
                step = candidate - point
                objective = self.compute_objective(candidate)
                loss_bound = loss + np.sum(gradient * step) + lipschitz / 2 * np.sum(step**2)
                if objective < loss_bound + _compute_penalty(candidate):
                    break
                lipschitz /= _BACKTRACK_FACTOR
            previous_weights, weights = weights, candidate
            previous_momentum, momentum = momentum, (1 + np.sqrt(1 + 4 * momentum * momentum)) / 2
            if iteration and abs(previous_objective - objective) < _TOLERANCE * initial_objective:
                break
            previous_objective = objective
        return weights, lipschitz


def _compute_penalty(weights: Array) -> float:
    return 0.5 * float(np.linalg.norm(weights, axis=1).sum()) ** 2


def _apply_proximal_operator(weights: Array, step_size: float) -> Array:
    """The proximal operator of the penalty, which soft-thresholds the groups' norms."""
    norms = np.linalg.norm(weights, axis=1)
    sorted_norms = np.sort(norms)[::-1]
    thresholds = step_size * np.cumsum(sorted_norms) / (1 + step_size * np.arange(1, len(norms) + 1))
    active_thresholds = thresholds[sorted_norms > thresholds]
    if not len(active_thresholds):
        return np.zeros_like(weights)
    return weights * (np.maximum(norms - active_thresholds[-1], 0) / np.where(norms > 0, norms, 1))[:, None]
