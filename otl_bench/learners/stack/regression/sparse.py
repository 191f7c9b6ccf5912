"""Linear models of word counts and other sparse features, on the classifier's sparse view."""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import lsqr

from otl_bench._numeric.jit import compile_allocation_free
from otl_bench._numeric.rows import Array, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench.learners.linear import LinearFunction
from otl_bench.learners.sources import Source
from otl_bench.learners.stack.dense_view import DenseBatch
from otl_bench.learners.stack.regression import settings
from otl_bench.learners.stack.settings import SparseLearner
from otl_bench.learners.stack.source_selection import compute_skill, select_sources
from otl_bench.learners.stack.sparse_view import compact_rows, count_documents, weight_source_rows

_MAX_RIDGE_ITERATIONS = 50


class SparseView(WritableArraysMixin):
    """Sublinear counts at unit length, with the sources' inverse document frequencies."""

    def __init__(self, feature_mask: Array, sources: Sequence[Source]) -> None:
        self.feature_mask = np.empty(0, bool) if feature_mask.all() else feature_mask
        matrices = [compact_rows(source.rows, self.feature_mask) for source in sources]
        self.frequencies = count_documents(matrices, sources, len(feature_mask))

    def __deepcopy__(self, _: object) -> SparseView:
        return self

    def transform(self, rows: Rows) -> Rows:
        X = compact_rows(rows, self.feature_mask)
        values, _ = weight_source_rows(X, self.frequencies, SparseLearner.rate_floor)
        return Rows(X._replace(data=values.astype(float)))


class DiagonalRegression(WritableArraysMixin):
    """`KalmanRegression` with a diagonal covariance, whose cost is linear in a row's non-zeros."""

    def __init__(self, n_features: int, n_outputs: int) -> None:
        self.weights = np.zeros((n_features, n_outputs))
        self.variances = np.full(n_features, settings.SPARSE_VARIANCE)

    def run(self, X: Rows, targets: Array) -> Array:
        predictions = np.zeros(targets.shape)
        _run_diagonal_regression(*X.arrays, targets, self.weights, self.variances, predictions)
        return predictions


@compile_allocation_free
def _run_diagonal_regression(
    indptr: Array, indices: Array, data: Array, targets: Array, weights: Array, variances: Array, predictions: Array
) -> None:
    for t in range(len(targets)):
        variance = 1.0
        for position in range(indptr[t], indptr[t + 1]):
            column, value = indices[position], data[position]
            variance += variances[column] * value * value
            for k in range(weights.shape[1]):
                predictions[t, k] += weights[column, k] * value
        if math.isnan(targets[t, 0]):
            continue
        for position in range(indptr[t], indptr[t + 1]):
            column, value = indices[position], data[position]
            gain = variances[column] * value / variance
            for k in range(weights.shape[1]):
                weights[column, k] += gain * (targets[t, k] - predictions[t, k])
            variances[column] = max(variances[column] * (1 - gain * value), settings.MIN_SPARSE_VARIANCE)


class SparseScorer(WritableArraysMixin):
    """Each source's model is one online pass, and the pooled one a ridge regression."""

    def __init__(self, view: SparseView, sources: Sequence[Source]) -> None:
        self.view = view
        self.n_pooled = 1
        n_features = sources[0].rows.n_features
        self.function = LinearFunction(n_features, 1 + len(sources), [(None, 1.0)])
        self.intercepts = np.array([0, *(source.labels.mean() for source in sources)])
        weights, matrices, skills = self.function.weights, [], []
        for index, source in enumerate(sources, 1):
            X, model = view.transform(source.rows), DiagonalRegression(n_features, 1)
            skills.append(compute_skill(model.run(X, source.labels[:, None] - self.intercepts[index]), source.labels))
            weights[:, index] = model.weights[:, 0]
            matrices.append(sp.csr_array(X.arrays[::-1], (len(X), n_features)))
        self.skills = np.array([skills])
        is_selected = select_sources(self.skills[0], sp.csr_array(weights[:, 1:].T)) | (not any(skills))
        sizes = is_selected * [len(source.labels) for source in sources]
        self.pooled_shares = sizes / sizes.sum()
        labels = np.concatenate([source.labels for source in compress(sources, is_selected)])
        self.intercepts[0] = labels.mean()
        pooled, damping = sp.vstack(list(compress(matrices, is_selected))), settings.SPARSE_VARIANCE**-0.5
        weights[:, 0] = lsqr(pooled, labels - labels.mean(), damping, iter_lim=_MAX_RIDGE_ITERATIONS)[0]

    def __deepcopy__(self, _: object) -> SparseScorer:
        return self

    def score(self, rows: Rows, dense: DenseBatch | None) -> Array:
        return self.function.score(self.view.transform(rows)) + self.intercepts
