"""TrAdaBoost: boosting that lowers the weight of the source rows that contradict the target."""

import math
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np

from otl_bench._numeric.rows import Array, Matrix
from otl_bench._utils.parameters import PositiveInt, Seed, require_integer
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.boosting import select_tree_features, train_booster
from otl_bench.learners.experts import Expert
from otl_bench.learners.refitting import RefittingExpert, find_used_columns, sample_pooled_sources
from otl_bench.learners.sources import SourceColumns, Sources
from otl_bench.registry import SourceMode

_REFIT_GROWTH = 0.25
_ERROR_BOUNDS = 1e-3, 0.499  # the algorithm needs an error above 0 and below ½


class _BoostedVote:
    """The first `n_source_rows` are the sources'. A tree fits the weighted signs, which is the Gini criterion."""

    def __init__(self, X: Matrix | None, labels: Array, n_source_rows: int, n_rounds: int, options: Any) -> None:
        self.majority = 1.0 if 2 * labels.sum() >= len(labels) else -1.0  # the score if there is no tree
        self.vote_weights: list[float] = []
        if X is None or not len(column_indices := find_used_columns(X)):
            return
        self.column_indices = column_indices
        signs, weights, previous_scores = 2.0 * labels - 1, np.ones(len(labels)), np.zeros(len(labels))
        is_target = np.arange(len(labels)) >= n_source_rows
        source_factor = 1 / (1 + math.sqrt(2 * math.log(max(n_source_rows, 1)) / n_rounds))

        def reweight_rows(scores: Array, _: object) -> tuple[Array, Array]:
            """LightGBM calls this before each round, with the sum of all trees so far."""
            if (scores != previous_scores).any():
                is_wrong = (scores >= previous_scores) != labels
                error = weights[is_wrong & is_target].sum() / (weights[is_target].sum() or 1)
                odds = 1 / np.clip(error, *_ERROR_BOUNDS) - 1
                weights[is_wrong] *= np.where(is_target[is_wrong], odds, source_factor)
                weights[:] /= weights.mean()
                previous_scores[:] = scores
                self.vote_weights.append(math.log(odds))
            return -weights * signs, weights.copy()

        options = options | {"objective": reweight_rows, "num_iterations": n_rounds + 1}
        self.booster = train_booster(select_tree_features(X, column_indices), labels, options)

    def __deepcopy__(self, _: object) -> _BoostedVote:
        return self

    def score(self, X: Matrix) -> Array:
        if not self.vote_weights:
            return np.full((X.shape[0], 1), self.majority)
        features, votes = select_tree_features(X, self.column_indices), np.zeros(X.shape[0])
        first_index = len(self.vote_weights) // 2
        for index, weight in enumerate(self.vote_weights[first_index:], first_index):
            scores = self.booster.predict(features, index, num_iteration=1, raw_score=True, num_threads=1)
            votes += np.where(scores >= 0, weight, -weight)
        return votes[:, None] / sum(self.vote_weights[first_index:])


class TrAdaBoost(OnlineClassifier):
    """Boosted trees on all rows, in which a misclassified source row loses weight.

    It is a batch method for two classes. It is refitted after 10 target labels, and then each time that their number
    has grown by a quarter. Without sources, it is AdaBoost in which only the later half of the trees vote.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of rounds.
    num_leaves, min_child_samples : int, default=16, 5
        The maximum number of leaves of a tree, and the minimum number of rows in one.
    columns, random_state
        As in `GradientBoosting`.

    Examples
    --------
    >>> model = TrAdaBoost().fit([[value] for value in range(100)], [0] * 50 + [1] * 50)
    >>> model.prequential([[3], [97]], [0, 1])
    array([0, 1])

    References
    ----------
    Dai, Yang, Xue and Yu. Boosting for transfer learning. ICML, 2007.
    """

    config_name: ClassVar[str] = "TrAdaBoost"
    source_mode: ClassVar[SourceMode] = "optional"
    two_classes_only: ClassVar[bool] = True
    holds_gil: ClassVar[bool] = True
    n_estimators: PositiveInt = 100
    num_leaves: Annotated[int, require_integer(2, 131_072)] = 16
    min_child_samples: PositiveInt = 5
    columns: SourceColumns = None
    random_state: Seed = 0

    def build(self, sources: Sources | None) -> Expert:
        X, labels = sample_pooled_sources(sources, self.random_state, self.label_type)
        options = {"num_leaves": self.num_leaves, "min_data_in_leaf": self.min_child_samples}
        options |= {"learning_rate": 1, "feature_pre_filter": False}
        fit_vote = partial(_BoostedVote, n_source_rows=len(labels), n_rounds=self.n_estimators, options=options)
        return RefittingExpert(fit_vote, X, labels, _REFIT_GROWTH)
