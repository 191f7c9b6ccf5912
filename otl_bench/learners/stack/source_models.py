"""The sources as a dense view shows them: a linear model and a forest of each, and which sources to pool."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.jit import compile_vectorized
from otl_bench._numeric.kalman import KalmanFilter, KalmanRegression
from otl_bench._numeric.rows import Array
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.dense_view import DenseView
from otl_bench.learners.stack.forest import Forest
from otl_bench.learners.stack.laplace import KalmanLogistic
from otl_bench.learners.stack.layout import MAX_SELECTED_COLUMNS
from otl_bench.learners.stack.settings import (
    EMBEDDING_VARIANCE_FACTOR,
    NARROW_TABLE_COLUMNS,
    SOURCE_LEAF_SIZE,
    SOURCE_REGRESSION_VARIANCE,
    SOURCE_VARIANCE,
    TreeLearner,
)
from otl_bench.learners.stack.source_selection import compute_skill, compute_source_shares, select_sources

_MAX_POOLED_ROWS = 50_000
_MAX_PROBE_ROWS = 512
_MAX_EMBEDDING_BLOCK = 1024  # of a covariance; an embedding's columns are strongly correlated
_MAX_FOREST_ROWS = 2048  # of one source; all of them have at most eight times as many


class SourceModels(WritableArraysMixin):
    """Frozen models of each source. A linear model counts twice: in the sources' scale, and in the target's."""

    def __init__(self, weights: Array, rescaled_weights: Array, forest: Forest | None) -> None:
        self.weights = weights  # (sources, outputs, columns and a constant)
        self.rescaled_weights = rescaled_weights
        self.forest = forest

    def __deepcopy__(self, _: object) -> SourceModels:
        return self

    def score(self, source_scaled: Array, target_scaled: Array) -> Array:
        """Return logits of shape (rows, kinds of model, sources, outputs)."""
        kinds = [multiply_rows(source_scaled, self.weights), multiply_rows(target_scaled, self.rescaled_weights)]
        if self.forest:
            X = source_scaled[:, : self.forest.rows.shape[1]].astype(np.float32)
            kinds.append(self.forest.score(X, len(self.weights)).reshape(len(X), -1))
        return np.concatenate(kinds, axis=1).reshape(len(source_scaled), len(kinds), *self.weights.shape[:2])


@compile_vectorized
def multiply_rows(X: Array, weights: Array) -> Array:
    """Return X times the last axis of `weights`, flattened. Unlike with BLAS, no row's rounding depends on another."""
    vectors = weights.reshape(-1, X.shape[1])
    products = np.empty((len(X), len(vectors)))
    for t in range(len(X)):
        for k in range(len(vectors)):
            product = 0.0
            for j in range(X.shape[1]):
                product += X[t, j] * vectors[k, j]
            products[t, k] = product
    return products


class DenseSources(NamedTuple):
    models: SourceModels
    skills: Array  # (kinds of model, sources)
    signs: Array  # 1 for a source that is pooled, -1 for one that contradicts those, and 0 for one without skill
    skill: float
    pooled_rows: Array
    pooled_labels: Array


class DenseContext:
    """A dense view, with the models of the sources on it."""

    def __init__(
        self, view: DenseView, sources: Sequence[Source], n_classes: int, is_embedding: bool, trees: TreeLearner | None
    ) -> None:
        self.view = view
        self.n_classes = n_classes
        self.n_columns = len(view.indices)
        self.is_embedding = is_embedding
        self.block_size = _MAX_EMBEDDING_BLOCK if is_embedding else NARROW_TABLE_COLUMNS
        self.sources = self._fit_sources(sources, None if is_embedding else trees) if sources else None

    def create_model(self, variance: float, process_noise: float) -> KalmanLogistic:
        """Return a model of the view's columns and a constant. `variance` is that of a weight in a narrow table."""
        return KalmanLogistic(self._list_variances(variance), self.n_classes, process_noise, self.block_size)

    def create_regression(self, variance: float, process_noise: float, n_outputs: int = 1) -> KalmanRegression:
        """As `create_model`, for numeric labels."""
        return KalmanRegression(self._list_variances(variance), n_outputs, process_noise, self.block_size)

    def _list_variances(self, variance: float) -> Array:
        return np.append(np.full(self.n_columns, self.scale_variance(variance)), 1.0)

    def scale_variance(self, variance: float) -> float:
        factor = EMBEDDING_VARIANCE_FACTOR if self.is_embedding else min(NARROW_TABLE_COLUMNS / self.n_columns, 1)
        return factor * variance

    def _fit_sources(self, sources: Sequence[Source], trees: TreeLearner | None) -> DenseSources:
        matrices = [self.view.scale_source(source) for source in sources]
        source_labels = [source.labels for source in sources]
        rescaled = (self.view.scale_source(source, by_itself=True) for source in sources)
        weights, _ = self._fit_linear_models(matrices, source_labels)
        rescaled_weights, linear_skills = self._fit_linear_models(rescaled, source_labels)
        skills = [linear_skills, linear_skills]
        forest = None
        if trees:
            forest, forest_skills = self._fit_forest(matrices, source_labels, trees)
            skills.append(forest_skills)
        models = SourceModels(weights, rescaled_weights, forest)
        skill_table = np.array(skills)
        best_skills = skill_table.max(axis=0)
        # Sources are compared by their scores on common rows: the linear model's or, if it has no skill, the forest's.
        probe = _interleave(matrices, _MAX_PROBE_ROWS)
        kinds = np.where(skill_table[0] > 0, 0, len(skills) - 1)
        scores = models.score(probe, probe)[:, kinds, np.arange(len(sources))]
        contrasts = (scores - scores.mean(axis=0)).transpose(1, 0, 2).reshape(len(sources), -1)
        # If no source has a signal, all are kept: they may still have the class frequencies.
        is_selected = select_sources(best_skills, sp.csr_array(contrasts)) if best_skills.any() else best_skills == 0
        X, labels = (
            _interleave(list(compress(arrays, is_selected)), _MAX_POOLED_ROWS) for arrays in (matrices, source_labels)
        )
        skill = float(compute_source_shares(source_labels, is_selected) @ best_skills)
        signs = np.where(is_selected, 1, -np.sign(best_skills))
        return DenseSources(models, skill_table, signs, skill, X, labels)

    def _fit_linear_models(self, matrices: Iterable[Array], source_labels: list[Array]) -> tuple[Array, list[float]]:
        """Return each source's weights after one pass, and the skill during that pass."""
        weights, skills = [], []
        for X, labels in zip(matrices, source_labels, strict=True):
            model: KalmanFilter
            if self.n_classes:
                model = self.create_model(SOURCE_VARIANCE, 0.0)
                skills.append(compute_skill(model.run(X, labels, np.ones(len(X))), labels))
            else:
                model = self.create_regression(SOURCE_REGRESSION_VARIANCE, 0.0)
                skills.append(compute_skill(model.run(X, labels), labels))
            weights.append(model.weights)
        return np.array(weights), skills

    def _fit_forest(
        self, matrices: list[Array], source_labels: list[Array], trees: TreeLearner
    ) -> tuple[Forest, list[float]]:
        """The sources share the trees. The skill is that on a fifth of each one's rows, which no tree gets."""
        n_columns = min(self.n_columns, MAX_SELECTED_COLUMNS)
        n_rows = min(_MAX_FOREST_ROWS, 8 * _MAX_FOREST_ROWS // len(matrices))
        samples = [np.unique(np.linspace(0, len(labels) - 1, n_rows).astype(int)) for labels in source_labels]
        X = np.concatenate(
            [X[sample, :n_columns] for X, sample in zip(matrices, samples, strict=True)], dtype=np.float32
        )
        labels = np.concatenate([labels[sample] for labels, sample in zip(source_labels, samples, strict=True)])
        indices = np.split(np.arange(len(labels)), np.cumsum(list(map(len, samples)))[:-1])
        training = [np.delete(rows, slice(4, None, 5)) for rows in indices] * max(trees.n_trees // len(indices), 4)
        forest = Forest(
            X,
            labels,
            training,
            len(labels),
            self.n_classes,
            trees.n_candidates,
            0,
            1 if self.n_classes else SOURCE_LEAF_SIZE,
        )
        skills = []
        for source, rows in enumerate(indices):
            held_out = rows[4::5]
            skills.append(compute_skill(forest.score(X[held_out], len(indices))[:, source], labels[held_out]))
        return forest, skills


def _interleave(arrays: Sequence[Array], max_rows: int) -> Array:
    """Return about `max_rows` rows at most, in which each array is spread evenly."""
    step = -(-sum(map(len, arrays)) // max_rows)
    samples = [array[::step] for array in arrays]
    positions = np.concatenate([(np.arange(len(sample)) + 0.5) / len(sample) for sample in samples])
    return np.concatenate(samples)[np.argsort(positions, kind="stable")]
