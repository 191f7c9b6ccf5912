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
    """The frozen models on one view. The first is fitted on the pooled sources, and each other one on one source."""

    pooled_shares: Array  # of each source
    skills: Array  # (kinds of model, sources)

    def score(self, rows: Rows, dense: DenseBatch | None) -> Array:
        """Return a column of predictions for each model."""


class DenseScorer(WritableArraysMixin):
    """The pooled model is a ridge regression, half of which boosted trees correct in a table."""

    def __init__(self, context: DenseContext, sources: Sequence[Source]) -> None:
        assert context.sources
        self.models, self.skills = context.sources.models, context.sources.skills
        sizes = (context.sources.signs > 0) * [len(source.labels) for source in sources]
        self.pooled_shares = sizes / sizes.sum()
        X, labels = context.sources.pooled_rows, context.sources.pooled_labels
        penalty = np.eye(X.shape[1]) / context.scale_variance(SOURCE_REGRESSION_VARIANCE)
        self.weights = np.linalg.solve(X.T @ X + penalty, X.T @ labels)[None]
        self.trees = None
        if not context.is_embedding:
            self.weights *= settings.LINEAR_SHARE
            n_rounds = min(settings.BOOSTING_ROUNDS, len(labels) // settings.ROWS_PER_ROUND + 1)
            offsets = multiply_rows(X, self.weights)
            self.trees = BoostedTrees(
                X[:, :-1][:, :MAX_SELECTED_COLUMNS], labels, offsets, n_rounds, 0, settings.BOOSTING_OPTIONS
            )

    def __deepcopy__(self, _: object) -> DenseScorer:
        return self

    def score(self, rows: Rows, dense: DenseBatch | None) -> Array:
        assert dense
        pooled = multiply_rows(dense.source_scaled, self.weights)
        if self.trees:
            self.trees.add_scores(dense.source_scaled, pooled)
        return np.hstack([pooled, self.models.score(dense.source_scaled, dense.target_scaled).reshape(len(rows), -1)])
