"""scikit-learn's extremely randomized trees, refitted in batch as the stream grows."""

import warnings
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Matrix, convert_to_dense, select_columns
from otl_bench._utils.cache import import_untimed
from otl_bench._utils.hashing import create_rng
from otl_bench._utils.parameters import PositiveInt, Seed, require_real
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, convert_weights_to_logits
from otl_bench.learners.online import OnlineLearner
from otl_bench.learners.refitting import RefittingExpert, find_used_columns, sample_pooled_sources
from otl_bench.learners.regressor import OnlineRegressor
from otl_bench.learners.sources import SourceColumns, Sources
from otl_bench.limits import MAX_DENSE_VALUES
from otl_bench.registry import SourceMode

_MIN_REFIT_INTERVAL = 10
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


class _Forest:
    """An immutable forest. One more tree's worth of votes is split evenly, so that no probability is 0."""

    def __init__(
        self, X: Matrix | None, labels: Array, n_source_rows: int, n_classes: int, options: dict[str, Any]
    ) -> None:
        self.n_classes = n_classes
        self.forest = None
        if X is not None:
            self.column_indices = find_used_columns(X)
            ensemble = import_untimed("sklearn.ensemble")
            self.forest = (ensemble.ExtraTreesClassifier if n_classes else ensemble.ExtraTreesRegressor)(**options)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")  # a stream starts with few rows
                self.forest.fit(self._build_features(X, np.arange(len(labels)) >= n_source_rows), labels)

    def __deepcopy__(self, _: object) -> _Forest:
        return self

    def score(self, X: Matrix) -> Array:
        if not self.n_classes:
            if self.forest is None:
                return np.zeros((X.shape[0], 1))
            return self.forest.predict(self._build_features(X, np.ones(X.shape[0])))[:, None]
        votes = np.full((X.shape[0], self.n_classes), 1 / self.n_classes)
        if self.forest is not None:
            probabilities = self.forest.predict_proba(self._build_features(X, np.ones(X.shape[0])))
            votes[:, self.forest.classes_] += self.forest.n_estimators * probabilities
        return convert_weights_to_logits(votes)

    def _build_features(self, X: Matrix, is_target: Array) -> Matrix:
        """scikit-learn's dense and sparse splitters differ, so the size alone decides between them."""
        features = sp.hstack([sp.csr_array(select_columns(X, self.column_indices)), is_target[:, None]], "csr", float)
        features.data = features.data.clip(-_MAX_FLOAT32, _MAX_FLOAT32)
        return convert_to_dense(features) if np.prod(features.shape) < MAX_DENSE_VALUES // 8 else features


class _ExtraTrees(OnlineLearner):
    source_mode: ClassVar[SourceMode] = "optional"
    holds_gil: ClassVar[bool] = True
    n_estimators: PositiveInt = 40
    max_features: Annotated[float, require_real("a number above 0, and at most 1", lambda value: 0 < value <= 1)] = 0.4
    max_source_rows: PositiveInt = 2000
    max_refit_interval: PositiveInt | None = None
    columns: SourceColumns = None
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        rng = create_rng(self.random_state, "trees")
        X, labels = sample_pooled_sources(sources, self.random_state, self.label_type)
        if X is not None:
            sample = rng.permutation(len(labels))[: self.max_source_rows]
            X, labels = X[sample], labels[sample]
        options = {
            "n_estimators": self.n_estimators,
            "max_features": float(self.max_features),
            "random_state": rng.randint(2**31 - 1),
        }
        fit_forest = partial(_Forest, n_source_rows=len(labels), n_classes=self.n_classes_, options=options)
        return RefittingExpert(fit_forest, X, labels, 0.25, _MIN_REFIT_INTERVAL, self.max_refit_interval)


class ExtraTrees(_ExtraTrees, OnlineClassifier):
    """Extremely randomized trees, refitted on sampled sources and the target so far.

    A further column marks the target's rows. The trees are refitted each time that the number of target labels has
    grown by a quarter: by at least 10, and by at most any `max_refit_interval`. All labelled rows are stored.

    Parameters
    ----------
    n_estimators : int, default=40
        The number of trees.
    max_features : float, default=0.4
        The share of the columns that a split draws.
    max_source_rows : int, default=2000
        The size of the random sample of the sources.
    max_refit_interval, columns
        As in `GradientBoosting`.
    random_state : int or None, default=0
        The seed of the sample and of the trees.

    Examples
    --------
    >>> model = ExtraTrees().fit([[value] for value in range(100)], [0] * 50 + [1] * 50)
    >>> model.prequential([[3], [97]], [0, 1])
    array([0, 1])

    References
    ----------
    Geurts, Ernst and Wehenkel. Extremely Randomized Trees. Machine Learning, 2006.
    """

    config_name: ClassVar[str] = "ExtraTrees"
    scores_are_logits: ClassVar[bool] = True


class ExtraTreesRegressor(_ExtraTrees, OnlineRegressor):
    """Extremely randomized regression trees, refitted as the target grows.

    Parameters
    ----------
    n_estimators, max_features, max_source_rows, max_refit_interval, columns, random_state
        As in `ExtraTrees`.

    Examples
    --------
    >>> model = ExtraTreesRegressor().fit([[value] for value in range(100)], [0] * 50 + [10] * 50)
    >>> model.prequential([[3], [97]], [0, 10])
    array([ 0., 10.])

    References
    ----------
    Geurts, Ernst and Wehenkel. Extremely Randomized Trees. Machine Learning, 2006.
    """

    config_name: ClassVar[str] = "ExtraTrees"
