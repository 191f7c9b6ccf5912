"""Online multinomial naive Bayes."""

import math
from typing import ClassVar

import numpy as np

from otl_bench._numeric.elementary import apply_log_inplace
from otl_bench._numeric.jit import compile_inline, compile_kernel
from otl_bench._numeric.primitives import UNLABELED, get_entry, get_label, get_row_bounds
from otl_bench._numeric.rows import Array, RowArrays, Rows
from otl_bench._numeric.state import WritableArraysMixin
from otl_bench._utils.parameters import PositiveFloat, PositiveInt
from otl_bench.learners.base import OnlineClassifier
from otl_bench.learners.experts import Expert, count_outputs
from otl_bench.learners.sources import Sources
from otl_bench.registry import SourceMode


class MultinomialExpert(WritableArraysMixin):
    """Feature counts by class, which start from `prior_counts` of shape (n_features, n_classes).

    `omitted_count` is each class's prior count of the features that the matrix omits.
    """

    accepts_unlabeled = True

    def __init__(self, prior_counts: Array, uses_class_prior: bool = False, omitted_count: float = 0.0) -> None:
        self.feature_counts = prior_counts
        self.class_totals = prior_counts.sum(axis=0) + omitted_count
        self.class_counts = np.ones(prior_counts.shape[1])
        self.prior_weight = float(uses_class_prior)

    def run(self, rows: Rows, labels: Array) -> Array:
        scores = np.empty((len(rows.order), count_outputs(len(self.class_counts))))
        buffer = np.empty(2 * rows.n_features)
        state = self.feature_counts, self.class_totals, self.class_counts
        _run_naive_bayes_epoch(rows.arrays, rows.order, labels, *state, self.prior_weight, buffer, scores)
        return scores


def sum_by_class(rows: Rows, labels: Array, n_classes: int) -> Array:
    """Return the sums of the rows by class, of shape (n_features, n_classes)."""
    sums = np.zeros((rows.n_features, n_classes))
    _add_all_counts(rows.arrays, rows.order, labels, sums, np.zeros(n_classes))
    return sums


class NaiveBayes(OnlineClassifier):
    """Online multinomial naive Bayes, for values of 0 and above.

    Parameters
    ----------
    smoothing : float, default=0.1
        The additive smoothing α of every feature count.
    source_weight : float, default=0.05
        The weight of a row given to `fit`, relative to a target row.
    class_prior : bool, default=True
        Whether the class frequencies of the target rows, each count plus 1, are the prior. False is a uniform prior.
    vocabulary_size : int, optional
        The number of features that the smoothing covers, if X omits unused ones. The default is the columns of X.

    Examples
    --------
    >>> NaiveBayes().prequential([[0, 3], [1, 0], [0, 1]], [-1, 1, -1])
    array([ 1,  1, -1])

    References
    ----------
    scikit-learn's `MultinomialNB` is the same model, and gives the same probabilities for the same class prior.
    """

    config_name: ClassVar[str] = "NaiveBayes"
    source_mode: ClassVar[SourceMode] = "pretrain"
    counts_only: ClassVar[bool] = True
    scores_are_logits: ClassVar[bool] = True
    parameters_per_feature: ClassVar[int] = 2
    smoothing: PositiveFloat = 0.1
    source_weight: PositiveFloat = 0.05
    class_prior: bool = True
    vocabulary_size: PositiveInt | None = None

    def build(self, sources: Sources | None) -> Expert:
        n_omitted = (self.vocabulary_size or self.n_features_in_) - self.n_features_in_
        if n_omitted < 0:
            raise ValueError(
                f"NaiveBayes: vocabulary_size is {self.vocabulary_size}, but X has {self.n_features_in_} columns"
            )
        n_classes = len(self.classes_)
        prior_counts = np.full((self.n_features_in_, n_classes), float(self.smoothing))
        if sources:
            prior_counts += self.source_weight * sum_by_class(*sources.pooled.resample_rows(False, 0), n_classes)
        return MultinomialExpert(prior_counts, self.class_prior, n_omitted * self.smoothing)


# An output is a log-likelihood ratio against a reference: the first of two classes, or the pooled counts of more.
# `totals` has the column sums of `counts`. `buffer` has two elements for each stored value of a row.


@compile_inline
def _gather_reference_counts(X: RowArrays, row: int, counts: Array, totals: Array, buffer: Array) -> float:
    """Write the reference's counts of the row's features into the second part of `buffer`, and return its total."""
    start, stop = get_row_bounds(X, row)
    nnz = stop - start
    if len(totals) == 2:
        for offset in range(nnz):
            buffer[nnz + offset] = counts[get_entry(X, row, start + offset)[0], 0]
        return totals[0]
    for offset in range(nnz):
        feature = get_entry(X, row, start + offset)[0]
        pooled_count = 0.0
        for k in range(len(totals)):
            pooled_count += counts[feature, k]
        buffer[nnz + offset] = pooled_count
    pooled_total = 0.0
    for k in range(len(totals)):
        pooled_total += totals[k]
    return pooled_total


@compile_inline
def _compute_log_likelihood_ratio(
    X: RowArrays, row: int, counts: Array, label: int, scale: float, buffer: Array
) -> float:
    """`scale` is the reference's total over that of the class `label`."""
    start, stop = get_row_bounds(X, row)
    nnz = stop - start
    for offset in range(nnz):
        buffer[offset] = counts[get_entry(X, row, start + offset)[0], np.uintp(label)]
    for offset in range(nnz):
        buffer[offset] *= scale / buffer[nnz + offset]
    apply_log_inplace(buffer, nnz)
    log_ratio = 0.0
    for offset in range(nnz):
        log_ratio += get_entry(X, row, start + offset)[1] * buffer[offset]
    return log_ratio


@compile_inline
def _add_counts(X: RowArrays, row: int, counts: Array, totals: Array, label: int) -> None:
    row_total = 0.0
    start, stop = get_row_bounds(X, row)
    for position in range(start, stop):
        feature, value = get_entry(X, row, position)
        counts[feature, np.uintp(label)] += value
        row_total += value
    totals[label] += row_total


@compile_kernel
def _add_all_counts(X: RowArrays, order: Array, labels: Array, counts: Array, totals: Array) -> None:
    for t in range(len(order)):
        _add_counts(X, order[t], counts, totals, labels[t])


@compile_kernel
def _run_naive_bayes_epoch(
    X: RowArrays, order: Array, labels: Array, counts: Array, totals: Array, class_counts: Array, prior_weight: float,
    buffer: Array, scores: Array,
) -> None:  # fmt: skip
    is_binary = len(totals) == 2
    for t in range(len(order)):
        row = order[t]
        reference_total = _gather_reference_counts(X, row, counts, totals, buffer)
        for output in range(scores.shape[1]):
            k = 1 if is_binary else output
            log_prior = math.log(class_counts[1] / class_counts[0] if is_binary else class_counts[k])
            log_ratio = _compute_log_likelihood_ratio(X, row, counts, k, reference_total / totals[k], buffer)
            scores[t, output] = log_ratio + prior_weight * log_prior
        label = get_label(labels, t)
        if label != UNLABELED:
            _add_counts(X, row, counts, totals, label)
            class_counts[label] += 1
