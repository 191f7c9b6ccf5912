"""What the regressor takes from the sources: a common unit for their labels, and frozen models on each view."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.label_scaling import measure_labels
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.boosted_trees import BoostedTrees
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.settings import SOURCE_REGRESSION_VARIANCE
from otl_bench.learners.stack.source_models import DenseContext, multiply_rows


class Unit(NamedTuple):
    mean: float
    deviation: float


def standardize_sources(sources: Sequence[Source]) -> tuple[list[Source], Unit]:
    """Return the sources with z-scores as their labels, and the unit that most of them have.

    A source in another unit is standardized by its own moments. Of equally common units, the smallest is chosen: if
    that is wrong, the first predictions are too close to 0, which costs less than their being too far from it.
    """
    means, deviations = np.array([measure_labels(source.labels) for source in sources]).T
    larger, smaller = np.maximum.outer(deviations, deviations), np.minimum.outer(deviations, deviations)
    is_similar = (larger <= settings.MAX_SCALE_RATIO * smaller) | (smaller == 0)
    is_similar &= abs(np.subtract.outer(means, means)) <= settings.MAX_MEAN_DISTANCE * larger
    has_common_unit = is_similar[np.lexsort([np.hypot(means, deviations), deviations == 0, -is_similar.sum(axis=1)])[0]]
    common_labels = [source.labels for source, is_common in zip(sources, has_common_unit, strict=True) if is_common]
    mean, deviation = measure_labels(np.concatenate(common_labels))
    common_unit = Unit(mean, deviation or 1.0)
    standardized = []
    for source, is_common, *moments in zip(sources, has_common_unit, means, deviations, strict=True):
        unit = common_unit if is_common else Unit(moments[0], moments[1] or 1.0)
        standardized.append(replace(source, labels=_clip_outliers((source.labels - unit.mean) / unit.deviation)))
    return standardized, common_unit


def _clip_outliers(z_scores: Array) -> Array:
    """The limit leaves a heavy tail, and a sample of any size, most of its variance."""
    limit = max(math.sqrt(len(z_scores)) / 4, 4.0, 2 * np.quantile(abs(z_scores), 0.995, method="lower"))
    return z_scores.clip(-limit, limit)


class SourceScorer(Protocol):
    """The frozen models on one view. The first `n_pooled` are of the pooled sources, and the others of one each."""

    n_pooled: int
    pooled_shares: Array  # of each source
    skills: Array  # (kinds of model, sources)

    def score(self, rows: Rows, dense: DenseBatch | None) -> Array:
        """Return a column of predictions for each model."""


class DenseScorer(WritableArraysMixin):
    """The pooled model is a ridge regression or, in a table, boosted trees with and without a part of it."""

    def __init__(self, context: DenseContext, sources: Sequence[Source]) -> None:
        assert context.sources
        self.models, self.skills = context.sources.models, context.sources.skills
        sizes = (context.sources.signs > 0) * [len(source.labels) for source in sources]
        self.pooled_shares = sizes / sizes.sum()
        X, labels = context.sources.pooled_rows, context.sources.pooled_labels
        penalty = np.eye(X.shape[1]) / context.scale_variance(SOURCE_REGRESSION_VARIANCE)
        weights = np.linalg.solve(X.T @ X + penalty, X.T @ labels)
        self.weights = np.outer(1.0 if context.is_embedding else settings.POOLED_LINEAR_SHARES, weights)
        self.n_pooled = len(self.weights)
        n_rounds = min(settings.BOOSTING_ROUNDS, len(labels) // settings.ROWS_PER_ROUND + 1)
        columns = X[:, :-1][:, :MAX_SELECTED_COLUMNS]
        self.trees = [
            BoostedTrees(columns, labels, offsets[:, None].copy(), n_rounds, 0, settings.BOOSTING_OPTIONS)
            for offsets in multiply_rows(X, self.weights).T
            if not context.is_embedding
        ]

    def __deepcopy__(self, _: object) -> DenseScorer:
        return self

    def score(self, rows: Rows, dense: DenseBatch | None) -> Array:
        assert dense
        X = dense.source_scaled
        pooled = multiply_rows(X, self.weights).T.copy()
        for trees, scores in zip(self.trees, pooled, strict=False):
            trees.add_scores(X, scores.reshape(-1, 1))
        return np.hstack([pooled.T, self.models.score(X, dense.target_scaled).reshape(len(X), -1)])
