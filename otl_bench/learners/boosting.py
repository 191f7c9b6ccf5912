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

_LIGHTGBM_OPTIONS = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}


def choose_objective(n_classes: int) -> dict[str, Any]:
    """Return LightGBM's options for the label type."""
    if n_classes > 2:
        return {"objective": "multiclass", "num_class": n_classes}
    return {"objective": "binary" if n_classes else "regression"}


def train_booster(X: Matrix, labels: Array, options: dict[str, Any], offsets: Array | None = None) -> Any:
    """Train LightGBM reproducibly, on one thread. The trees correct `offsets`, which have a column for each output."""
    lightgbm = import_untimed("lightgbm")
    initial_scores = offsets[:, 0] if offsets is not None and offsets.shape[1] == 1 else offsets
    return lightgbm.train(_LIGHTGBM_OPTIONS | options, lightgbm.Dataset(X, labels, init_score=initial_scores))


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
            features, offsets = select_tree_features(X, self.column_indices), self._get_base_scores(len(labels))
            self.booster = train_booster(features, labels, choose_objective(n_classes) | options, offsets)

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
    max_refit_interval: PositiveInt | None = None
    columns: SourceColumns = None
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        options = {
            "num_iterations": self.n_estimators,
            "learning_rate": self.learning_rate,
            "num_leaves": self.num_leaves,
            "min_data_in_leaf": self.min_child_samples,
        }
        X, labels = sample_pooled_sources(sources, self.random_state, self.label_type)
        fit_trees = partial(_BoostedTrees, n_classes=self.n_classes_, options=options)
        return RefittingExpert(fit_trees, X, labels, growth=0.5, max_interval=self.max_refit_interval)


class GradientBoosting(_GradientBoosting, OnlineClassifier):
    """LightGBM, refitted on the sources and the labelled target rows so far.

    The first refit follows 10 target labels, and the next each time that their number has grown by half. All labelled
    rows are stored. Training is deterministic, on one thread.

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
    max_refit_interval : int, optional
        The maximum number of labels between two refits. With it, the model follows drift sooner, and the time grows
        with the square of a long stream.
    columns
        As in `PAIO`.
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
