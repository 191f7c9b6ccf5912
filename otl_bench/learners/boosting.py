"""Gradient-boosted trees, refitted in batch as the stream grows."""

from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Matrix, select_columns
from otl_bench._utils.cache import import_untimed
from otl_bench._utils.parameters import PositiveFloat, PositiveInt, Seed, require_integer
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, convert_weights_to_logits
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.refitting import RefittingExpert, find_used_columns, sample_pooled_sources
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import SourceColumns, Sources
from otl_bench.registry import SourceMode

FIRST_REFIT = 10  # labelled target rows
LIGHTGBM_OPTIONS = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "seed": 0}


def choose_objective(n_classes: int) -> dict[str, Any]:
    """Return LightGBM's options for the label type."""
    if n_classes > 2:
        return {"objective": "multiclass", "num_class": n_classes}
    return {"objective": "binary" if n_classes else "regression"}


def select_tree_features(X: Matrix, indices: Array) -> Matrix:
    """LightGBM takes SciPy's sparse matrices, but not its sparse arrays."""
    selected = select_columns(X, indices)
    return selected if isinstance(selected, np.ndarray) else sp.csr_matrix(selected)


class _BoostedTrees:
    """An immutable LightGBM model. Classes start from their smoothed frequencies, so no probability is 0."""

    def __init__(self, X: Matrix | None, labels: Array, n_classes: int, options: dict[str, Any]) -> None:
        self.base_scores = np.zeros((1, 1))
        if n_classes:
            self.base_scores = convert_weights_to_logits(np.bincount(labels, minlength=n_classes)[None] + 1.0)
        self.booster = None
        if X is None:
            return
        self.column_indices = find_used_columns(X)
        if len(self.column_indices):
            lightgbm = import_untimed("lightgbm")
            parameters = LIGHTGBM_OPTIONS | choose_objective(n_classes) | options
            initial_scores = self._get_base_scores(len(labels))
            if n_classes <= 2:
                initial_scores = initial_scores[:, 0]
            dataset = lightgbm.Dataset(
                select_tree_features(X, self.column_indices), labels, init_score=initial_scores, params=parameters
            )
            self.booster = lightgbm.train(parameters, dataset)

    def __deepcopy__(self, _: object) -> _BoostedTrees:
        return self

    def score(self, X: Matrix) -> Array:
        scores = self._get_base_scores(X.shape[0])
        if self.booster is not None:
            tree_scores = self.booster.predict(
                select_tree_features(X, self.column_indices), raw_score=True, num_threads=1
            )
            scores += np.reshape(tree_scores, scores.shape)
        return scores

    def _get_base_scores(self, n_samples: int) -> Array:
        return np.repeat(self.base_scores, n_samples, axis=0)


class _GradientBoosting(OnlineLearner):
    source_mode: ClassVar[SourceMode] = "optional"
    n_estimators: PositiveInt = 100
    learning_rate: PositiveFloat = 0.1
    num_leaves: Annotated[int, require_integer(2, 131_072)] = 31
    min_child_samples: PositiveInt = 20
    max_refit_interval: PositiveInt = 1000
    columns: SourceColumns = None
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        options = {
            "num_iterations": self.n_estimators,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_child_samples,
        }
        X, labels = sample_pooled_sources(sources, self.random_state, type(self.label_type.unlabeled))
        fit_trees = partial(_BoostedTrees, n_classes=self.n_classes_, options=options)
        return RefittingExpert(fit_trees, X, labels, FIRST_REFIT, 0.5, (1, self.max_refit_interval))


class GradientBoosting(_GradientBoosting, OnlineClassifier):
    """LightGBM, refitted on the sources and the labelled target rows so far.

    The first refit follows 10 target labels, and the next each time that their number has grown by half or by
    `max_refit_interval`, whichever is less. All labelled rows are stored. Training is deterministic, on one thread.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of boosting rounds.
    learning_rate : float, default=0.1
        The shrinkage of each tree.
    num_leaves : int, default=31
        The maximum number of leaves of a tree.
    min_child_samples : int, default=20
        The minimum number of rows in a leaf.
    max_refit_interval : int, default=1000
        The maximum number of labels between two refits.
    columns : int, mask, list or dict, optional
        The columns that the sources cover: a count of leading columns, a boolean mask, or a list of indices, ranges
        and names. A dict has one selection for each source. The default is all columns.
    random_state : int or None, default=0
        The seed of the resampling by `sample_weight`.

    Examples
    --------
    >>> model = GradientBoosting().fit([[value] for value in range(100)], [0] * 50 + [1] * 50)
    >>> model.prequential([[3], [97]], [0, 1])
    array([0, 1])

    References
    ----------
    Ke et al. LightGBM: A Highly Efficient Gradient Boosting Decision Tree. NIPS, 2017.
    """

    config_name: ClassVar[str] = "GradientBoosting"
    scores_are_logits: ClassVar[bool] = True


class GradientBoostingRegressor(_GradientBoosting, OnlineRegressor):
    """LightGBM's regression, refitted on the sources and the target rows so far.

    Parameters
    ----------
    n_estimators, learning_rate, num_leaves, min_child_samples, max_refit_interval, columns, random_state
        As in `GradientBoosting`.

    Examples
    --------
    >>> model = GradientBoostingRegressor().fit([[value] for value in range(100)], [0] * 50 + [10] * 50)
    >>> model.prequential([[3], [97]], [0, 10]).round()
    array([ 0., 10.])

    References
    ----------
    Ke et al. LightGBM: A Highly Efficient Gradient Boosting Decision Tree. NIPS, 2017.
    """

    config_name: ClassVar[str] = "GradientBoosting"
