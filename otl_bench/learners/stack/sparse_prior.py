"""What the sparse base learner takes from the sources: word counts, feature relevance, and a model of each source."""

from itertools import compress
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from otl_bench._numeric.rows import Array, CSRArrays, Rows
from otl_bench.learners.arow import DiagonalGaussian
from otl_bench.learners.experts import count_outputs
from otl_bench.learners.stack.base import StackContext
from otl_bench.learners.stack.settings import SparseLearner
from otl_bench.learners.stack.source_selection import compute_skill, compute_source_shares, select_sources
from otl_bench.learners.stack.sparse_view import compact_rows, count_documents, weight_source_rows


class SourcePrior(NamedTuple):
    frequencies: Array  # (2, columns): the source rows that have each column, and those that cover it
    class_counts: Array  # (classes, columns), on the plain view, from the selected sources
    background: Array  # each column's total on the reweighted view
    relevance: Array  # each column's mean absolute log ratio between the classes
    models: Array  # (columns, outputs, sources)
    shares: Array
    skill: float

    def __deepcopy__(self, _: object) -> SourcePrior:
        return self


def fit_source_prior(context: StackContext, feature_mask: Array, learner: SparseLearner) -> SourcePrior:
    n_features, n_classes = context.n_features, context.n_classes
    n_outputs = count_outputs(n_classes)
    matrices = [compact_rows(source.rows, feature_mask) for source in context.sources]
    source_labels = [source.labels for source in context.sources]
    frequencies = count_documents(matrices, context.sources, n_features)
    background = np.zeros(n_features)
    source_rows, source_counts, skills = [], [], []
    for X, labels in zip(matrices, source_labels, strict=True):
        plain, reweighted = weight_source_rows(X, frequencies, float(learner.rate_floor))
        background += np.bincount(X.indices, abs(reweighted), n_features)
        source_rows.append(Rows(X._replace(data=plain)))
        source_counts.append(_sum_by_class(X._replace(data=plain), labels, n_classes))
        probe = DiagonalGaussian(np.ones(n_features), n_outputs, learner.noise, learner.shrinkage)
        skills.append(compute_skill(probe.run(source_rows[-1], labels), labels))
    contrasts = sp.vstack([_compute_contrast(counts) for counts in source_counts] or [sp.csr_array((0, 1))])
    is_selected = select_sources(np.array(skills), contrasts)
    class_counts = np.zeros((n_classes, n_features), np.float32)
    for counts in compress(source_counts, is_selected):
        class_counts[:, counts.columns] += counts.values
    background *= frequencies[1].max() / np.maximum(frequencies[1], 1)
    relevance = _compute_log_ratios(class_counts, learner.relevance_smoothing)
    variances = (1 + learner.source_relevance_gain * relevance) ** 2
    models = np.empty((n_features, n_outputs, len(matrices)), np.float32)
    for index, (rows, labels) in enumerate(zip(source_rows, source_labels, strict=True)):
        model = DiagonalGaussian(variances, n_outputs, learner.noise, learner.shrinkage)
        model.run(rows, labels)
        models[:, :, index] = model.means
    shares = compute_source_shares(source_labels, is_selected)
    return SourcePrior(frequencies, class_counts, background, relevance, models, shares, float(shares @ skills))


class _ClassCounts(NamedTuple):
    columns: Array  # those that occur
    values: Array  # (classes, those columns)
    n_features: int


def _sum_by_class(X: CSRArrays, labels: Array, n_classes: int) -> _ClassCounts:
    occurs = np.zeros(X.shape[1], bool)
    occurs[X.indices] = True
    columns = np.flatnonzero(occurs)
    cells = labels.repeat(np.diff(X.indptr)) * len(columns) + (occurs.cumsum() - 1)[X.indices]
    sums = np.bincount(cells, X.data.clip(min=0), n_classes * len(columns))
    return _ClassCounts(columns, sums.reshape(n_classes, -1), X.shape[1])


def _balance_classes(counts: Array) -> Array:
    """Rescale the counts so that every class has the same total."""
    totals = counts.sum(axis=1, keepdims=True)
    return counts * (totals.mean() / np.where(totals > 0, totals, 1))


def _compute_log_ratios(counts: Array, smoothing: float) -> Array:
    logs = np.log(_balance_classes(counts) + smoothing)
    return 2 * abs(logs - logs.mean(axis=0)).mean(axis=0)


def _compute_contrast(counts: _ClassCounts) -> sp.csr_array:
    """Return how each class's counts differ from the mean, as one row."""
    roots = np.sqrt(_balance_classes(counts.values))
    indices = (np.arange(len(roots))[:, None] * counts.n_features + counts.columns).ravel()
    contrast = (roots - roots.mean(axis=0)).ravel()
    return sp.csr_array((contrast, indices, [0, len(indices)]), shape=(1, len(roots) * counts.n_features))
