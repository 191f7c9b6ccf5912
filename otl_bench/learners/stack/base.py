"""What the stack and its base learners exchange."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, Rows
from otl_bench._utils.cache import import_untimed
from otl_bench._utils.estimator import DataclassEstimator
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.dense_view import DenseBatch, DenseView
from otl_bench.learners.stack.layout import FeatureLayout
from otl_bench.learners.stack.logistic import KalmanLogistic
from otl_bench.learners.stack.meta import MetaFeature
from otl_bench.learners.stack.source_selection import compute_skill, compute_source_shares, select_sources

TABLE_VIEW, EMBEDDING_VIEW, SPARSE_VIEW = "table", "embedding", "sparse"
_MAX_POOLED_ROWS = 50_000
_MIN_RELIABLE_ROWS = 3000  # a model of fewer source rows transfers better with a stronger penalty
_EMBEDDING_POOLED_VARIANCE = 0.3
_NARROW_TABLE_COLUMNS = 64  # more columns share the same total prior variance
_EMBEDDING_VARIANCE_FACTOR = 100.0  # a whole embedding has about the norm of one standardized column


class SourceModels(NamedTuple):
    """One logistic regression for each source, on a dense view."""

    weights: Array  # (columns and a constant, outputs, models); the last model is that of the selected sources, pooled
    shares: Array  # 0 for an excluded source
    skill: float
    pooled: tuple[Array, Array]  # the rows and labels on which the last model was fitted


class DenseContext:
    """A dense view, with the sources as it shows them."""

    def __init__(self, name: str, view: DenseView, sources: Sequence[Source], n_classes: int) -> None:
        self.name = name
        self.view = view
        self.n_classes = n_classes
        self.n_columns = len(view.columns)
        self.block_size = 1024 if name == EMBEDDING_VIEW else 64
        self.source_matrices = [view.scale_source(source) for source in sources]
        self.source_labels = [source.labels for source in sources]
        if sources:
            view.source_weights = self.source_models.weights

    @property
    def skill(self) -> float:
        """That of a linear model on the sources, or 0 without sources."""
        return self.source_models.skill if self.source_matrices else 0.0

    def scale_variance(self, variance: float) -> float:
        """Convert the prior variance of a weight in a narrow table to that of a weight in this view."""
        if self.name == EMBEDDING_VIEW:
            return _EMBEDDING_VARIANCE_FACTOR * variance
        return min(_NARROW_TABLE_COLUMNS / self.n_columns, 1) * variance

    def create_model(self, variance: float, intercept_variance: float, process_noise: float) -> KalmanLogistic:
        """Return a model of the view's columns and a constant."""
        variances = np.append(np.full(self.n_columns, self.scale_variance(variance)), intercept_variance)
        return KalmanLogistic(variances, self.n_classes, process_noise, self.block_size)

    @cached_property
    def source_models(self) -> SourceModels:
        weights, skills, contrasts = [], [], []
        for X, labels in zip(self.source_matrices, self.source_labels, strict=True):
            model = self.create_model(0.3, 1.0, 0.0)
            scores = np.zeros((len(X), len(model.weights), 1))
            model.predict_then_update(X, labels, scores, 0)
            weights.append(model.weights.T)
            skills.append(compute_skill(scores[:, :, 0], labels))
            contrasts.append(sp.csr_array(model.weights[:, :-1].reshape(1, -1)))
        # If no source has a linear signal, all are kept: they may still have class frequencies and interactions.
        is_selected = select_sources(np.array(skills), contrasts) if any(skills) else np.ones(len(skills), bool)
        shares = compute_source_shares(self.source_labels, is_selected)
        pooled = self._pool_sources(is_selected)
        weights.append(self._fit_pooled_model(*pooled).T)
        return SourceModels(np.ascontiguousarray(np.stack(weights, axis=2)), shares, float(shares @ skills), pooled)

    def _pool_sources(self, is_selected: Array) -> tuple[Array, Array]:
        """Return at most _MAX_POOLED_ROWS rows of the selected sources, evenly interleaved, and their labels."""
        source_labels = list(compress(self.source_labels, is_selected))
        positions = np.concatenate([(np.arange(len(labels)) + 0.5) / len(labels) for labels in source_labels])
        order = np.argsort(positions, kind="stable")[:: -(-len(positions) // _MAX_POOLED_ROWS)]
        X = np.concatenate(list(compress(self.source_matrices, is_selected)))
        return X[order], np.concatenate(source_labels)[order]

    def _fit_pooled_model(self, X: Array, labels: Array) -> Array:
        """The batch optimum, since one online pass underfits rare classes and nearly separable data."""
        linear_model = import_untimed("sklearn.linear_model")
        weights = np.zeros((self.n_classes, X.shape[1]))
        weights[:, -1] = -np.log(len(labels) + 1)  # for a class that no source has
        classes = np.unique(labels)
        if len(classes) > 1:
            variance = self.scale_variance(_EMBEDDING_POOLED_VARIANCE if self.name == EMBEDDING_VIEW else 1.0)
            variance *= min(len(labels) / _MIN_RELIABLE_ROWS, 1)
            model = linear_model.LogisticRegression(alpha=1 / variance, tol=1e-4, max_iter=1000).fit(X[:, :-1], labels)
            weights[classes] = 0
            weights[classes[-len(model.coef_) :]] = np.column_stack([model.coef_, model.intercept_])
        else:
            weights[classes] = 0
        return np.diff(weights, axis=0) if self.n_classes == 2 else weights


@dataclass
class StackContext:
    """What a base learner is built from. `sources` are in their training order, and may be empty."""

    sources: Sequence[Source]
    n_features: int
    classes: Array
    layout: FeatureLayout
    dense: dict[str, DenseContext]

    @property
    def n_classes(self) -> int:
        return len(self.classes)


@dataclass(slots=True)
class Batch:
    """Consecutive target rows. A negative label means that the row is scored and not learned."""

    rows: Rows
    labels: Array
    dense: dict[str, DenseBatch]
    scores: Array  # (rows, outputs, features); 0 at first
    drift_indices: list[int] = field(default_factory=list)  # rows before which a base learner restarted
    # A view's name, its weights at each row, and the matrix that maps those to the sources.
    source_weights: list[tuple[str, Array, Array]] = field(default_factory=list)


class Member(Protocol):
    """A fitted base learner."""

    view_name: str  # the views divide the prior weight among them; empty for a member outside them
    features: list[MetaFeature]

    def predict_then_update(self, batch: Batch, first_feature: int) -> None:
        """Write the scores before each label into batch.scores[:, :, first_feature:], one for each of `features`."""


class BaseLearner(DataclassEstimator):
    """The hyperparameters of one kind of base learner."""

    name: ClassVar[str]

    def create_members(self, context: StackContext) -> Sequence[Member]:
        """Return one member for each view that the learner applies to."""
        raise NotImplementedError
